"""The release. Saved toys are keyed by it: raise it with any change to what a block returns."""

__version__ = "0.2.0"
