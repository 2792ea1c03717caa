"""Weighted toys in blocks: where they are thrown, which are fitted, and their tails."""
