"""The two methods, as immutable objects that hold their own settings."""

import math
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

from sheltie.errors import InputError
from sheltie.inference.runners import Runner
from sheltie.inference.statistics import STATISTICS
lazy from sheltie.inference.ensemble import EnsembleName

ENSEMBLES = ("frequentist", "hybrid")


@dataclass(frozen=True, kw_only=True)
class Method:
    """What both methods share.

    `statistic` is ``qtilde``, ``q`` or ``q0`` (Cowan, Cranmer, Gross and Vitells,
    arXiv:1007.1727), ``tevatron``, −2 ln L(μ)/L(0) with each profiled, or ``lep``, the same at
    nominal nuisances. The default is ``qtilde`` for exclusion and ``q0`` for discovery.

    In the ``frequentist`` `ensemble` the nuisances sit at their conditional fit and auxiliary
    data fluctuate. In the ``hybrid`` one the nuisances are drawn from their priors.
    """

    statistic: str | None = None
    ensemble: EnsembleName = "frequentist"

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("statistic", self.statistic or "qtilde", STATISTICS),
            ("ensemble", self.ensemble, ENSEMBLES),
        ):
            if value not in choices:
                raise InputError(f"the {name} is {value!r}, not one of {', '.join(choices)}")


@dataclass(frozen=True, kw_only=True)
class Asymptotic(Method):
    """The large-sample formulae, with widths from Asimov data. See `Toys` for the options."""


@dataclass(frozen=True, kw_only=True)
class Toys(Method):
    """Toy Monte Carlo, in which every toy's statistic comes from exact fits.

    Args:
        statistic: ``qtilde``, ``q``, ``q0``, ``tevatron`` or ``lep``. The default is ``qtilde``
            for exclusion and ``q0`` for discovery.
        ensemble: ``frequentist`` or ``hybrid``.
        precision: The relative Monte Carlo error to reach. The default is 0.01 on a limit, 0.02
            on CLs and 0.05 on a p-value.
        max_toys: Stop at this many fitted toys even if the precision is not reached. The default
            is a million, or 100 / precision² if more. A limit may go over it to find its range.
        n_toys: Instead, throw exactly this many plain toys for each hypothesis. Not for limits.
        seed: Fresh unless given. It alone decides the result, whatever runs the toys.
        workers: The number of threads. The default is all usable cores.
        runner: What runs the blocks of toys in place of those threads, such as a cluster.
    """

    precision: float | None = None
    max_toys: int | None = None
    n_toys: int | None = None
    seed: int | None = None
    workers: int | None = None
    runner: Runner | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision is not None:
            check_between("precision", self.precision, 0, 1)
        for name, least in (("max_toys", 100), ("n_toys", 1), ("seed", 0), ("workers", 1)):
            value = getattr(self, name)
            if isinstance(value, float) and value.is_integer():  # such as 1e5
                object.__setattr__(self, name, value := int(value))
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise InputError(
                    f"{name} must be a whole number of at least {least}, not {value!r}"
                )
        if self.n_toys is not None and (self.precision or self.max_toys):
            raise InputError("a fixed number of toys cannot be given with a precision or a maximum")

    def toy_budget(self, precision: float) -> int:
        """The most toys to spend on reaching `precision`."""
        return self.max_toys or max(1_000_000, math.ceil(100 / precision**2))


def choose_seed(seed: int | None) -> int:
    """`seed`, or a fresh one."""
    return secrets.randbelow(10**9) if seed is None else int(seed)


def require_method(method: object) -> None:
    """Raise InputError unless `method` is one."""
    if not isinstance(method, Asymptotic | Toys):
        raise InputError(f"the method must be Asymptotic() or Toys(), not {method!r}")


def check_between(name: str, value: object, low: float, high: float) -> None:
    """Raise InputError unless `value` is a number strictly between `low` and `high`."""
    if not (isinstance(value, Real) and low < float(value) < high):
        allowed = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{name} must be a number {allowed}, not {value!r}")


def checked_band(quantiles: Sequence[float]) -> tuple[float, ...]:
    """`quantiles` as floats. Raises InputError unless they are five, rising around the median."""
    given = list(quantiles) if isinstance(quantiles, Iterable) else [quantiles]
    for quantile in given:
        check_between("each quantile", quantile, 0, 1)
    if len(given) != 5 or sorted(given) != given or given[2] != 0.5:
        raise InputError(f"the band needs five rising quantiles around 0.5, not {quantiles}")
    return tuple(map(float, given))
