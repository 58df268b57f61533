"""The one step, and the loops that drive it: simulated episodes and replayed records."""
