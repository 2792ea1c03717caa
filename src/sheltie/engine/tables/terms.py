"""A sample's modifiers, sorted into the few kinds of term that the kernels know."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sheltie.engine.tables.layout import FLOOR, FLOOR_AND_RENORMALISE, KINK_WIDTH, NO_FLOOR
from sheltie.model import (
    Array,
    Channel,
    HistoSys,
    Lumi,
    Model,
    NormFactor,
    NormSys,
    Sample,
    StatShift,
)

# The width of each interpolation's even function. Zero stands for Collie's.
ROUNDING_WIDTH = frozendict(code0=KINK_WIDTH, code1=KINK_WIDTH, combine=0.5, collie=0.0)
FLOORS = frozendict(none=NO_FLOOR, morph=FLOOR, zero=FLOOR, renormalise=FLOOR_AND_RENORMALISE)


class Rate(NamedTuple):
    """A factor on a whole sample, with ln(up) = even + odd and ln(down) = even − odd."""

    parameter: int
    width: float
    odd: float
    even: float


class Morph(NamedTuple):
    """An additive shift between two templates."""

    parameter: int
    width: float
    up: Array
    down: Array


class Terms:
    """The terms of one sample that have an effect, with the model's parameter indices.

    `frozen_at` has the value at which each parameter stays, or None if it can move.
    """

    def __init__(
        self, model: Model, channel: Channel, sample: Sample, frozen_at: Sequence[float | None]
    ) -> None:
        self.nominal, self.floor = sample.yields, FLOORS[sample.floor]
        self.spares_negative_bins = sample.floor == "morph"
        self.powers: list[tuple[int, float]] = []
        self.exponentials: list[Rate] = []
        self.polynomials: list[Rate] = []
        self.morphs: list[Morph] = []
        self.factors: list[int] = []  # the first of a run of per-bin parameters
        self.errors: list[tuple[int, Array]] = []  # the same, with the errors that they shift by

        for modifier in sample.modifiers:
            p = model.first_index[modifier.name, channel.name]
            if isinstance(modifier, NormFactor | Lumi):
                if frozen_at[p] != 1:
                    self.powers.append((p, getattr(modifier, "power", 1)))
            elif isinstance(modifier, NormSys | HistoSys):
                if modifier.interpolation == "collie":
                    self.floor, self.spares_negative_bins = max(self.floor, FLOOR), False
                if frozen_at[p] != 0:
                    self._add_systematic(p, modifier)
            elif isinstance(modifier, StatShift):
                moves = [value != 0 for value in frozen_at[p : p + channel.n_bins]]
                self.errors.append((p, modifier.errors * moves))
            elif any(value != 1 for value in frozen_at[p : p + channel.n_bins]):
                self.factors.append(p)
        if self.floor == FLOOR_AND_RENORMALISE:
            self._keep_area()
        if not self.morphs and (self.spares_negative_bins or self.nominal.min() >= 0):
            self.floor = NO_FLOOR

    @property
    def floor_levels(self) -> Array:
        """For each bin, zero, or −∞ if it is exempt from the floor."""
        return np.where(self.spares_negative_bins & (self.nominal < 0), -np.inf, 0.0)

    def _add_systematic(self, p: int, modifier: NormSys | HistoSys) -> None:
        width = ROUNDING_WIDTH.get(modifier.interpolation, getattr(modifier, "width", 1.0))
        if isinstance(modifier, HistoSys):
            self.morphs.append(Morph(p, width, modifier.up, modifier.down))
        elif modifier.up == modifier.down == 1:
            return
        elif modifier.interpolation == "collie":
            templates = modifier.up * self.nominal, modifier.down * self.nominal
            self.morphs.append(Morph(p, width, *templates))
        else:
            log_up, log_down = math.log(modifier.up), math.log(modifier.down)
            rates = self.polynomials if modifier.interpolation == "code4" else self.exponentials
            rates.append(Rate(p, width, (log_up - log_down) / 2, (log_up + log_down) / 2))

    def _keep_area(self) -> None:
        """Scale templates to the nominal integral, so that no morph can take it all away."""
        area = self.nominal.sum()

        def scaled(template: Array) -> Array:
            return template * (area / template.sum()) if template.sum() > 0 else template

        moves = (np.any((m.up != self.nominal) | (m.down != self.nominal)) for m in self.morphs)
        if area > 0 and any(moves):
            self.morphs = [m._replace(up=scaled(m.up), down=scaled(m.down)) for m in self.morphs]
        else:
            self.floor = FLOOR
