"""What a model's floors become in pyhf, whose ``clip_sample_data`` floors all samples or none."""

from collections.abc import Iterator

import numpy as np

from sheltie.lists import quoted
from sheltie.model import HistoSys, Model, Sample


def is_expressible(sample: Sample) -> bool:
    """Whether a workspace that is read back can have the floor of `sample`."""
    if sample.floor == "renormalise" and _is_morphed(sample):
        return False
    return sample.floor in ("morph", "none") or bool(sample.yields.min() >= 0)


def floor_advice(model: Model) -> Iterator[str]:
    """What to set in pyhf for the same likelihood, if a morph has a floor."""
    has_floor, may_be_negative = False, []
    for channel in model.channels:
        for sample in channel.samples:
            if (yields := np.delete(sample.yields, channel.dropped)).size:
                has_floor |= _is_morphed(sample) and sample.floor != "none"
                if yields.min() < 0 or (_is_morphed(sample) and sample.floor == "none"):
                    may_be_negative.append(sample.name)
    if not has_floor:
        return
    fact = "A workspace does not record that a morph cannot take a sample below zero."
    if may_be_negative:
        yield (
            f"{fact} pyhf's clip_sample_data=0 would also cut {quoted(may_be_negative)}, which "
            "may be negative here. Without it, pyhf agrees while no fit reaches a floor."
        )
    else:
        yield f"{fact} For the same likelihood in pyhf, use workspace.model(clip_sample_data=0)."


def _is_morphed(sample: Sample) -> bool:
    return any(isinstance(modifier, HistoSys) for modifier in sample.modifiers)
