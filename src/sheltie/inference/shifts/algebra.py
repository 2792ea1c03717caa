"""The shift between two estimates, and its law if noise alone is behind it.

Equation numbers are those of Gratton and Challinor, "Understanding parameter differences between
analyses employing nested data subsets". In each case the shift Δ has mean zero and a known
covariance V, which is often singular. V is therefore split into independent *directions*,
V = Σ dᵢdᵢᵀ, and χ² is the sum of the squared coordinates of Δ along them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from sheltie.errors import InputError
from sheltie.inference.shifts.estimate import Estimate, as_numbers, in_common
from sheltie.model import Array

LEAST_WIDTH = 1e-4  # a narrower direction is rounding error
LEAST_EIGENVALUE = 1e-13  # of a correlation matrix; below it, a combination counts as fixed
CLEARLY_NEGATIVE = -1e-3  # a shift's variance over the wider estimate's; rounding gives less


class Directions(NamedTuple):
    """The independent ways in which a shift can fall, the widest first."""

    vectors: Array  # [direction, parameter]: a shift of one standard deviation
    projection: Array  # [direction, parameter]: gives a shift's coordinates along `vectors`
    widths: Array  # [direction]: that standard deviation over the wider estimate's error


@dataclass(frozen=True, eq=False, repr=False)
class Shift:
    """A difference `values` between estimates, and the `covariance` that noise alone gives it."""

    names: tuple[str, ...]
    values: Array
    covariance: Array
    directions: Directions
    notes: tuple[str, ...] = ()

    @property
    def sigma(self) -> Array:
        """The expected width of each parameter's shift."""
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    @property
    def pulls(self) -> Array:
        """The shift along each of the `directions`: independent, and standard normal."""
        return self.directions.projection @ self.values

    @property
    def chi2(self) -> float:
        """Δᵀ V⁻¹ Δ (Eq. 14), within the span of the `directions`."""
        return float(self.chi2_of(self.values))

    @property
    def ndof(self) -> int:
        """The rank of V, which is the number of `directions`."""
        return len(self.directions.widths)

    @property
    def p(self) -> float:
        """The probability of a χ² at least as large."""
        return chi2_tail(self.chi2, self.ndof)

    def chi2_of(self, shifts: ArrayLike) -> Array:
        """The χ² of other `shifts` [..., parameter], such as those of simulated data."""
        numbers = np.atleast_1d(as_numbers(shifts, "the shifts"))
        if numbers.shape[-1] != len(self.names):
            raise InputError(f"a shift has {len(self.names)} numbers, not {numbers.shape[-1]}")
        return np.sum((numbers @ self.directions.projection.T) ** 2, axis=-1)

    def draw(self, n: int, *, seed: int | None = None) -> Array:
        """`n` shifts [draw, parameter] from the Gaussian law of Eq. 14."""
        return np.random.default_rng(seed).standard_normal((n, self.ndof)) @ self.directions.vectors

    def __repr__(self) -> str:
        return f"<Shift: χ² = {self.chi2:.4g}, ndof = {self.ndof}, p = {self.p:.3g}>"


def subset_shift(
    full: Estimate,
    subset: Estimate,
    *,
    tolerance: float = 0.0,
    cutoff: float = 0.0,
    max_ndof: int | None = None,
) -> Shift:
    """The shift `subset` − `full` between fits to part of the data and to all of it.

    Its covariance is V = C_subset − C_full (Eq. 13).

    Args:
        tolerance: How far each fit may be from its minimum, in standard deviations. Its square
            times the diagonals of both covariances is added to V. The paper uses 0.05.
        cutoff: Leave out the directions narrower than this fraction of the widest, or than its
            square.
        max_ndof: Keep no more directions than this: the number of data points left out, say.
    """
    (full, subset), notes = in_common([full, subset])
    covariance = subset.covariance - full.covariance
    return _shift(subset, full, covariance, subset.covariance, notes, tolerance, cutoff, max_ndof)


def independent_shift(first: Estimate, second: Estimate, *, tolerance: float = 0.0) -> Shift:
    """The shift `first` − `second` between fits to independent data: V = C₁ + C₂ (Eq. 17)."""
    (first, second), notes = in_common([first, second])
    covariance = first.covariance + second.covariance
    return _shift(first, second, covariance, covariance, notes, tolerance)


