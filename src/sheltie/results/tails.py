"""The p-value of a χ²-like statistic, as fits and shifts report it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AsymptoticTail:
    """A p-value from the χ² law. It is None if blinded, or for a fit without degrees of freedom."""

    p: float | None


@dataclass(frozen=True)
class ToyTail:
    """A p-value from toys, with its binomial error. Both are None if blinded.

    The `n_failed` toys with a fit that did not converge are counted in it.
    """

    p: float | None
    p_error: float | None
    n_toys: int
    n_failed: int
    seed: int

    @property
    def bound(self) -> float:
        """What p is below, at 95% confidence, if no toy reached the data."""
        return min(3 / self.n_toys, 1)
