"""A model at a glance."""
