"""A fingerprint of a model, for results and saved runs."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from sheltie.model.channels import Channel
from sheltie.model.parameters import Parameter


def digest(channels: Sequence[Channel], parameters: Sequence[Parameter], extra: object) -> str:
    """A SHA-256 of all names and numbers. Equal numbers of different types give the same one."""
    words: list[Any] = [extra]
    numbers: list[float] = []
    arrays = []

    def add(record: Any) -> None:
        words.append(type(record).__name__)
        for key in getattr(record, "__dataclass_fields__", ()):
            if key == "binning":
                continue
            value = getattr(record, key)
            if isinstance(value, str):
                words.append(value)
            elif isinstance(value, np.ndarray):
                arrays.append(value)
            else:
                numbers.append(value)

    for p in parameters:
        words.append(p.name)
        numbers += [p.init, *p.bounds, p.fixed, p.floated, p.smeared]
        add(p.constraint)
    for channel in channels:
        words += [channel.name, channel.dropped]
        arrays.append(channel.data)
        for sample in channel.samples:
            words += [sample.name, sample.floor]
            arrays.append(sample.yields)
            for modifier in sample.modifiers:
                add(modifier)
    content = np.concatenate([*arrays, numbers]).astype("<f8").tobytes()
    return hashlib.sha256(repr(words).encode() + content).hexdigest()
