"""The fit to the data with every parameter free, and μ of either sign."""

import math
from dataclasses import dataclass

from sheltie.engine import Fitter, Likelihood, fit_with_restarts
from sheltie.errors import ComputationError, InputError
from sheltie.inference.notes import notes_on_yields
from sheltie.model import Array, Model


@dataclass(frozen=True, eq=False)
class BestFit:
    """A minimum of the deviance on the data, and the `fitter` that serves further fits."""

    fitter: Fitter
    point: Array
    deviance: float

    @property
    def likelihood(self) -> Likelihood:
        return self.fitter.likelihood

    @property
    def notes(self) -> list[str]:
        """The model's notes, and those on blinding, negative yields and the range of μ."""
        likelihood, model = self.likelihood, self.likelihood.model
        notes = [*model.notes, *notes_on_yields(likelihood, self.point[None])]
        if model.blinded:
            notes.append("The model is blinded: this is a fit to its Asimov data.")
        if likelihood.poi is None:
            return notes
        poi = model.parameters[likelihood.poi]
        if self.point[likelihood.poi] > poi.bounds[1]:
            notes.append(
                f"The range of '{poi.name}' was widened beyond its declared end at "
                f"{poi.bounds[1]:g}."
            )
        if not poi.is_fitted:
            notes.append(
                f"'{poi.name}' is declared fixed, but was left free as the parameter of interest."
            )
        return notes


def free_fitter(model: Model) -> Fitter:
    """A fitter of `model` that leaves μ, if there is one, without bounds."""
    if not isinstance(model, Model):
        raise InputError(
            f"expected a Model, such as sheltie.load returns, not {type(model).__name__}"
        )
    return Fitter(Likelihood(model), (-math.inf, math.inf))


def best_fit(model: Model, label: str = "the data") -> BestFit:
    """Descend from the nominal values, with restarts. `label` names the data if that fails."""
    fitter = free_fitter(model)
    fit = fit_with_restarts(fitter, fitter.likelihood.observed, fitter.likelihood.nominal)
    if not fit.converged[0]:
        raise ComputationError(
            f"the fit to {label} did not converge; `sheltie inspect` lists what usually spoils fits"
        )
    return BestFit(fitter, fit.points[0], float(fit.deviance[0]))
