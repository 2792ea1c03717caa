"""Models from models: rebinned, scaled or combined."""
