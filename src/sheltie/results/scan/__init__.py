"""The limits of a grid of signals, and the region that they exclude."""
