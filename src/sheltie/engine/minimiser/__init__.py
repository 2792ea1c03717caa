"""The search for minima of a batch of data sets. `fitter` is the way in."""
