"""From a lab's files to checked trials."""
