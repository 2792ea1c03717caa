"""The fit to the data with every parameter free, and μ of either sign."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sheltie.engine import Fitter, Likelihood, fit_with_restarts
from sheltie.errors import ComputationError
from sheltie.inference.fit.floors import floored_bins
from sheltie.inference.notes import ON_BOUND, notes_on_ranges, notes_on_yields
from sheltie.model import Array, Model, Setting
from sheltie.model.model import require_model


@dataclass(frozen=True, eq=False)
class BestFit:
    """A minimum of the deviance on the data, and the `fitter` that serves further fits."""

    fitter: Fitter
    point: Array
    deviance: float

    @property
    def likelihood(self) -> Likelihood:
        return self.fitter.likelihood

    def on_bounds(self, points: Array) -> Array:
        """Whether each parameter is fitted, and is on a bound at some of `points`."""
        distance = np.minimum(points - self.fitter.lower, self.fitter.upper - points)
        is_fitted = np.isin(np.arange(len(self.point)), self.likelihood.fitted)
        return is_fitted & np.atleast_2d(distance < ON_BOUND).any(axis=0)

    @property
    def notes(self) -> list[str]:
        """The model's notes, and those on blinding, negative yields and ranges."""
        likelihood, model = self.likelihood, self.likelihood.model
        notes = [*model.notes, *notes_on_yields(likelihood, self.point[None])]
        notes += notes_on_ranges(self.fitter, self.point)
        if model.blinded and not model.stand_ins:
            notes.append(
                "The model is blinded: this is a fit to its Asimov data. Its errors are those to "
                "be expected once the real data are fitted, and not those of a prediction."
            )
        if likelihood.poi is None:
            return notes
        poi = model.parameters[likelihood.poi]
        if self.point[likelihood.poi] > poi.bounds[1]:
            notes.append(
                f"The range of '{poi.name}' was widened beyond its declared end at "
                f"{poi.bounds[1]:g}."
            )
        if _room_on_plateau(likelihood, self.point) is not None:
            notes.append(
                f"No bin with signal has events, so every lower value of '{poi.name}' fits as well "
                "as the one given, at which their yields reach zero."
            )
        if not poi.is_fitted:
            notes.append(
                f"'{poi.name}' is declared fixed, but was left free as the parameter of interest."
            )
        return notes


def free_fitter(model: Model, *, keep_fixed: bool = False) -> Fitter:
    """A fitter of `model` that leaves μ, if there is one, without bounds."""
    require_model(model)
    return Fitter(Likelihood(model, keep_fixed=keep_fixed), (-math.inf, math.inf))


def holding(model: Model, values: Mapping[str, float]) -> Model:
    """`model` with parameters fixed at `values`. If μ is among them, it has no signal left."""
    unbounded = (-math.inf, math.inf)
    settings = [
        Setting(name, init=value, fixed=True, bounds=unbounded if name == model.poi else None)
        for name, value in values.items()
    ]
    poi = None if model.poi in values else model.poi
    return replace(model, poi=poi, settings=(*model.settings, *settings))


def best_fit(model: Model, label: str = "the data") -> BestFit:
    """Descend from the nominal values, with restarts. `label` names the data if that fails."""
    fitter = free_fitter(model)
    return best_fit_from(fitter, fitter.likelihood.nominal, label)


def best_fit_from(fitter: Fitter, start: Array, label: str = "the data") -> BestFit:
    """Like `best_fit`, from another `start`."""
    likelihood = fitter.likelihood
    fit = fit_with_restarts(fitter, likelihood.observed, start)
    if not fit.converged[0]:
        raise ComputationError(
            f"the fit to {label} did not converge; `sheltie inspect` lists what usually spoils fits"
        )
    point = fit.points[0]
    if (room := _room_on_plateau(likelihood, point)) is not None:
        point[likelihood.poi] += room
    return BestFit(fitter, point, float(fit.deviance[0]))


def _room_on_plateau(likelihood: Likelihood, point: Array) -> float | None:
    """If all bins with signal are floored, no lower μ fits worse. How far can μ then rise?"""
    if likelihood.poi is None:
        return None
    raised = point.copy()
    raised[likelihood.poi] += (step := 1 + abs(point[likelihood.poi]))
    here, there = likelihood.yields(np.array([point, raised]))
    signal = (there - here) / step * likelihood.tables.exposure
    has_signal = np.abs(signal) > 1e-40
    if not has_signal.any() or np.any(
        has_signal & ((signal < 0) | ~floored_bins(likelihood, point))
    ):
        return None
    return float(np.min(-here[has_signal] / signal[has_signal]))
