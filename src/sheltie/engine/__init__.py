"""The likelihood and its minimiser, compiled once for all models.

`Likelihood` and `Fitter` are the ways in. `tabulate` turns a Model into flat `tables`, and the
kernels in `yields`, `deviance`, `derivatives`, `metric`, `direction` and `minimise` work on
several data sets at once, one in each SIMD lane.
"""

from sheltie.engine.fitter import Fits, Fitter
from sheltie.engine.likelihood import Likelihood
from sheltie.engine.restarts import fit_with_restarts

__all__ = ["Fits", "Fitter", "Likelihood", "fit_with_restarts"]
