"""Matching the bins of ROOT histograms by their labels."""

from typing import Any

from sheltie.lists import quoted

# The label of each bin of an axis, with "" for a bin that has none. Empty if no bin has one.
type Labels = tuple[str, ...]


def labels_of(axis: Any) -> Labels:
    """The labels of a TAxis. ROOT lists them as they were set, each with its bin's number."""
    labels = [""] * axis.member("fNbins")
    for position, label in enumerate(axis.member("fLabels") or (), start=1):
        if (number := label.member("@fUniqueID") or position) <= len(labels):
            labels[number - 1] = str(label)
    return tuple(labels) if any(labels) else ()


def is_same_order(first: Labels, second: Labels) -> bool:
    """Whether the two have the same label in every bin where both have one."""
    if not first or not second:
        return True
    return len(first) == len(second) and all(
        one == other for one, other in zip(first, second, strict=True) if one and other
    )


def positions(labels: Labels, wanted: Labels) -> list[int]:
    """For each `wanted` label its bin among `labels`, or −1 if it has none or is repeated."""
    bins = {label: b for b, label in enumerate(labels) if label}
    found = [bins.get(label, -1) for label in wanted]
    taken = [b for b in found if b >= 0]
    return found if len(set(taken)) == len(taken) else [-1] * len(wanted)


def describe(labels: Labels) -> str:
    return f"the labels {quoted(filter(None, labels), 8)}"
