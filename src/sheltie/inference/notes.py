"""What a reader should know about a result, in words."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from sheltie.engine import Fitter, Likelihood
from sheltie.engine.minimiser.restarts import varied_nuisances
from sheltie.errors import ComputationError
from sheltie.inference.analysis import Analysis
from sheltie.inference.profile import NEARLY_AS_LOW, TIE
from sheltie.inference.statistics import SignalStatistic
from sheltie.lists import quoted
from sheltie.model import Array, Model, Uniform

FEW_EVENTS = 10
ON_BOUND = 1e-6  # a parameter this near to a bound is on it
NEGATIVE = -1e-3  # events, and a share of a sample's size; its soft floor lies above this
NOTICEABLE = 0.02  # the relative change of a result for which a second minimum is mentioned
ZERO_STATISTIC = (
    "The statistic is zero. Its tail is then 1 for toys, which count the ties, and 0.5 for the "
    "asymptotic formula. Both mean the same: the data do not speak against the hypothesis."
)


def notes_on(
    analysis: Analysis, statistic: SignalStatistic, mus: list[float], largest_mu: float = 0.0
) -> list[str]:
    """The model's notes, and those on its fits to data at `mus` and on a result `largest_mu`."""
    model, best = analysis.model, analysis.data.fit(statistic.denominator(np.inf)).points
    points = np.vstack([analysis.fits([0, *mus]).points, best])
    notes = [
        *model.notes,
        *notes_on_point(analysis.fitter, points, largest_mu=max(largest_mu, best[0, analysis.poi])),
    ]
    if analysis.rejects_background:
        badness = analysis.fits([0]).deviance[0]
        notes.append(
            f"The background alone fits the data very badly (deviance {badness:.3g}). What is "
            "expected after that fit means little; blind the model to get it from nominal."
        )
    bare = np.flatnonzero(analysis.has_no_background & (analysis.signal > 0))
    if bare.size and not (statistic.is_positive or statistic.is_discovery):
        notes.append(
            f"There is signal but no background in {some_bins(model, bare)}. One event there "
            f"makes {statistic.name} infinite, so its asymptotic formulae do not apply, and "
            "their numbers only reflect where that infinity is cut off."
        )
    return notes


def notes_on_observed(statistic: SignalStatistic, q: float | None) -> list[str]:
    return [ZERO_STATISTIC] if statistic.is_positive and q is not None and q < TIE else []


def notes_on_point(fitter: Fitter, points: Array, largest_mu: float) -> Iterator[str]:
    """Notes on what the fitted `points` and a result `largest_mu` do to floors and ranges."""
    likelihood = fitter.likelihood
    yield from _notes_on_yields(likelihood, points)
    if names := at_range_ends(fitter, points):
        yield (
            f"In a fit to data the stated range binds for {quoted(names)}, so the result "
            "depends on that range."
        )
    if likelihood.poi is None:
        return
    poi = likelihood.model.parameters[likelihood.poi]
    if largest_mu > poi.bounds[1]:
        yield f"The range of '{poi.name}' was widened beyond its declared end at {poi.bounds[1]:g}."
    if not poi.is_fitted:
        yield f"'{poi.name}' is declared fixed, but was left free as the parameter of interest."


def _notes_on_yields(likelihood: Likelihood, points: Array) -> Iterator[str]:
    """Notes on the bins and samples that are negative at some of the fitted `points`."""
    model, is_used = likelihood.model, likelihood.tables.exposure > 0
    floored = np.flatnonzero((likelihood.yields(points) < -1e-9).any(axis=0) & is_used)
    if floored.size:
        places = some_bins(model, floored)
        yield f"In a fit to data the total yield is floored at zero in {places}."

    has_no_negative_signal = likelihood.poi is None or points[:, likelihood.poi] >= 0
    cells = likelihood.cell_yields(points[np.broadcast_to(has_no_negative_signal, len(points))])
    is_negative = cells < NEGATIVE * (1 + likelihood.cells.scale)
    negative = np.flatnonzero(is_negative.any(axis=0) & is_used[likelihood.cells.bin])
    if negative.size:
        names = [sample.name for channel in model.channels for sample in channel.samples]
        owners = likelihood.cells.sample[negative]
        described = [
            f"'{names[s]}' in {model.bin_label(likelihood.cells.bin[c])} ({cells[:, c].min():.3g})"
            for s, c in zip(owners[:4], negative[:4], strict=True)
        ]
        yield f"In a fit to data a sample's yield is negative: {_some(described, len(negative))}."


