"""A model's likelihood in iminuit's hands."""

lazy from iminuit import Minuit

from sheltie.errors import InputError
from sheltie.inference.fit.best_fit import free_fitter
from sheltie.inference.fit.curvature import rough_errors
from sheltie.model import Model


def minuit(model: Model) -> Minuit:
    """An `iminuit.Minuit` at the initial values, for the deviance of `model` and its gradient.

    It has the parameters' names and bounds, with none on μ. The deviance is −2 ln L up to a
    constant, so ``errordef`` is 1. Parameters that the model fixes are fixed, and can be given
    other values; their constraints are not part of the deviance.

    >>> round(minuit(model).migrad().values["mu"], 2)
    0.31
    """
    fitter = free_fitter(model, keep_fixed=True)
    if not model.parameters:
        raise InputError("the model has no parameters, and Minuit needs at least one")
    likelihood = fitter.likelihood
    minimiser = fitter.minuit(likelihood.observed, likelihood.nominal)
    minimiser.errors = rough_errors(likelihood, likelihood.nominal)
    return minimiser
