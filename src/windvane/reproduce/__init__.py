"""The studies that come with windvane. The command line calls each module's `reproduce`."""
