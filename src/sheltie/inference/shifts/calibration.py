"""The toys behind the p-values of shifts: how many to throw, and what is kept of them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr

from sheltie.errors import InputError
from sheltie.inference.fit.best_fit import BestFit
from sheltie.inference.methods import Asymptotic, Toys, choose_seed, require_method
from sheltie.inference.notes import notes_on_toys
from sheltie.inference.plain_toys import map_toys, tail_fraction
from sheltie.inference.shifts.algebra import Shift
from sheltie.inference.toy_run import Progress
from sheltie.model import Array, Model
from sheltie.results.shifts.parts import Histogram, Scatter
from sheltie.results.tails import ToyTail

N_TOYS = 2000
TIE = 1e-4  # of 1 + χ²; above the noise of the fits
N_HISTOGRAM_BINS = 30
KEPT_NUMBERS = 1_000_000  # of the toys' shifts, for their widths
N_SCATTERED, MOST_PLOTTED = 200, 3
BLINDED = (
    "The model is blinded, so only what is expected is given: the widths and errors that fits to "
    "all of the real data will have."
)


class Outcomes(NamedTuple):
    """What a block of toys gave."""

    statistics: Array  # [toy, test]
    converged: Array  # [toy]
    shifts: Array  # [toy, parameter]


class Calibration:
    """Sums over toys, in memory that does not grow with their number.

    `observed` has the data's value of each test. The first is also histogrammed, over a range
    that suits a χ² with `ndof` degrees of freedom.
    """

    def __init__(self, observed: Sequence[float], ndof: int, n_parameters: int) -> None:
        self.threshold = np.array(observed) - TIE * (1 + np.abs(observed))
        self.edges = np.linspace(0, 1.2 * chdtri(max(ndof, 1), 1e-3), N_HISTOGRAM_BINS + 1)
        self.n_toys = self.n_failed = self.seed = 0
        self.n_in_tail = np.zeros(len(observed), int)
        self.counts = np.zeros(N_HISTOGRAM_BINS, int)
        self.first_shifts = np.zeros((0, n_parameters))
        self.most_kept = max(KEPT_NUMBERS // max(n_parameters, 1), N_SCATTERED)

    def run(
        self,
        truth: BestFit,
        fit_block: Callable[[Array], Outcomes],
        method: Toys,
        rough_p: float,
        progress: Progress | None,
    ) -> None:
        """Throw toys at `truth`: enough for the precision wanted if p is near `rough_p`."""
        self.seed = choose_seed(method.seed)
        for outcomes in map_toys(
            truth.likelihood,
            truth.point,
            fit_block,
            n_toys=_number_of_toys(method, rough_p),
            seed=self.seed,
            workers=method.workers,
            progress=progress,
        ):
            statistics, converged, shifts = outcomes
            self.n_toys += len(converged)
            self.n_failed += int(np.count_nonzero(~converged))
            self.n_in_tail += np.count_nonzero(statistics >= self.threshold, axis=0)
            self.counts += np.histogram(np.maximum(statistics[:, 0], 0), self.edges)[0]
            if room := self.most_kept - len(self.first_shifts):
                self.first_shifts = np.vstack([self.first_shifts, shifts[:room]])

    def tail(self, test: int = 0, *, is_blinded: bool = False) -> ToyTail:
        """The fraction of toys at or above the data in one test."""
        p, error = tail_fraction(int(self.n_in_tail[test]), self.n_toys)
        toys = (self.n_toys, self.n_failed, self.seed)
        return ToyTail(None, None, *toys) if is_blinded else ToyTail(p, error, *toys)

    def sigma(self) -> list[float | None]:
        """Half the range of the central 68% of each parameter's shifts, if there were toys.

        A standard deviation would be spoilt by one toy in which μ runs off below the floor.
        """
        if not self.n_toys:
            return [None] * self.first_shifts.shape[1]
        low, high = np.quantile(self.first_shifts, ndtr([-1, 1]), axis=0)
        return ((high - low) / 2).tolist()

    def histogram(self) -> Histogram | None:
        if not self.n_toys:
            return None
        return Histogram(tuple(self.edges.tolist()), tuple((self.counts / self.n_toys).tolist()))

    def scatter(self, shift: Shift, errors: Array, first: Iterable[str | None]) -> Scatter:
        """For plots: the parameters in `first`, then those that move most for their `errors`."""
        ratio, is_first = shift.sigma / errors, np.isin(shift.names, list(map(str, first)))
        order = np.lexsort((-ratio, ~is_first))
        chosen = order[ratio[order] > 0.01 * ratio.max()][:MOST_PLOTTED]
        return Scatter(
            tuple(shift.names[k] for k in chosen),
            tuple(map(tuple, shift.covariance[np.ix_(chosen, chosen)].tolist())),
            tuple(map(tuple, self.first_shifts[:N_SCATTERED, chosen].tolist())),
        )


def check_method(method: Asymptotic | Toys) -> None:
    """Raise InputError unless `method` suits a test of shifts."""
    require_method(method)
    if method.ensemble != "frequentist":
        raise InputError("shifts need frequentist toys: the constraints must fluctuate like data")
    if method.statistic is not None:
        raise InputError(f"shifts have their own statistic, and cannot use '{method.statistic}'")
    if isinstance(method, Toys) and method.runner is not None:
        raise InputError("the toys of shifts run on threads, and cannot use a runner")


def seen(model: Model, values: Sequence[float] | Array) -> list[Any]:
    """Observed `values` as a result may show them: as None if the model is blinded."""
    return [None] * len(values) if model.blinded else np.asarray(values).tolist()


def toy_settings(method: Asymptotic | Toys) -> dict[str, Any]:
    """What decides the number of toys."""
    if isinstance(method, Asymptotic):
        return {}
    if method.precision:
        return {"precision": method.precision, "max_toys": method.max_toys}
    return {"n_toys": _number_of_toys(method, 1.0)}


def notes_on_tail(method: Toys, tail: ToyTail) -> list[str]:
    """Notes on failed fits, and on a p-value that the toys did not pin down."""
    notes = notes_on_toys(tail.n_toys, tail.n_failed)
    if tail.p == 0:
        notes.append(
            f"None of {tail.n_toys:,} toys reached the data, so p is below "
            f"{min(3 / tail.n_toys, 1):.2g} at 95% confidence."
        )
    elif tail.p and tail.p_error and tail.p_error > 1.1 * tail.p * (method.precision or math.inf):
        notes.append(
            f"{tail.n_toys:,} toys gave p a precision of {tail.p_error / tail.p:.2g}, not the "
            f"{method.precision:g} wanted. Ask for a larger number of toys to go on."
        )
    return notes


def notes_on_cautions(cautions: Iterable[str]) -> list[str]:
    """One note with all reasons to doubt the asymptotic p-value."""
    reasons = "; ".join(cautions)
    return [f"The χ² law may not hold, so rely on toys: {reasons}."] if reasons else []


def _number_of_toys(method: Toys, rough_p: float) -> int:
    if method.n_toys:
        return method.n_toys
    if not method.precision:
        return min(N_TOYS, method.max_toys or N_TOYS)
    needed = (1 - rough_p) / max(rough_p, 1e-12) / method.precision**2
    return min(max(math.ceil(needed), N_TOYS), method.toy_budget(method.precision))
