"""The parts of a fit: parameters, their covariance and impacts, yields and goodness of fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sheltie.results.tails import AsymptoticTail, ToyTail

type Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Interval:
    """Where the profiled −2 ln λ stays below a level.

    An end that `is_cut` lies on the parameter's bound, or is None if there is no bound.
    """

    lower: float | None
    upper: float | None
    is_cut: tuple[bool, bool] = (False, False)


@dataclass(frozen=True)
class FittedParameter:
    """One parameter after the fit.

    `error` comes from the curvature and `expected_error` from the expected information. The
    `interval` is where −2 ln λ < 1. With a constraint θ₀ ± σ₀, `pull` is (value − θ₀)/σ₀ and
    `constraint` is error/σ₀. A fixed parameter has an error of 0. One that is on a bound or is
    undetermined has no curvature, and its `error` is the longer side of its interval.
    """

    name: str
    value: float
    error: float | None
    expected_error: float | None
    interval: Interval | None
    pull: float | None
    constraint: float | None
    status: Literal["fitted", "fixed", "on bound", "undetermined"]
    is_per_bin: bool


@dataclass(frozen=True)
class Covariance:
    """The covariance of the parameters `names`: from the `curvature`, and the `information`."""

    names: tuple[str, ...]
    curvature: Matrix
    information: Matrix

    @property
    def correlation(self) -> NDArray[np.float64]:
        """The correlation matrix, from the curvature."""
        matrix = np.reshape(self.curvature, (len(self.names),) * 2)
        errors = np.sqrt(matrix.diagonal())
        return matrix / errors / errors[:, None]


@dataclass(frozen=True)
class ProfileScan:
    """The `statistic` −2 ln λ at each `mu`, and the interval in which it is below 4."""

    mu: tuple[float, ...]
    statistic: tuple[float, ...]
    two_sigma: Interval


@dataclass(frozen=True)
class Impact:
    """The change of μ̂ when a parameter is held below and above its fitted value.

    The step is its error for `postfit`, and the width of its constraint, if any, for `prefit`.
    """

    name: str
    postfit: tuple[float, float]
    prefit: tuple[float, float] | None


@dataclass(frozen=True)
class Yields:
    """The `values` in a channel's bins and their `sum`, each with its error."""

    values: tuple[float, ...]
    errors: tuple[float, ...]
    sum: float
    sum_error: float


@dataclass(frozen=True)
class Prediction:
    """The yields of a channel's `samples`, and their `total` before the floor at zero."""

    samples: Mapping[str, Yields]
    total: Yields


@dataclass(frozen=True)
class ChannelYields:
    """A channel's data and predictions. `signals` names the samples that μ scales."""

    name: str
    edges: tuple[float, ...] | None
    data: tuple[float, ...]
    dropped: tuple[int, ...]
    signals: tuple[str, ...]
    prefit: Prediction
    postfit: Prediction


@dataclass(frozen=True)
class GoodnessOfFit:
    """The deviance at the best fit, its degrees of freedom, and its p-values."""

    statistic: float
    ndof: int
    asymptotic: AsymptoticTail
    toys: ToyTail | None = None
