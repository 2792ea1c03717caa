"""Several fits, each to a subset of the data of the one before (section 5 of the paper).

By Eq. 12, the errors of two such fits have the covariance of the fuller one. So the truth, the
full fit, and the fits to ever smaller subsets form a random walk with independent steps.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from sheltie.errors import InputError
from sheltie.inference.shifts.algebra import Directions, Shift, find_directions, subset_shift
from sheltie.inference.shifts.estimate import Estimate, in_common
from sheltie.model import Array


class Chain:
    """`estimates` from nested data sets, the fullest first. They are numbered from 0.

    `steps` holds the `subset_shift` from each to the next, made with `tolerance` and `cutoff`.

    >>> fits = [(1.0, 0.09), (1.4, 0.25), (0.8, 0.61)]
    >>> chain = nested.Chain([nested.Estimate(value, variance) for value, variance in fits])
    >>> chain.shift
    <Shift: χ² = 2, ndof = 2, p = 0.368>
    """

    def __init__(
        self, estimates: Sequence[Estimate], *, tolerance: float = 0.0, cutoff: float = 0.0
    ) -> None:
        if len(estimates) < 2:
            raise InputError("a chain needs at least two estimates")
        self.estimates, self._notes = in_common(estimates)
        self.names = self.estimates[0].names
        self.steps = [
            subset_shift(fuller, smaller, tolerance=tolerance, cutoff=cutoff)
            for fuller, smaller in pairwise(self.estimates)
        ]

    @property
    def covariance(self) -> Array:
        """The joint covariance of all estimates about the truth: block (i, j) is C_min(i, j)."""
        levels = range(len(self.estimates))
        return np.block([[self.estimates[min(i, j)].covariance for j in levels] for i in levels])

    @property
    def shift(self) -> Shift:
        """The joint shift of estimates 1, 2, … from estimate 0, with names such as ``slope@2``.

        Block (i, j) of its covariance is C_min(i, j) − C₀. Its χ² and ndof are the sums of those
        of the `steps`, and its directions are theirs, in that order.
        """
        steps, n_steps, identity = self.steps, len(self.steps), np.eye(len(self.names))
        summing = np.kron(np.tri(n_steps), identity)
        differencing = np.kron(np.eye(n_steps) - np.eye(n_steps, k=-1), identity)
        return Shift(
            tuple(f"{name}@{k + 1}" for k in range(n_steps) for name in self.names),
            summing @ np.concatenate([step.values for step in steps]),
            summing @ block_diag(*(step.covariance for step in steps)) @ summing.T,
            Directions(
                block_diag(*(step.directions.vectors for step in steps)) @ summing.T,
                block_diag(*(step.directions.projection for step in steps)) @ differencing,
                np.concatenate([step.directions.widths for step in steps]),
            ),
            (*self._notes, *(note for step in steps for note in step.notes)),
        )

    def expected(
        self, which: int, *, given: Sequence[int], truth: ArrayLike | None = None
    ) -> Estimate:
        """The mean and covariance of estimate `which`, knowing those in `given`, and the `truth`.

        Only the nearest known estimate on each side matters: a from more data, and b from less.
        The truth counts as an estimate from infinite data. With V = C − C_a and W = C_b − C_a,
        the mean is P_a + V W⁻¹ (P_b − P_a) and the covariance is V − V W⁻¹ V. With one side
        known, the mean is that estimate; for b alone this takes a flat prior for the truth.
        """
        for number in (which, *given):
            if number not in range(len(self.estimates)):
                raise InputError(
                    f"the estimates are numbered 0 to {len(self.steps)}, not {number!r}"
                )
        if which in given:
            raise InputError(f"estimate {which} cannot be both asked for and given")
        own = self.estimates[which].covariance
        known = {k: self.estimates[k] for k in given}
        if truth is not None:
            known[-1] = Estimate(truth, np.zeros(own.shape), self.names)
        fuller = [known[k] for k in sorted(known) if k < which]
        smaller = [known[k] for k in sorted(known) if k > which]
        if not known:
            raise InputError("give at least one estimate, or the truth")
        if not fuller:
            return self._estimate(smaller[0].values, smaller[0].covariance - own)
        a, step = fuller[-1], own - fuller[-1].covariance
        if not smaller:
            return self._estimate(a.values, step)
        b = smaller[0]
        projection = find_directions(b.covariance - a.covariance, b.covariance).projection
        gain = step @ projection.T
        return self._estimate(
            a.values + gain @ projection @ (b.values - a.values), step - gain @ gain.T
        )

    def expected_chi2(self, which: int, *, given: Sequence[int], truth: ArrayLike) -> float:
        """The mean of δPᵀ C⁻¹ δP for estimate `which`, knowing those in `given` and the `truth`.

        For one parameter and a smaller subset given, it is σ²χ₁²/σ₁² + (σ₁² − σ²)/σ₁².
        """
        expected = self.expected(which, given=given, truth=truth)
        own = self.estimates[which].covariance
        whitening = find_directions(own, own).projection
        offset = whitening @ (expected.values - np.asarray(truth, float))
        return float(offset @ offset + np.trace(whitening @ expected.covariance @ whitening.T))

    def _estimate(self, values: Array, covariance: Array) -> Estimate:
        """An estimate without the negative variances that a difference of matrices may have."""
        vectors = find_directions(covariance, self.estimates[-1].covariance + covariance).vectors
        return Estimate(values, vectors.T @ vectors, self.names)
