"""The studies that come with windvane. Each module has `reproduce`, which the command line calls."""
