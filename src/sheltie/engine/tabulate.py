"""Turning a Model into `Tables`. Terms that have no effect are left out."""

import math
from typing import Any

import numpy as np

from sheltie.engine import tables as layout
from sheltie.engine.tables import KINK_WIDTH, Tables
from sheltie.model import (
    Array,
    Channel,
    Gaussian,
    HistoSys,
    Lumi,
    Model,
    NormFactor,
    NormSys,
    Poisson,
    Sample,
    StatShift,
)

ROUNDING_WIDTH = {"code0": KINK_WIDTH, "code1": KINK_WIDTH, "combine": 0.5, "collie": 0.0}
SPARE_ROWS = 8
FLOORS = {
    "none": layout.NO_FLOOR,
    "zero": layout.FLOOR,
    "renormalise": layout.FLOOR_AND_RENORMALISE,
}


def tabulate(model: Model, keep_fixed: bool = False) -> Tables:
    """Build the tables. Unless `keep_fixed`, drop terms fixed at a value where they do nothing."""
    terms = _Terms(model, keep_fixed)
    for channel in model.channels:
        for sample in channel.samples:
            terms.add_sample(channel, sample)
    return terms.finish()


def code4_coefficients(log_up: Array, log_down: Array) -> Array:
    """a₁ … a₆ such that 1 + Σ aₖ θᵏ meets up^θ and down^−θ at ±1, with two derivatives."""
    k = np.arange(1, 7)
    conditions, targets = [], []
    for end, log_factor in ((1.0, log_up), (-1.0, log_down)):
        conditions += [end**k, k * end ** (k - 1), k * (k - 1) * end**k]
        factor = np.exp(log_factor)
        targets += [np.expm1(log_factor), end * log_factor * factor, log_factor**2 * factor]
    return np.einsum("kc,cr->rk", np.linalg.inv(conditions), targets, order="C")


