"""Reports and their figures, drawn from results alone."""

from windvane.report.drawing import figures, write
from windvane.report.spm_figures import spm_trial

__all__ = ["figures", "spm_trial", "write"]
