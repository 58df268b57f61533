"""What fits show in a notebook."""
