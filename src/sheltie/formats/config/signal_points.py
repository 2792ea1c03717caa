"""The signal points of a config."""

import itertools
import math

from sheltie.formats.config.description import Point, Process, Region
from sheltie.formats.config.document import Fields, Node
from sheltie.formats.config.templates import PLACEHOLDER
from sheltie.formats.files import naming
from sheltie.formats.signals import choose_signal, numeric_coordinates
from sheltie.model.point import MAX_POINTS

RESERVED = ("region", "sample", "signal", "systematic", "variation")


def read_points(signal: Fields) -> tuple[dict[str, Point], str | None]:
    """The points by name, and the name of the default one."""
    points: dict[str, Point] = {}
    for entry in signal["points"].items() if "points" in signal else ():
        for row in _rows(entry, MAX_POINTS - len(points)):
            point = _point(row)
            if points.setdefault(point.name, point) is not point:
                raise entry.error(f"there are two signal points called {point.name!r}")
    points = points or {"signal": Point("signal")}
    if (default := signal.get("default")) is None:
        return points, None
    wanted = ",".join(item.text() for item in default.items())
    with naming(default.place):
        return points, choose_signal({p.name: p.coordinates for p in points.values()}, wanted)


def check_points_differ(
    node: Node, points: dict[str, Point], signals: list[Process], regions: list[Region]
) -> None:
    """Raise InputError if two points give the same signal, as when a pattern lacks a label."""
    patterns = [text for s in signals for text in (s.path, s.file, s.nominal)]
    words = sorted(set(PLACEHOLDER.findall(" ".join(patterns + [r.path for r in regions]))))
    owners: dict[object, Point] = {}
    for point in points.values():
        values = point.values | {"signal": point.name}
        owner = owners.setdefault((point.scale, *map(values.get, words)), point)
        if owner is not point:
            unused = " or ".join(f"{{{label}}}" for label in values if label not in words)
            raise node.error(
                f"the points {owner.name!r} and {point.name!r} lead to the same histograms; "
                f"use {unused} in the signal's 'path' or 'file'"
            )


def _rows(entry: Node, room: int) -> list[Fields]:
    """Every combination of the values in `entry`. A bare word is the name of a point."""
    columns = entry.value if isinstance(entry.value, dict) and entry.value else {"name": entry}
    for label, node in columns.items():
        if label in RESERVED or not label.isidentifier():
            raise node.error(f"{label!r} cannot label a signal point; use a word such as 'mass'")
    values = [node.items() for node in columns.values()]
    if math.prod(map(len, values)) > room:
        raise entry.error(f"there are more than {MAX_POINTS:,} signal points")
    return [dict(zip(columns, row, strict=True)) for row in itertools.product(*values)]


def _point(row: Fields) -> Point:
    values = {label: node.text() for label, node in row.items() if label not in ("name", "scale")}
    name = row["name"].text() if "name" in row else "_".join(["signal", *values.values()])
    scale = row["scale"].positive() if "scale" in row else 1.0
    return Point(name, values, numeric_coordinates(values.items()), scale)
