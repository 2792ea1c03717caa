"""A channel before any fit: factors at their initial values, μ = 1 and systematics at zero.

This is no likelihood: it applies no morph and no floor, so negative yields stay to be flagged. It
serves readers and summaries, which must not wait for the engine. A test holds the two together.
"""

from dataclasses import dataclass

import numpy as np

from sheltie.model.arrays import Array
from sheltie.model.channels import Channel, Sample
from sheltie.model.model import Model
from sheltie.model.modifiers import Lumi, NormFactor, ShapeFactor


@dataclass(frozen=True, slots=True, eq=False)
class Nominal:
    """A sample with the product of its factors in each bin, `scale`."""

    sample: Sample
    is_signal: bool
    scale: Array

    @property
    def yields(self) -> Array:
        return self.scale * self.sample.yields


def nominal_yields(model: Model, channel: Channel) -> list[Nominal]:
    """One entry for each sample of `channel`."""
    entries = []
    for sample in channel.samples:
        scale = np.ones(channel.n_bins)
        for modifier in sample.modifiers:
            first = model.first_index[modifier.name, channel.name]
            if isinstance(modifier, ShapeFactor):
                scale *= [p.init for p in model.parameters[first : first + channel.n_bins]]
            elif isinstance(modifier, NormFactor | Lumi) and modifier.name != model.poi:
                scale *= model.parameters[first].init ** getattr(modifier, "power", 1)
        is_signal = any(modifier.name == model.poi for modifier in sample.modifiers)
        entries.append(Nominal(sample, is_signal, scale))
    return entries
