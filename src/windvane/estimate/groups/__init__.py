"""Many participants: fitting them all, what they share, and which model suits them."""
