"""The kind of a result from release 0.1.0, which stated it only for scans and sweeps."""

from collections.abc import Mapping
from typing import Any

# The first of these keys that a result has, at its top or among a method's numbers, gives its kind.
KIND_BY_KEY = frozendict(
    ratio="compare",
    goodness_of_fit="fit",
    directions="shifts",
    quadratic_chi2="wilks",
    flags="summarise",
    channels="leave_one_out",
    curve="limit",
    expected_p="significance",
    asimov="sigma",
    expected="test",
)


def kind_of(content: Mapping[str, Any]) -> str:
    """The kind that a result's JSON states, or else the one that its keys show."""
    if "kind" in content:
        return content["kind"]
    keys = {*content, *(content.get("toys") or content.get("asymptotic") or ())}
    for key, kind in KIND_BY_KEY.items():
        if key in keys:
            return kind
    raise KeyError("kind")
