"""autoMCStats: which parameter stands for the template statistics of each bin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sheltie.model import Array, Modifier, Sample, ShapeSys, StatShift


@dataclass(frozen=True, slots=True)
class Template:
    """A sample with its `errors`. Its `weight` in choosing a bin's treatment is its initial
    rate factor, or 0 for a signal that has no say.
    """

    sample: Sample
    errors: Array
    weight: float

    @property
    def yields(self) -> Array:
        return np.maximum(self.sample.yields, 0)  # Combine floors them before it counts events


def with_statistics(templates: Sequence[Template], channel: str, threshold: float) -> list[Sample]:
    """The samples with their modifiers for template statistics.

    A bin with more than `threshold` effective events gets one Gaussian shift for all samples. In
    the others each sample gets its own parameter: a Poisson factor if it has at most `threshold`
    effective events itself, and at least one, or else a Gaussian shift.
    """
    total = np.sum([t.weight * t.yields for t in templates], axis=0)
    error = np.sqrt(np.sum([(t.weight * t.errors) ** 2 for t in templates], axis=0))
    is_whole = (error > 0) & (_effective_events(total, error) > threshold)
    is_split = (error > 0) & ~is_whole

    samples = []
    for template in templates:
        sample, yields, errors = template.sample, template.yields, template.errors
        events = _effective_events(yields, errors)
        is_poisson = is_split & (errors > 0) & (yields >= 0.999 * errors) & (events <= threshold)
        shared, own = f"prop_bin{channel}", f"prop_bin{channel}_{sample.name}"
        candidates = (
            StatShift(shared, errors * is_whole),
            StatShift(own, errors * (is_split & ~is_poisson)),
            ShapeSys(f"{own}_poisson", is_poisson * yields / np.sqrt(np.maximum(events, 1))),
        )
        added: list[Modifier] = [modifier for modifier in candidates if modifier.errors.any()]
        samples.append(replace(sample, modifiers=[*sample.modifiers, *added]))
    return samples


def _effective_events(yields: Array, errors: Array) -> Array:
    """(yields / errors)², rounded, and 0 where there is no error."""
    ratios = np.divide(yields, errors, out=np.zeros(len(yields)), where=errors > 0)
    return np.floor(ratios**2 + 0.5)
