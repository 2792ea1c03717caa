"""Shifts of parameters between nested fits, with their tables and plots."""
