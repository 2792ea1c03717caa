"""The best fit and its diagnostics, with their tables and plots."""
