"""Drawing data sets, by turning one uniform number for each column into its quantile.

Here the lanes hold neighbouring columns of one data set.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtri

from sheltie.engine.backend.elementary import exp, horner, log_ratio
from sheltie.engine.backend.jit import entry_point, inlined
from sheltie.engine.backend.lanes import LANES, LaneArray, Lanes, any_lane, spread, where
from sheltie.engine.likelihood import Likelihood, as_rows
from sheltie.model import Array

LOWEST_UNIFORM = 2.0**-53
ROOT_CENTRE, ROOT_REACH = 4.0, 4 - math.sqrt(3)  # see `tail_depth`
# Counts are exact up to this mean, near which e^−mean underflows. Above it the expansion stands
# alone, and its steps are off by less than a thousandth of a count.
LARGEST_SUMMED = 600.0


def draw_data(likelihood: Likelihood, means: Array, n: int, rng: np.random.Generator) -> Array:
    """`n` data sets about one data set of `means`, or about one each.

    Counts are Poisson, and other auxiliary data Gaussian. `means` may lack the last columns.
    """
    n_columns = means.shape[-1]
    widths = np.where(likelihood.is_count, 0, likelihood.width)[:n_columns]
    data, scratch = rng.random((n, n_columns)), LaneArray.zeros(4, math.ceil(n_columns / LANES))
    _to_quantiles(
        as_rows(means, len(widths)), widths, scratch, np.asarray(scratch).view(float), data
    )
    return data


def _normal_series() -> tuple[float, ...]:
    """Φ⁻¹(u)/(2u − 1) as a polynomial in `tail_depth`, good to 10⁻⁸."""

    def scaled_quantile(x: Any) -> Any:
        log_product = 3 - (ROOT_CENTRE + ROOT_REACH * x) ** 2  # ln 4u(1 − u)
        distance = np.sqrt(-np.expm1(log_product))  # |2u − 1|
        return -ndtri(np.exp(log_product) / (2 + 2 * distance)) / distance

    return tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_quantile, 23))[::-1].tolist())


NORMAL_SERIES = _normal_series()


@inlined
def tail_depth(u: Lanes) -> Lanes:
    """√(3 − ln 4u(1 − u)), mapped into [−1, 1]. Φ⁻¹(u)/(2u − 1) is a smooth function of it."""
    root = math.sqrt(3.0 - log_ratio(u * (1.0 - u), 0.25))
    return (root - ROOT_CENTRE) * (1 / ROOT_REACH)


@inlined
def summed_poisson_quantile(u: Lanes, mean: Lanes) -> Lanes:
    """The first count whose cumulative probability tops `u`, summed up from zero."""
    probability = exp(-mean)
    rest, count, k = u - probability, spread(0.0), 0.0
    goes_on = rest >= 0.0
    while any_lane(goes_on):
        k += 1.0
        probability *= mean * (1.0 / k)
        rest -= probability
        count = where(goes_on, k, count)
        # The second test ends a sum that rounding keeps just short of u.
        goes_on = (rest >= 0.0) & ((probability > 1e-17) | (mean > k))
    return count


@inlined
def poisson_quantile(u: Lanes, z: Lanes, mean: Lanes) -> Lanes:
    """The same, from its Cornish–Fisher expansion in z = Φ⁻¹(u), where that leaves no doubt."""
    inverse, square = 1.0 / math.sqrt(mean), z * z
    first, second = 1 / 3 + square * (1 / 6), z * (-1 / 36 - square * (1 / 72))
    third = -8 / 405 + square * (7 / 810 + square * (1 / 270))
    smooth = mean + (mean * inverse * z + first + inverse * (second + inverse * third))
    scale = (1.0 + square) * inverse
    error = 0.01 * scale * scale * scale  # twice the largest that is left
    count = math.floor(smooth)
    is_sure = (abs(smooth - count - 0.5) + error < 0.5) | (mean > LARGEST_SUMMED)
    if any_lane(~is_sure):
        count = where(is_sure, count, summed_poisson_quantile(u, where(is_sure, 0.0, mean)))
    return count


@inlined
def _copy(source: Array, target: Array) -> None:
    for k in range(min(len(source), len(target))):
        target[k] = source[k]


@entry_point
def _to_quantiles(means: Array, widths: Array, scratch: Array, flat: Array, data: Array) -> None:
    """Replace the uniform numbers in `data`. A width of zero marks a count.

    `flat` is `scratch` as plain numbers.
    """
    mean, width, u, x = scratch[0], scratch[1], scratch[2], scratch[3]
    _copy(widths, flat[1])
    for i in range(len(data)):
        if i < len(means):
            _copy(means[i], flat[0])
        _copy(data[i], flat[2])
        # In short loops, the processor can work on several turns at once.
        for k in range(len(u)):
            u[k] = max(u[k], LOWEST_UNIFORM)
            x[k] = tail_depth(u[k])
        for k in range(len(u)):
            x[k] = (2.0 * u[k] - 1.0) * horner(NORMAL_SERIES, x[k])
        for k in range(len(u)):
            z, is_count = x[k], (width[k] == 0.0) & (mean[k] > 0.0)
            x[k] = where(width[k] > 0.0, mean[k] + width[k] * z, 0.0)
            if any_lane(is_count):
                # The other lanes get a mean that is never summed.
                count = poisson_quantile(u[k], z, where(is_count, mean[k], 2 * LARGEST_SUMMED))
                x[k] = where(is_count, count, x[k])
        _copy(flat[3], data[i])
