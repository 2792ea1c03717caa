"""The fits of data sets under hypotheses. Data, Asimov sets and toys all go through here."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from sheltie.engine import Fits, Fitter
from sheltie.engine.minimiser.restarts import find_minima
from sheltie.errors import ComputationError
from sheltie.inference.hypothesis import Hypothesis, Values
from sheltie.inference.restarts import Restarts
from sheltie.lists import listed
from sheltie.model import Array

# Rough fits only rank toys, and precise ones are for data, or where parameters matter.
type Effort = Literal["rough", "usual", "precise"]

TIE = 1e-4  # values of a statistic that are this close count as equal; fits are 100 times finer
NEARLY_AS_LOW = 1.0  # in deviance; a second minimum within this of the lowest is remembered


class Starts(NamedTuple):
    """Where fits begin.

    `points` has one or more candidates [candidate, parameter] for the values of some hypotheses. A
    data set takes the one that it fits best, and for any other hypothesis the `default`. The values
    that a toy's nuisances drew are no start: with rival minima, equal data would get unequal fits.
    """

    default: Array
    points: Mapping[Values, Array] = frozendict()

    def of(self, hypothesis: Hypothesis) -> Array:
        return hypothesis.imposed_on(
            np.atleast_2d(self.points.get(hypothesis.values, self.default))
        )


class Profile:
    """The fits of one data set, or of a batch [data set, column], each done once.

    A fit gives the lowest minimum from its start and its `restarts`, which by default are all that
    there are. If a fit beats that of a hypothesis which contains its own, that one is redone from
    there. A fit that fails is an error for one data set, and is marked in `failed` for a batch.
    """

    def __init__(
        self,
        fitter: Fitter,
        data: Array,
        label: str = "the data",
        *,
        starts: Starts | None = None,
        restarts: Restarts | None = None,
        effort: Effort = "usual",
    ) -> None:
        self.fitter, self.data, self.label, self.restarts = fitter, data, label, restarts
        self.starts = starts or Starts(fitter.likelihood.nominal)
        self.is_batch = data.ndim == 2
        self.effort = effort if self.is_batch else "precise"
        self.failed = np.zeros(len(np.atleast_2d(data)), bool)
        self.known: dict[Hypothesis, Fits] = {}
        self.second_minima: dict[Hypothesis, Array] = {}

    def __len__(self) -> int:
        return len(self.failed)

    def with_fitter(self, fitter: Fitter) -> Profile:
        """The same batch and starts under another likelihood. Its failures count as this one's."""
        other = Profile(
            fitter, self.data, starts=self.starts, restarts=self.restarts, effort="precise"
        )
        other.failed = self.failed
        return other

    def fit(self, hypothesis: Hypothesis, rows: Array | None = None) -> Fits:
        """The fits of all data sets, or only of those in `rows`, which are then not kept."""
        if not self.is_batch:
            self.fit_each([hypothesis])
        elif hypothesis not in self.known:
            fits = self._fit_batch(hypothesis, np.arange(len(self)) if rows is None else rows)
            if rows is not None:
                return fits
            self.known[hypothesis] = fits
        return self.known[hypothesis] if rows is None else self.known[hypothesis].select(rows)

    def fit_each(self, hypotheses: Sequence[Hypothesis]) -> Fits:
        """The fits of the one data set, with a row for each of `hypotheses`."""
        new = [h for h in dict.fromkeys(hypotheses) if h not in self.known]
        together = [h for h in new if len(h.values) == 1 and h.is_profiled and not h.ranges]
        for group in filter(None, [together, *([h] for h in new if h not in together)]):
            fits = self.search(group, np.vstack([self.starts.of(h)[0] for h in group]))
            for k, hypothesis in enumerate(group):
                self._require_converged(fits.converged[k], hypothesis)
                self.known[hypothesis] = fits.select([k])
            for inner, known in self.known.items() if group is not together else ():
                self._improve_on(inner, np.zeros(1, int), known)
        return Fits.joined([self.known[h] for h in hypotheses])

    def search(
        self, hypotheses: Sequence[Hypothesis], starts: Array, *, around: Array | None = None
    ) -> Fits:
        """New fits of the one data set: under one hypothesis, or several that hold one parameter.

        Given a point `around` which they lie, they only descend from their `starts`.
        """
        fitter, held = self._fitter_for(hypotheses)
        if not hypotheses[0].is_profiled:
            return self._unfitted(starts, np.zeros(1, int))
        if around is not None or self.restarts is not None:
            fits = fitter.fit(self.data, starts, held=held, around=around, precise=around is None)
        else:
            fits, second = find_minima(fitter, self.data, starts, held=held)
            for k in np.flatnonzero(second.deviance < fits.deviance + NEARLY_AS_LOW).tolist():
                self.second_minima[hypotheses[k]] = second.points[k]
        lowest = int(np.argmin(fits.deviance))
        self._improve_on(hypotheses[lowest], np.zeros(1, int), fits.select([lowest]))
        return fits

    def _fit_batch(self, hypothesis: Hypothesis, rows: Array) -> Fits:
        (fitter, held), candidates = self._fitter_for([hypothesis]), self.starts.of(hypothesis)
        if not hypothesis.is_profiled:
            return self._unfitted(hypothesis.imposed_on(fitter.likelihood.nominal), rows)
        choice = np.zeros(len(rows), int)
        if len(candidates) > 1:
            choice = np.argmin([self._unfitted(c, rows).deviance for c in candidates], axis=0)
        parts = [
            self._descend(fitter, point, {"rows": rows[choice == k], "held": held, "around": point})
            for k, point in enumerate(candidates)
        ]
        fits = parts[0]
        if len(parts) > 1:
            fits = Fits.joined(parts).select(np.argsort(np.argsort(choice, stable=True)))
        self.failed[rows] |= ~fits.converged
        self._improve_on(hypothesis, rows, fits)
        return fits

    def _descend(self, fitter: Fitter, starts: Array, options: dict[str, Any]) -> Fits:
        if self.effort == "rough":
            return fitter.estimate(self.data, starts, **options)
        options["precise"] = self.effort == "precise"
        fits = fitter.fit(self.data, starts, **options)
        return (self.restarts or Restarts.none()).improve(fits, fitter, self.data, starts, options)

    def _fitter_for(self, hypotheses: Sequence[Hypothesis]) -> tuple[Fitter, Array | int | None]:
        """A fitter within the bounds of `hypotheses`, and the parameter that each of them holds."""
        values, ranges = hypotheses[0].values, hypotheses[0].ranges
        if len(values) != 1:
            return self.fitter.within({**ranges, **{p: (v, v) for p, v in values.items()}}), None
        held = np.array([p for hypothesis in hypotheses for p in hypothesis.values])
        return self.fitter.within(ranges), held if np.ptp(held) else int(held[0])

    def _unfitted(self, point: Array, rows: Array) -> Fits:
        data = np.atleast_2d(self.data)
        deviance = self.fitter.likelihood.deviance(
            data[rows] if len(rows) < len(data) else data, point
        )
        points = np.broadcast_to(point, (len(rows), point.shape[-1]))
        return Fits(points, deviance, np.ones(len(rows), bool))

    def _improve_on(self, inner: Hypothesis, rows: Array, fits: Fits) -> None:
        """Redo the known fits that `fits`, under the narrower hypothesis `inner`, have beaten."""
        for outer, known in self.known.items():
            if len(outer.values) < len(inner.values) and outer.contains(inner):
                beaten = fits.deviance < known.deviance[rows] - (TIE if self.is_batch else 0)
                if beaten.any() and self.effort != "rough":
                    fitter, held = self._fitter_for([outer])
                    options: dict[str, Any] = {
                        "rows": rows[beaten],
                        "held": held,
                        "precise": self.effort == "precise",
                    }
                    known.keep_lower(
                        rows[beaten], fitter.fit(self.data, fits.points[beaten], **options)
                    )

    def _require_converged(self, has_converged: bool, hypothesis: Hypothesis) -> None:
        if not has_converged:
            parameters = self.fitter.likelihood.model.parameters
            held = [f"{parameters[p].name} = {value:g}" for p, value in hypothesis.values.items()]
            raise ComputationError(
                f"the fit to {self.label}{f' at {listed(held)}' if held else ''} did not converge; "
                "`sheltie inspect` lists what usually spoils fits"
            )
