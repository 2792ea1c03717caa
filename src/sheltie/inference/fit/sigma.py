"""The standard deviation of μ̂, in the two ways of Burns and Fisher."""

import math

from sheltie.errors import InputError
from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import EnsembleName
from sheltie.inference.fit.information import Information
from sheltie.inference.methods import Asymptotic
from sheltie.model import Model
from sheltie.results.hypothesis.record import Sigma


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
    analysis = Analysis(model, Asymptotic(ensemble=ensemble).ensemble)
    tested, true = (
        analysis.asimov(true_mu).fit_each([analysis.at(mu), analysis.at(true_mu)]).deviance
    )
    # On an Asimov set the second derivatives at the true point are the expected information.
    information = Information(analysis.likelihood, analysis.truths([true_mu])[0])
    is_informed, poi = information.diagonal > 0, analysis.poi
    covariance, is_degenerate = information.invert(is_informed)
    is_measured = is_informed[poi] and not is_degenerate[poi]
    return Sigma(
        digest=model.digest,
        settings={"poi": model.poi, "ensemble": ensemble, "mu": mu, "true_mu": true_mu},
        notes=tuple(model.notes),
        asimov=abs(mu - true_mu) / math.sqrt(max(tested - true, 1e-300)),
        curvature=float(covariance.errors[poi]) if is_measured else math.inf,
    )