def extension_shift(
    extended: Estimate,
    restricted: Estimate,
    restrict: Mapping[str, float],
    *,
    tolerance: float = 0.0,
) -> Shift:
    """The shift `extended` − `restricted` between two models fitted to the same data.

    The restricted model holds the further parameters at the values in `restrict`. The covariance is
    C_extended − C_restricted, with zeros in the latter for those parameters (Eq. 29), and has
    one direction for each. The χ² is Eq. 26's estimate of Wilks' statistic, −2 Δ ln L.
    """
    if not restrict or sorted([*restricted.names, *restrict]) != sorted(extended.names):
        raise InputError(
            "the extended fit must have the restricted one's parameters and those in `restrict`"
        )
    held = Estimate(
        np.append(restricted.values, as_numbers(list(restrict.values()), "the restricted values")),
        np.pad(restricted.covariance, (0, len(restrict))),
        [*restricted.names, *restrict],
    ).select(extended.names)
    check_fraction("tolerance", tolerance)
    extra = _tolerance_term(extended, held, tolerance)
    # Only the further parameters enter Eq. 26, so mismatched covariances cannot spoil the χ².
    rows = np.eye(len(extended.names))[extended.positions(list(restrict))]
    further = rows @ extended.covariance @ rows.T
    projection = find_directions(further + rows @ extra @ rows.T, further).projection @ rows
    vectors = projection @ (extended.covariance + extra)
    return Shift(
        extended.names,
        extended.values - held.values,
        extended.covariance - held.covariance + extra,
        Directions(vectors, projection, np.ones(len(vectors))),
    )


def chi2_tail(chi2: float, ndof: int) -> float:
    """The probability that a χ² with `ndof` degrees of freedom is at least `chi2`."""
    return float(chdtrc(ndof, max(chi2, 0.0))) if ndof else 1.0


def find_directions(
    covariance: Array, wider: Array, cutoff: float = 0.0, max_ndof: int | None = None
) -> Directions:
    """Solve V u = w² C u, with V the shift's `covariance` and C that of the `wider` estimate.

    Unlike a singular-value decomposition of V alone, this does not depend on the parameters'
    units, nor on any other linear change of them.
    """
    variances, axes = _spectrum(covariance, wider)
    widths = np.sqrt(np.maximum(variances, 0))
    n_wide = np.count_nonzero(widths > max(cutoff * widths.max(initial=cutoff), LEAST_WIDTH))
    widths, axes = widths[:n_wide][:max_ndof], axes[:n_wide][:max_ndof]
    vectors = widths[:, None] * axes @ wider
    signs = _signs(vectors / (np.sqrt(np.diag(wider)) + 1e-150))[:, None]
    return Directions(signs * vectors, signs * axes / widths[:, None], widths)


def check_fraction(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise InputError(f"{name} must be at least 0 and below 1, not {value!r}")


def _shift(
    first: Estimate,
    second: Estimate,
    covariance: Array,
    wider: Array,
    notes: Sequence[str],
    tolerance: float,
    cutoff: float = 0.0,
    max_ndof: int | None = None,
) -> Shift:
    check_fraction("tolerance", tolerance)
    check_fraction("cutoff", cutoff)
    if max_ndof is not None and not (isinstance(max_ndof, Integral) and max_ndof >= 0):
        raise InputError(f"max_ndof must be a whole number of at least 0, not {max_ndof!r}")
    notes = [*notes, *_notes_on_nesting(_spectrum(covariance, wider)[0])]
    directions = find_directions(covariance, wider, cutoff, max_ndof)
    if tolerance:
        # The term widens the directions that there are. It adds none, or the rank would be lost.
        covariance = covariance + _tolerance_term(first, second, tolerance)
        span = directions.projection
        within = find_directions(span @ covariance @ span.T, span @ wider @ span.T)
        vectors = within.vectors @ directions.vectors
        directions = Directions(vectors, within.projection @ span, within.widths)
    return Shift(first.names, first.values - second.values, covariance, directions, tuple(notes))


def _tolerance_term(first: Estimate, second: Estimate, tolerance: float) -> Array:
    return np.diag(tolerance**2 * (first.errors**2 + second.errors**2))


def _spectrum(covariance: Array, wider: Array) -> tuple[Array, Array]:
    """The eigenvalues w², the largest first, and the rows u, with uᵀ C u = 1."""
    errors = np.sqrt(np.diag(wider))
    scale = np.divide(1, errors, out=np.zeros(len(errors)), where=errors > 0)
    eigenvalues, eigenvectors = np.linalg.eigh(wider * np.outer(scale, scale))
    is_free = eigenvalues > LEAST_EIGENVALUE * len(errors)
    whitening = eigenvectors.T[is_free] * scale / np.sqrt(eigenvalues[is_free, None])
    variances, rotation = np.linalg.eigh(whitening @ covariance @ whitening.T)
    return variances[::-1], rotation.T[::-1] @ whitening


def _signs(vectors: Array) -> Array:
    """The sign of each row's largest entry. An eigenvector's own sign is arbitrary."""
    return np.array([np.sign(row[np.abs(row).argmax()]) for row in vectors])


def _notes_on_nesting(variances: Array) -> list[str]:
    """More data cannot widen an estimate. Covariances with noise of their own may say it does."""
    n_negative = np.count_nonzero(variances < CLEARLY_NEGATIVE)
    if n_negative and variances.max() <= LEAST_WIDTH**2:
        raise InputError(
            "the subset's estimate is more precise than the full one; are they the wrong way round?"
        )
    if not n_negative:
        return []
    return [
        f"In {n_negative} of {len(variances)} directions the subset seems more precise than all "
        "the data. They are left out. Take both covariances at the same point to avoid this."
    ]
