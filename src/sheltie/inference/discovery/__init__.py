"""The significance of an excess."""
