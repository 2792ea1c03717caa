"""A labelled model that is built only when it is needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sheltie.model.model import Model

MAX_POINTS = 100_000  # of one run; more come from a slip, such as a range with a tiny step


@dataclass(frozen=True)
class Point:
    """One point of a scan: a `name` of its own, and `coordinates` such as ``{"mass": 500.0}``.

    `load` builds the model when called, perhaps in another process, and must build the same one
    each time.
    """

    name: str
    coordinates: Mapping[str, float] = field(hash=False)
    load: Callable[[], Model] = field(repr=False)