def is_on_bound(fitter: Fitter, points: Array, within: Array | float = ON_BOUND) -> Array:
    """[..., parameter] Whether it is fitted, and lies `within` that distance of a bound."""
    is_fitted = np.isin(np.arange(points.shape[-1]), fitter.likelihood.fitted)
    return is_fitted & (np.minimum(points - fitter.lower, fitter.upper - points) < within)


def at_range_ends(fitter: Fitter, points: Array) -> list[str]:
    """The nuisances that some of the fitted `points` have on a bound that the input states.

    Zero for a factor and the ends of a flat prior belong to the physics, and do not count.
    """
    likelihood, points = fitter.likelihood, np.atleast_2d(points)
    is_stated = (np.abs(points) > ON_BOUND) | (likelihood.nominal == 0)
    is_bound = (is_on_bound(fitter, points) & is_stated).any(axis=0)
    bound = (likelihood.model.parameters[p] for p in likelihood.fitted[is_bound[likelihood.fitted]])
    return [
        p.name
        for p in bound
        if p.name != likelihood.model.poi and not isinstance(p.constraint, Uniform)
    ]


def notes_on_rivals(
    analysis: Analysis, mu: float, result_of: Callable[[Analysis], Array]
) -> Iterator[str]:
    """A note if a second minimum of the fits to data at 0, at `mu` or with μ free matters."""
    own, changes = result_of(analysis), [(NOTICEABLE, "")]
    varied, widths = varied_nuisances(analysis.fitter)
    for hypothesis, point in list(analysis.data.second_minima.items()):
        if hypothesis.values.get(analysis.poi) in (None, 0, mu):
            with suppress(ComputationError):  # the minimum may vanish on the way to another μ
                other = result_of(analysis.near_minimum(point))
                moves = np.abs(point - analysis.data.fit(hypothesis).points[0])[varied] / widths
                name = analysis.model.parameters[varied[np.argmax(moves)]].name
                changes.append((float(np.max(np.abs(other / own - 1))), name))
    change, name = max(changes)
    if name:
        yield (
            f"A fit to data has a second minimum within {NEARLY_AS_LOW:g} of the lowest in "
            f"−2 ln L, mainly in '{name}'. It would change the result by about "
            f"{change:.0%}."
        )


def caution_on(analysis: Analysis, mu: float) -> str | None:
    """A warning if the sensitivity to a signal `mu` rests on few events.

    The number is 1/skewness² of the log-likelihood ratio: for one bin, its background.
    """
    background = analysis.asimov(0).data[: analysis.likelihood.n_bins] + 1e-6
    weight = np.log1p(mu * np.abs(analysis.signal) / background)
    weight /= weight.max()
    events = np.sum(background * weight**2) ** 3 / np.sum(background * weight**3) ** 2
    if events >= FEW_EVENTS:
        return None
    return (
        f"The bins that carry the sensitivity expect only about {events:.2g} background events, "
        "so the asymptotic formulae may not apply. Check with toys."
    )


def notes_on_toys(n_toys: int, n_failed: int, reached: float = 0, wanted: float = 0) -> list[str]:
    """Notes on failed fits, and on a precision that was `wanted` but not `reached`."""
    notes = []
    if n_failed:
        notes.append(
            f"A fit did not converge in {n_failed:,} of {n_toys:,} toys. They are counted at the "
            "lowest point found."
        )
    if wanted < reached < np.inf:
        notes.append(
            f"The most toys allowed ({n_toys:,}) gave a precision of {reached:.2g}, not the "
            f"{wanted:g} wanted. Allow more to go on."
        )
    return notes


def some_bins(model: Model, bins: Array) -> str:
    return _some([model.bin_label(b) for b in bins[:4]], len(bins))


def _some(items: list[str], n_all: int) -> str:
    shown = "; ".join(items[:3])
    return f"{shown}; and {n_all - 3} more" if n_all > 3 else shown
