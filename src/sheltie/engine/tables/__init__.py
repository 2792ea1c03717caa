"""A model as the flat tables that the kernels read."""
