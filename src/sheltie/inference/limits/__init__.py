"""CLs, and the upper limits at which it crosses a level."""
