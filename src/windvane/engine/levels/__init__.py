"""Agents joined in levels: an upper level is one more driver of the step."""
