"""From varied templates to modifiers."""

from collections.abc import Mapping
from typing import Any

from sheltie.model import Array, HistoSys, Modifier, NormSys


def whole_morph(name: str, nominal: Array, sides: Mapping[str, Array], code: Any) -> HistoSys:
    """A morph to the templates as they are. A missing side is 2 × nominal − the other."""
    up, down = _both(nominal, sides)
    return HistoSys(name, up, down, interpolation=code)


def rate_and_shape(
    name: str, nominal: Array, sides: Mapping[str, Array], codes: Mapping[str, Any]
) -> list[Modifier] | None:
    """The change of the integral as a rate factor, and a morph between rescaled templates.

    A missing side mirrors the other in both parts, as in cabinetry. The result is None if an
    integral or a factor is not positive, since such a rate cannot be interpolated.
    """
    total = float(nominal.sum())
    if total <= 0:
        return None
    ratios = {side: float(template.sum()) / total for side, template in sides.items()}
    up, down = _both(1.0, ratios)
    if min(up, down) <= 0:
        return None
    rate = NormSys(name, up, down, interpolation=codes["normsys"])
    if len(nominal) == 1:
        return [rate]
    shapes = {side: template / ratios[side] for side, template in sides.items()}
    return [rate, whole_morph(name, nominal, shapes, codes["histosys"])]


def _both(nominal: Any, sides: Mapping[str, Any]) -> tuple[Any, Any]:
    mirrored = 2 * nominal - next(iter(sides.values()))
    return sides.get("up", mirrored), sides.get("down", mirrored)
