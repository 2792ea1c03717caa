"""How a model differs from the one that release 0.1.0 made of the same input.

That release wrote format 1. It floored no sample by default, and gave every parameter a finite
default range. A folder has only the digest of each model, so both rules are undone here to see if
that digest comes out. If it does, fits tell whether the rules made a difference.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from sheltie.engine import Fitter, Likelihood, fit_with_restarts
from sheltie.formats.root.buffer import BUFFER_NOTE
from sheltie.inference.fit.information import Information
from sheltie.model import (
    Array,
    Gaussian,
    HistoSys,
    Lumi,
    Model,
    Modifier,
    NormFactor,
    NormSys,
    Parameter,
    Poisson,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
    StatShift,
)
from sheltie.model.channels import modifiers_in, with_samples
from sheltie.model.digest import digest
from sheltie.model.modifiers import is_collie
from sheltie.results.old_kinds import kind_of
from sheltie.workflows.storage.point_folder import SavedPoint

type Range = tuple[float, float]

MARGIN = 3.0  # standard deviations between every fit and an old range's end, if it is not to matter
MOST_PARAMETERS = 3000  # for which a covariance is cheaper than computing the point again
MOST_GUESSES = 64  # at the old ranges, each of which costs a digest; then it is computed again
UNKNOWN_ERROR, NO_INFORMATION = 1e6, 1e-12  # an error beyond every old range, and its 1/σ²
# Words from the notes that show a file to be read otherwise now, or data to be injected.
SIGNS_OF_CHANGE = (
    BUFFER_NOTE,
    "matched by label",
    "holds whole numbers without Sumw2",
    "Negative bins are set to zero",
    "is declared with different values or ranges",
    "The data are an Asimov set",
)


class Change(Enum):
    NONE = auto()  # the same likelihood, wherever fits and toys go
    LIKELIHOOD = auto()  # another likelihood, of what is or may be the same input
    OTHER_MODEL = auto()


def change_since_format_1(model: Model, saved: SavedPoint) -> Change:
    """How `model` differs from that of a point which was `saved` in format 1."""
    channels = with_samples(
        model.channels, lambda _, s: replace(s, floor="none") if s.floor == "morph" else s
    )
    guesses = _old_parameters(model)
    for old in itertools.islice(guesses, MOST_GUESSES):
        if digest(channels, old, (model.poi, model.blinded)) == saved.digest:
            is_same = saved.results and not (
                _can_reach_floor(model, old) or _can_reach_range(model, old, _strengths(saved))
            )
            return Change.NONE if is_same else Change.LIKELIHOOD
    if next(guesses, None) is not None or _may_have_been_built_otherwise(model):
        return Change.LIKELIHOOD
    if len(settings := _without_treatment_of_shapes(model)) < len(model.settings):
        return change_since_format_1(replace(model, settings=settings), replace(saved, results=()))
    return Change.OTHER_MODEL


def _without_treatment_of_shapes(model: Model) -> list[Setting]:
    """The settings less those of `with_template_statistics` on a `ShapeSys`, which it skipped."""
    treatments = {
        setting
        for m in modifiers_in(model.channels)
        if isinstance(m, ShapeSys)
        for setting in (Setting(m.name, smeared=True), Setting(m.name, fixed=True, smeared=False))
    }
    return [setting for setting in model.settings if setting not in treatments]


def _old_parameters(model: Model) -> Iterator[list[Parameter]]:
    """The parameters with the ranges that they may have had, the likeliest first."""
    uses: dict[str, list[Modifier]] = {}
    for modifier in modifiers_in(model.channels):
        uses.setdefault(modifier.name, []).append(modifier)

    def closed(p: Parameter, default: Range) -> Parameter:
        return p if p.bounds[1] < math.inf else replace(p, bounds=default)

    defaults = [closed(p, _default_range(uses[p.group])) for p in model.parameters]
    yield defaults
    stated = {setting.name for setting in model.settings if setting.bounds}
    pairs = zip(model.parameters, defaults, strict=True)
    yield [p if stated & {p.name, p.group} else default for p, default in pairs]
    if _may_be_xml(model):
        yield [closed(p, _xml_range(p, uses[p.group])) for p in model.parameters]
    if _may_be_card(model):
        choices = [
            [replace(p, bounds=ends) for ends in _card_ranges(p, uses[p.group])]
            for p in model.parameters
        ]
        # First the cards that have only one kind of line for all their shapes.
        yield [options[-1] for options in choices]
        yield from map(list, itertools.product(*choices))


def _default_range(uses: Sequence[Modifier]) -> Range:
    match uses[0]:
        case NormFactor() | ShapeFactor():
            return 0.0, 10.0
        case Lumi(uncertainty=sigma):
            return max(0.0, 1 - 5 * sigma), 1 + 5 * sigma
        case StatShift():
            return -7.0, 7.0
        case StatError() | ShapeSys():
            return 1e-10, 10.0
    return (-4.5, 4.5) if any(map(is_collie, uses)) else (-5.0, 5.0)


def _xml_range(p: Parameter, uses: Sequence[Modifier]) -> Range:
    match uses[0], p.constraint:
        case ShapeFactor(), _:
            return 0.0, 1000.0
        case NormFactor(), _:
            return p.bounds
        case _, Gaussian(sigma=1.0) | Poisson(tau=1.0) if p.fixed:  # a bin without an error
            pass
        case StatError() | ShapeSys(), Gaussian(sigma=sigma):
            return 1e-10, 1 + 5 * sigma
        case StatError() | ShapeSys(), Poisson(tau=tau):
            return 1e-10, 1 + 5 * tau**-0.5
    return _default_range(uses)


def _card_ranges(p: Parameter, uses: Sequence[Modifier]) -> list[Range]:
    """More than one where the model does not show which kind of line declared `p`."""
    stated = [p.bounds] if np.isfinite(p.bounds).all() else []
    match uses[0], p.constraint:
        case NormFactor(), Gaussian(centre=mean, sigma=sigma):  # param
            return [*stated, (mean - 4 * sigma, mean + 4 * sigma)]
        case _ if stated:
            return stated
        case NormFactor(), Poisson(count=count):  # gmN
            return [(1e-10, count + 8 * math.sqrt(count) + 30)]
        case NormFactor(), _:
            return [(0.0, 20.0) if p.name == "r" else (-math.inf, math.inf)]
        case ShapeSys(), _:
            return [(1e-10, 31.0)]
    is_morph = any(isinstance(modifier, HistoSys) for modifier in uses)
    return [(-4.0, 4.0)] * is_morph + [(-7.0, 7.0)]  # shape, or else shape? and lnN


def _may_be_card(model: Model) -> bool:
    floors = {sample.floor for channel in model.channels for sample in channel.samples}
    return (
        any(p.name == "r" for p in model.parameters)
        or "combine" in _rate_codes(model)
        or not floors.isdisjoint(("zero", "renormalise"))
    )


def _rate_codes(model: Model) -> set[str]:
    return {m.interpolation for m in modifiers_in(model.channels) if isinstance(m, NormSys)}


def _may_be_xml(model: Model) -> bool:
    return any(
        p.name == "Lumi" or p.name.startswith(("alpha_", "gamma_")) for p in model.parameters
    )


def _may_have_been_built_otherwise(model: Model) -> bool:
    """Whether the same input may have given a model that cannot be worked out from this one."""
    # `scale_systematics` stretched the old default range of a factor along with its constraint.
    has_stretched_range = any(
        s.constraint and s.init is None and s.bounds and s.bounds[1] == math.inf
        for s in model.settings
    )
    codes = _rate_codes(model)
    return (
        model.blinded  # computed data move with the likelihood, and with rounding
        or has_stretched_range
        or ("combine" in codes and len(codes) > 1)  # cards combined with other inputs
        or _may_be_xml(model)  # its mended rules leave no sign
        or any(sign in note for sign in SIGNS_OF_CHANGE for note in model.notes)
    )


def _can_reach_floor(model: Model, old: Sequence[Parameter]) -> bool:
    """Whether morphs within their `old` ranges might together take a newly floored bin below 0."""
    reach = {p.name: abs(p.init) if p.fixed else max(map(abs, p.bounds)) for p in old}

    def can_reach(sample: Sample) -> bool:
        nominal = sample.yields
        largest_shift = sum(
            reach[m.name] * np.maximum(abs(m.up - nominal), abs(m.down - nominal))
            for m in sample.modifiers
            if isinstance(m, HistoSys)
        )
        return bool(np.any((nominal >= 0) & (largest_shift > nominal)))

    return any(
        can_reach(sample)
        for channel in model.channels
        for sample in channel.samples
        if sample.floor == "morph" and not any(map(is_collie, sample.modifiers))
    )


def _can_reach_range(model: Model, old: Sequence[Parameter], strengths: Sequence[float]) -> bool:
    """Whether a fit at one of the `strengths` comes near an end of a range that has moved."""
    before, now = (np.array([p.bounds for p in ps]) for ps in (old, model.parameters))
    # No range of μ has ever capped a result.
    is_fitted = np.array([p.is_fitted and p.name != model.poi for p in old])
    has_moved = (before != now) & is_fitted[:, None]
    if not has_moved.any():
        return False
    if len(old) > MOST_PARAMETERS or any(p.floated for p in old):
        return True
    lower = np.where(has_moved[:, 0], np.maximum(before, now)[:, 0], -np.inf)
    upper = np.where(has_moved[:, 1], np.minimum(before, now)[:, 1], np.inf)
    likelihood = Likelihood(model)
    for point, has_converged in _fits(likelihood, strengths):
        margin = MARGIN * _errors(likelihood, point)
        if not (has_converged and np.all((point - margin > lower) & (point + margin < upper))):
            return True
    return False


def _fits(likelihood: Likelihood, strengths: Sequence[float]) -> Iterator[tuple[Array, bool]]:
    """The fits to the data and to the background's Asimov set, at μ = 0 and at `strengths`."""
    fitter, poi = Fitter(likelihood), likelihood.poi
    starts = np.tile(likelihood.nominal, (1 + len(strengths), 1))
    starts[:, poi] = [0.0, *strengths]
    to_data = fit_with_restarts(fitter, likelihood.observed, starts, held=poi)
    to_asimov = fit_with_restarts(fitter, likelihood.expected(to_data.points[0]), starts, held=poi)
    free = fit_with_restarts(fitter, likelihood.observed, likelihood.nominal)
    for fits in (to_data, to_asimov, free):
        yield from zip(fits.points, fits.converged, strict=True)


def _errors(likelihood: Likelihood, point: Array) -> Array:
    """How far fits to toys scatter about `point`. It is huge for what the data cannot tell."""
    information = Information(likelihood, point)
    is_informed = information.diagonal > NO_INFORMATION
    covariance, is_degenerate = information.invert(is_informed)
    is_unknown = np.isin(np.arange(len(point)), likelihood.fitted) & (is_degenerate | ~is_informed)
    return np.where(is_unknown, UNKNOWN_ERROR, covariance.errors)


def _strengths(saved: SavedPoint) -> list[float]:
    """The largest μ that the `saved` results rest on. A significance expects μ = 1."""

    def of(result: dict[str, Any]) -> Iterator[float]:
        for numbers in filter(None, map(result.get, ("asymptotic", "toys"))):
            if kind_of(result) in ("limit", "compare"):
                yield from (numbers.get("observed", 0.0), *numbers["expected"])
            else:
                yield numbers.get("mu", result["settings"].get("mu", 1.0))

    return [max(mu for finished in saved.results for mu in of(finished.result))]
