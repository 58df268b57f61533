"""Reinforcement learners and their kin, against which active inference is compared."""
