"""Output folders: saving a run as it goes, continuing it, and reading it back."""
