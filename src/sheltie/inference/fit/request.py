"""The options of a fit, checked against its model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sheltie.errors import InputError
from sheltie.inference.fit.yields import finite_numbers
from sheltie.model import Array, Model
from sheltie.model.names import suggest
from sheltie.results.fit.record import MOST_SCAN_POINTS

type Names = str | Sequence[str]


class Request(NamedTuple):
    """What `fit` is asked for, with None for a default. `intervals` and `impacts` are patterns."""

    mu: float | None
    intervals: list[str] | None
    impacts: list[str] | None
    scan: Array | None

    @classmethod
    def of(
        cls,
        model: Model,
        mu: float | None,
        intervals: Names | None,
        impacts: Names | None,
        scan: Sequence[float] | Array | None,
    ) -> Request:
        """Raises InputError unless `model` can answer it."""
        if model.poi is None and mu is not None:
            raise InputError("the model has no signal, so there is no μ to hold")
        request = cls(
            None if mu is None else float(finite_numbers(mu, "mu", 1)[0]),
            None if intervals is None else _patterns(model, intervals),
            None if impacts is None else _patterns(model, impacts),
            None if scan is None else np.unique(finite_numbers(scan, "the scan")),
        )
        n_points = 0 if request.scan is None else len(request.scan)
        if n_points > MOST_SCAN_POINTS:
            raise InputError(f"the scan has {n_points:,} points; the limit is {MOST_SCAN_POINTS:,}")
        if (model.poi is None or mu is not None) and (request.impacts or n_points):
            reason = "the model has no signal" if mu is None else "μ is held"
            raise InputError(f"{reason}, so there is no scan of μ and no impact on it")
        return request


def matching(model: Model, patterns: Sequence[str]) -> list[int]:
    """The parameters of the names, globs or groups."""
    positions = {p.name: index for index, p in enumerate(model.parameters)}
    return [positions[p.name] for pattern in patterns for p in model.matching(pattern)]


def _patterns(model: Model, names: Names) -> list[str]:
    patterns = [names] if isinstance(names, str) else names
    if not (isinstance(patterns, Sequence) and all(isinstance(p, str) for p in patterns)):
        raise InputError(f"expected names or globs of parameters, not {names!r:.60}")
    for pattern in patterns:
        if not model.matching(pattern):
            hint = suggest(pattern, [p.group for p in model.parameters])
            raise InputError(f"no parameter matches '{pattern}'{hint}")
    return list(patterns)
