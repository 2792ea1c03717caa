"""The best fit to the data, and what tells whether to trust it."""
