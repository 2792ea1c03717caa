"""The likelihood and its minimiser, compiled once for all models.

`Likelihood` and `Fitter` are the ways in. `tabulate` turns a Model into flat `tables`, and the
kernels work on several data sets at once, one in each SIMD lane. To read them, start at
`objective` for the likelihood and at `minimise` for the search.
"""

from sheltie.engine.fitter import Fits, Fitter
from sheltie.engine.likelihood import Likelihood
from sheltie.engine.restarts import fit_with_restarts

__all__ = ["Fits", "Fitter", "Likelihood", "fit_with_restarts"]
