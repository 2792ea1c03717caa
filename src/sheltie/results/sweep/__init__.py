"""The limits across a family of models, as curves or as maps."""
