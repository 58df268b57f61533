"""The file of a saved agent."""