class _Terms:
    """The rows of the tables while they are collected, with the model's parameter indices."""

    def __init__(self, model: Model, keep_fixed: bool) -> None:
        self.model = model
        self.is_fitted = [p.is_fitted or p.name == model.poi for p in model.parameters]
        # The value at which each parameter stays, or None if it can move.
        self.frozen_at = [
            None if keep_fixed or is_fitted else p.init
            for p, is_fitted in zip(model.parameters, self.is_fitted, strict=True)
        ]
        self.n_cells = self.n_shifts = 0
        self.samples: list[tuple[Any, ...]] = []
        self.nominal: list[Array] = [np.zeros(0)]
        self.cell_scale: list[Array] = [np.zeros(0)]
        self.curves: dict[tuple[int, bool, float], int] = {}
        self.rates: list[tuple[int, int, float, float]] = []
        self.morphs: list[tuple[int, ...]] = []
        self.shifts: list[Array] = [np.zeros((0, 2))]
        self.factors: list[tuple[int, int]] = []
        # For each (parameter, bin): its number, and the errors if it is additive.
        self.links: dict[tuple[int, int], tuple[int, list[tuple[int, int, float]]]] = {}

    def add_sample(self, channel: Channel, sample: Sample) -> None:
        first_bin, n_bins = self.model.slices[channel.name].start, channel.n_bins
        powers, exponentials, polynomials, morphs, factors = [], [], [], [], []
        floor = FLOORS[sample.floor]
        for modifier in sample.modifiers:
            p = self.model.first_index[modifier.name, channel.name]
            if isinstance(modifier, NormFactor | Lumi):
                if self.frozen_at[p] != 1:
                    powers.append((p, 0, getattr(modifier, "power", 1), 0.0))
            elif isinstance(modifier, NormSys | HistoSys):
                width = ROUNDING_WIDTH.get(modifier.interpolation, getattr(modifier, "width", 1.0))
                if modifier.interpolation == "collie":
                    floor = max(floor, layout.FLOOR)
                if self.frozen_at[p] == 0:
                    continue
                if isinstance(modifier, HistoSys):
                    morphs.append((p, width, modifier.up, modifier.down))
                elif modifier.up == modifier.down == 1:
                    continue
                elif modifier.interpolation == "collie":
                    up, down = modifier.up * sample.yields, modifier.down * sample.yields
                    morphs.append((p, width, up, down))
                elif modifier.interpolation == "code4":
                    polynomials.append((p, 0, *_odd_and_even_logs(modifier)))
                else:
                    odd, even = _odd_and_even_logs(modifier)
                    exponentials.append((p, self._curve(p, width, abs(even) > 1e-12), odd, even))
            elif isinstance(modifier, StatShift):
                for b in np.flatnonzero(modifier.errors).tolist():
                    if self.frozen_at[p + b] != 0:
                        error = (len(self.samples), self.n_cells + b, modifier.errors[b] ** 2)
                        self._link(p + b, first_bin + b)[1].append(error)
            elif any(value != 1 for value in self.frozen_at[p : p + n_bins]):
                factors.append(p)

        first_morph, first_factor = len(self.morphs), len(self.factors)
        self.cell_scale.append(np.maximum(np.abs(sample.yields), self._add_morphs(sample, morphs)))
        self.factors += [
            (p + b, self._link(p + b, first_bin + b)[0]) for b in range(n_bins) for p in factors
        ]
        own_morphs = self.morphs[first_morph:]
        if floor == layout.FLOOR_AND_RENORMALISE and not (own_morphs and sample.yields.sum() > 0):
            floor = layout.FLOOR
        renormalised = own_morphs if floor == layout.FLOOR_AND_RENORMALISE else []
        boundaries = [len(self.rates)]
        for rows in (powers, exponentials, polynomials, [(m[0], 0, 0, 0) for m in renormalised]):
            self.rates += rows
            boundaries.append(len(self.rates))
        cells = (first_bin, self.n_cells, n_bins, floor)
        terms = (first_morph, len(self.morphs), first_factor, len(factors), *boundaries)
        self.samples.append((*cells, *terms, sample.yields.sum()))
        self.nominal.append(sample.yields)
        self.n_cells += n_bins

    def _add_morphs(self, sample: Sample, morphs: list[tuple[int, float, Array, Array]]) -> Any:
        """Add each morph's run of shifted cells, and return the largest shift of each cell."""
        if not morphs:
            return 0.0
        up = np.array([morph[2] for morph in morphs]) - sample.yields
        down = sample.yields - np.array([morph[3] for morph in morphs])
        shifts = np.stack([(up + down) / 2, (up - down) / 2], axis=-1)
        size = np.maximum(np.abs(up), np.abs(down))
        moves = size > 0
        starts = moves.argmax(axis=1).tolist()
        stops = (moves.shape[1] - moves[:, ::-1].argmax(axis=1)).tolist()
        is_uneven = (np.abs(up - down) > 1e-12 * size).any(axis=1).tolist()
        for m in np.flatnonzero(moves.any(axis=1)).tolist():
            (p, width, *_), n_cells = morphs[m], stops[m] - starts[m]
            curve = self._curve(p, width, is_uneven[m])
            self.morphs.append((p, curve, self.n_cells + starts[m], n_cells, self.n_shifts))
            self.shifts.append(shifts[m, starts[m] : stops[m]])
            self.n_shifts += n_cells
        return size.max(axis=0)

    def _curve(self, p: int, width: float, is_uneven: bool) -> int:
        # Where the even part vanishes any curve will do, and a smooth one is easier to fit.
        width = width if is_uneven else 1.0
        return self.curves.setdefault((p, width == 0, width), len(self.curves))

    def _link(self, p: int, b: int) -> tuple[int, list[tuple[int, int, float]]]:
        return self.links.setdefault((p, b), (len(self.links), []))

    def finish(self) -> Tables:
        """Renumber the parameters and links, and pack the rows into arrays."""
        parameters = self.model.parameters
        rates, morphs = np.array(self.rates, layout.RATE), np.array(self.morphs, layout.MORPH)
        curves = np.array(list(self.curves), layout.CURVE)
        factors = np.array(self.factors, layout.FACTOR)
        rows = []
        errors: list[tuple[int, int, float]] = []
        for (p, b), (_, terms) in self.links.items():
            rows.append((p, b, len(errors), len(errors) + len(terms)))
            errors += terms
        links = np.array(rows, layout.LINK)
        constraints = np.array(
            [
                (index, True, p.constraint.tau)
                if isinstance(p.constraint, Poisson)
                else (index, False, p.constraint.sigma**-2)
                for index, p in enumerate(parameters)
                if p.has_penalty and isinstance(p.constraint, Gaussian | Poisson)
            ],
            layout.CONSTRAINT,
        )

        is_fitted = np.array(self.is_fitted, bool)
        is_local = np.bincount(links["parameter"], minlength=len(parameters)) == 1
        order = np.argsort(np.where(is_fitted, is_local, 2), kind="stable")
        n_shared = int((is_fitted & ~is_local).sum())
        link_order = np.lexsort((links["parameter"], ~(is_fitted & is_local)[links["parameter"]]))
        links, factors["link"] = links[link_order], np.argsort(link_order)[factors["link"]]
        kinked = set(curves["parameter"][curves["width"] == KINK_WIDTH].tolist())
        for table in (rates, morphs, curves, factors, links, constraints):
            table["parameter"] = np.argsort(order)[table["parameter"]]

        samples = np.array(self.samples, layout.SAMPLE)
        exposure = np.ones(self.model.n_bins)
        for channel in self.model.channels:
            exposure[self.model.slices[channel.name]][list(channel.dropped)] = 0
        return Tables(
            n_shared=n_shared,
            n_fitted=int(is_fitted.sum()),
            n_spare=SPARE_ROWS if samples["floor"].any() else 0,
            parameters=np.array(
                [(p, p in kinked, *parameters[p].bounds) for p in order.tolist()], layout.PARAMETER
            ),
            constraints=constraints,
            exposure=exposure,
            samples=samples,
            nominal=np.concatenate(self.nominal),
            cell_scale=np.concatenate(self.cell_scale),
            curves=curves,
            rates=rates,
            polynomials=code4_coefficients(
                rates["even"] + rates["odd"], rates["even"] - rates["odd"]
            ),
            morphs=morphs,
            shifts=np.concatenate(self.shifts).view(layout.SHIFT).ravel(),
            links=links,
            factors=factors,
            errors=np.array(errors, layout.ERROR),
        )


def _odd_and_even_logs(modifier: NormSys) -> tuple[float, float]:
    log_up, log_down = math.log(modifier.up), math.log(modifier.down)
    return (log_up - log_down) / 2, (log_up + log_down) / 2
