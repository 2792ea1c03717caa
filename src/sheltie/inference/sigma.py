"""The standard deviation of μ̂, in the two ways of Burns and Fisher."""

import math

import numpy as np

from sheltie.errors import InputError
from sheltie.inference.analysis import Analysis
from sheltie.inference.methods import Asymptotic, EnsembleName
from sheltie.model import Model
from sheltie.results.hypotheses import Sigma


def sigma(
    model: Model, *, mu: float = 1.0, true_mu: float = 0.0, ensemble: EnsembleName = "frequentist"
) -> Sigma:
    """The standard deviation σ of μ̂ on the Asimov set of `true_mu`.

    `asimov` is |μ − μ′| / √(−2 ln λ(μ)) (Burns and Fisher, Eq. 17), and `curvature` comes from
    the inverse of −∂² ln L at the true point (their Eq. 4). They agree where Wald's
    approximation holds.
    """
    if not (math.isfinite(mu - true_mu) and mu != true_mu):
        raise InputError(f"mu and true_mu must be different numbers, not {mu} and {true_mu}")
    analysis = Analysis(model, Asymptotic(ensemble=ensemble))
    tested, true = analysis.asimov(true_mu).at([mu, true_mu]).deviance
    likelihood, fitted = analysis.likelihood, analysis.likelihood.fitted
    # On an Asimov set the second derivatives at the true point are the expected information.
    information = likelihood.information(analysis.hypotheses([true_mu])[0])[np.ix_(fitted, fitted)]
    scale = np.sqrt(np.diag(information)) + 1e-150
    poi = int(np.searchsorted(fitted, analysis.statistic.poi))
    scaled = information / np.outer(scale, scale) + 1e-14 * np.eye(len(fitted))
    variance = np.linalg.solve(scaled, np.eye(1, len(fitted), poi)[0])[poi] / scale[poi] ** 2
    return Sigma(
        digest=model.digest,
        settings={"poi": model.poi, "ensemble": ensemble, "mu": mu, "true_mu": true_mu},
        notes=tuple(model.notes),
        asimov=abs(mu - true_mu) / math.sqrt(max(tested - true, 1e-300)),
        curvature=math.sqrt(variance),
    )
