"""Schemes that hold a belief for every policy and time: SPM's, and the thesis's."""
