"""Reports and their figures, drawn from results alone."""

from windvane.report.drawing import figures, write
from windvane.report.map_figures import learned_map
from windvane.report.spm_figures import spm_trial
from windvane.report.spm_neural import spm_erp, spm_responses, spm_summary

__all__ = [
    "figures",
    "learned_map",
    "spm_erp",
    "spm_responses",
    "spm_summary",
    "spm_trial",
    "write",
]
