"""Signal points: the models of a scan, each built only when it is needed."""

import math
import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

from sheltie.errors import InputError
from sheltie.model import Model
from sheltie.model.names import suggest

type Coordinates = dict[str, float]

# A number in a name, such as 500, 62.5, 62p5 or 1e-7, with the letters that touch its front.
NUMBER_IN_NAME = re.compile(r"([A-Za-z]*)(\d+(?:[.p]\d+)?(?:e[-+]\d+)?)")


class Source(Protocol):
    """Input files after parsing, ready to give the model of any of their signals."""

    @property
    def signals(self) -> Mapping[str, Coordinates]: ...

    def model(self, signal: str | None) -> Model: ...


@dataclass(frozen=True, slots=True)
class SharedSource:
    """A recipe for a `Source`. All its copies in one process, pickled or not, share one result."""

    parse: Callable[[], Source] = field(compare=False)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @lru_cache(maxsize=4)  # noqa: B019 (keeping the last few alive is the purpose)
    def get(self) -> Source:
        return self.parse()

    def model(self, signal: str) -> Model:
        return self.get().model(signal)


def choose_signal(signals: Mapping[str, Coordinates], wanted: str | None) -> str:
    """The name of the signal `wanted`, which is given by name or by coordinates as ``250,25``."""
    if wanted is None:
        if len(signals) == 1:
            return next(iter(signals))
        raise InputError(f"choose one of its {len(signals)} signals{suggest('', signals)}")
    if wanted in signals:
        return wanted
    values = [number_or_none(word) for word in wanted.split(",")]
    found = [name for name, coordinates in signals.items() if [*coordinates.values()] == values]
    if len(found) != 1:
        raise InputError(f"there is no signal {wanted!r}{suggest(wanted, found or signals)}")
    return found[0]


def number_or_none(value: str | float) -> float | None:
    """`value` as a finite number, if it is or spells one."""
    try:
        number = float(value)
    except ValueError, OverflowError:
        return None
    return number if math.isfinite(number) else None


def numeric_coordinates(pairs: Iterable[tuple[str, str | float]]) -> Coordinates:
    """Those of the (label, value) `pairs` whose value is a number."""
    return {key: number for key, value in pairs if (number := number_or_none(value)) is not None}


def coordinates_from_names(names: Iterable[str]) -> dict[str, Coordinates]:
    """For each name, the numbers in it that vary between names, sorted by those numbers.

    Labels are the letters in front of the numbers (``m500_w10``) or else x1, x2 and so on.
    A name with another count of numbers than most has no coordinates.
    """
    found = {name: NUMBER_IN_NAME.findall(name) for name in names}
    usual = Counter(map(len, found.values())).most_common(1)[0][0]
    rows = {
        name: [float(number.replace("p", ".")) for _, number in numbers]
        for name, numbers in found.items()
        if len(numbers) == usual
    }
    varying = [i for i in range(usual) if len({row[i] for row in rows.values()}) > 1]
    labels = [found[next(iter(rows))][i][0] for i in varying]
    if not all(labels) or len(set(labels)) < len(labels):
        labels = [f"x{n + 1}" for n in range(len(varying))]
    regular = {
        name: {label: rows[name][i] for label, i in zip(labels, varying, strict=True)}
        for name in sorted(rows, key=rows.__getitem__)
    }
    return regular | {name: {} for name in found if name not in rows}
