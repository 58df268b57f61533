"""Reports and their figures, drawn from saved results alone."""

from windvane.report.drawing import figures, write

__all__ = ["figures", "write"]
