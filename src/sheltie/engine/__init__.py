"""The likelihood and its minimiser, compiled once for all models.

`Likelihood` and `Fitter` are the ways in. A Model becomes flat `tables`, and the `kernels` work
on several data sets at once, one in each SIMD lane. To read them, start at `kernels.objective` for
the likelihood and at `minimiser.minimise` for the search.
"""

from sheltie.engine.likelihood import Likelihood
from sheltie.engine.minimiser.fitter import Fits, Fitter
from sheltie.engine.minimiser.restarts import fit_with_restarts

__all__ = ["Fits", "Fitter", "Likelihood", "fit_with_restarts"]
