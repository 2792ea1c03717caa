"""Laying out a Model's terms as `Tables`."""

import itertools
import math
from typing import Any

import numpy as np

from sheltie.engine.tables import layout
from sheltie.engine.tables.layout import (
    FLOOR_AND_RENORMALISE,
    KINK_WIDTH,
    NO_FLOOR,
    STRIP_BINS,
    Tables,
)
from sheltie.engine.tables.terms import Terms
from sheltie.engine.tables.tiles import tile_morphs
from sheltie.model import Array, Channel, Gaussian, Model, Poisson

SPARE_ROWS = 8  # more cells than this are seldom on their kinks at once
MAX_STEP = 5.0  # in widths of the constraint: as far as a plausible minimum lies
SHARED, LOCAL, PROFILED, NOT_FITTED = range(4)


def tabulate(model: Model, keep_fixed: bool = False) -> Tables:
    """Build the tables. Unless `keep_fixed`, drop terms fixed at a value where they do nothing."""
    is_fitted = [p.is_fitted or p.name == model.poi for p in model.parameters]
    frozen_at = [
        None if keep_fixed or can_move else p.init
        for p, can_move in zip(model.parameters, is_fitted, strict=True)
    ]
    rows = _Rows()
    for channel in model.channels:
        rows.add_channel(channel, [Terms(model, channel, s, frozen_at) for s in channel.samples])
    return rows.finish(model, np.array(is_fitted, bool))


def code4_coefficients(log_up: Array, log_down: Array) -> Array:
    """a₁ … a₆ such that 1 + Σ aₖ θᵏ meets up^θ and down^−θ at ±1, with two derivatives."""
    k = np.arange(1, 7)
    conditions, targets = [], []
    for end, log_factor in ((1.0, log_up), (-1.0, log_down)):
        conditions += [end**k, k * end ** (k - 1), k * (k - 1) * end**k]
        factor = np.exp(log_factor)
        targets += [np.expm1(log_factor), end * log_factor * factor, log_factor**2 * factor]
    return np.einsum("kc,cr->rk", np.linalg.inv(conditions), targets, order="C")


class _Rows:
    """The rows of the tables while they are collected, with the model's parameter indices."""

    def __init__(self) -> None:
        self.n_bins = self.n_cells = self.n_shifts = 0
        self.dropped: list[int] = []
        self.curves: dict[tuple[int, bool, float], int] = {}
        self.samples: list[tuple[float, ...]] = []
        self.rates: list[tuple[int, int, float, float]] = []
        self.strips = [(0, 0, 0)]  # the first bin, cell and piece of each
        self.pieces: list[tuple[int, ...]] = []
        self.nominal: list[Array] = [np.zeros(0)]
        self.floor_level: list[Array] = [np.zeros(0)]
        self.cell_scale: list[Array] = [np.zeros(0)]
        self.morphs: list[tuple[int, ...]] = []
        self.shifts: list[Array] = [np.zeros((0, 2))]
        self.factors: list[tuple[int, int]] = []
        # For each (parameter, bin): its number, and the errors if it is additive.
        self.links: dict[tuple[int, int], tuple[int, list[tuple[int, int, float]]]] = {}

    def add_channel(self, channel: Channel, samples: list[Terms]) -> None:
        first_sample = len(self.samples)
        self.dropped += [self.n_bins + b for b in channel.dropped]
        # A sample that is renormalised needs all of its bins at once.
        is_whole = any(terms.floor == FLOOR_AND_RENORMALISE for terms in samples)
        n_parts = 1 if is_whole else math.ceil(channel.n_bins / STRIP_BINS)
        edges = [channel.n_bins * k // n_parts for k in range(n_parts + 1)]
        for start, stop in itertools.pairwise(edges):
            filled = self.n_bins - self.strips[-1][0]
            if filled and filled + stop - start > STRIP_BINS:
                self.strips.append((self.n_bins, self.n_cells, len(self.pieces)))
            for sample, terms in enumerate(samples, first_sample):
                morphs = self._add_piece(sample, terms, slice(start, stop))
                if start == 0:
                    self._add_sample(terms, morphs if terms.floor == FLOOR_AND_RENORMALISE else [])
            self.n_bins += stop - start

    def _add_sample(self, terms: Terms, renormalised: list[tuple[int, ...]]) -> None:
        kinds = (
            [(p, 0, power, 0.0) for p, power in terms.powers],
            [
                (p, self._curve(p, width, abs(even) > layout.ROUNDING), odd, even)
                for p, width, odd, even in terms.exponentials
            ],
            [(p, 0, odd, even) for p, _, odd, even in terms.polynomials],
            [(morph[0], 0, 0.0, 0.0) for morph in renormalised],
        )
        boundaries = itertools.accumulate(map(len, kinds), initial=len(self.rates))
        self.samples.append((*boundaries, terms.nominal.sum()))
        self.rates += itertools.chain(*kinds)

    def _add_piece(self, sample: int, terms: Terms, bins: slice) -> list[tuple[int, ...]]:
        """Add a sample's `bins`, numbered within its channel. Returns the rows of its morphs."""
        nominal, first_morph, first_factor = (
            terms.nominal[bins],
            len(self.morphs),
            len(self.factors),
        )
        self.nominal.append(nominal)
        self.floor_level.append(terms.floor_levels[bins])
        self.cell_scale.append(np.maximum(np.abs(nominal), self._add_morphs(terms, bins)))
        self.factors += [
            (p + b, self._link(p + b, self.n_bins + i)[0])
            for i, b in enumerate(range(bins.start, bins.stop))
            for p in terms.factors
        ]
        for p, errors in terms.errors:
            for i in np.flatnonzero(errors[bins]).tolist():
                error = (sample, self.n_cells + i, errors[bins.start + i] ** 2)
                self._link(p + bins.start + i, self.n_bins + i)[1].append(error)
        is_morphed = first_morph < len(self.morphs) or terms.floor != NO_FLOOR
        cells = (sample, self.n_bins, self.n_cells, len(nominal), terms.floor, is_morphed)
        self.pieces.append(
            (*cells, first_morph, len(self.morphs), first_factor, len(terms.factors))
        )
        self.n_cells += len(nominal)
        return self.morphs[first_morph:]

    def _add_morphs(self, terms: Terms, bins: slice) -> Any:
        """Add each morph's run of shifted cells, and return the largest shift of each cell."""
        if not terms.morphs:
            return 0.0
        up = np.array([morph.up[bins] for morph in terms.morphs]) - terms.nominal[bins]
        down = terms.nominal[bins] - np.array([morph.down[bins] for morph in terms.morphs])
        shifts = np.stack([(up + down) / 2, (up - down) / 2], axis=-1)
        size = np.maximum(np.abs(up), np.abs(down))
        moves = size > 0
        starts = moves.argmax(axis=1).tolist()
        stops = (moves.shape[1] - moves[:, ::-1].argmax(axis=1)).tolist()
        is_uneven = (np.abs(up - down) > layout.ROUNDING * size).any(axis=1).tolist()
        for m in np.flatnonzero(moves.any(axis=1)).tolist():
            (p, width, *_), n_cells = terms.morphs[m], stops[m] - starts[m]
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

    def finish(self, model: Model, is_fitted: Array) -> Tables:
        """Pack the rows into arrays, and put parameters, constraints and links in their order."""
        rates, morphs = np.array(self.rates, layout.RATE), np.array(self.morphs, layout.MORPH)
        curves = np.array(list(self.curves), layout.CURVE)
        factors, pieces = np.array(self.factors, layout.FACTOR), np.array(self.pieces, layout.PIECE)
        (links, errors), constraints = self._links_and_errors(), _constraints(model)
        is_multiplied = np.zeros(len(links), bool)  # by another per-bin parameter
        per_cell = np.repeat(pieces["n_factors"], pieces["n_factors"] * pieces["n_bins"])
        is_multiplied[factors["link"][per_cell > 1]] = True
        role = _roles(is_fitted, links, is_multiplied, constraints)
        profiled_bins = links["bin"][is_profiled := role[links["parameter"]] == PROFILED]
        links["n_others"][is_profiled] = np.bincount(profiled_bins)[profiled_bins] - 1

        constraints = constraints[
            np.argsort(role[constraints["parameter"]] == PROFILED, kind="stable")
        ]
        constraint_of = np.zeros(len(role), np.uint32)
        constraint_of[constraints["parameter"]] = range(len(constraints))
        links["constraint"] = constraint_of[links["parameter"]]
        bin_of = np.zeros(len(role), np.uint32)
        bin_of[links["parameter"]] = links["bin"]
        strips, link_order = self._strips(links["bin"], is_profiled)
        links, factors["link"] = links[link_order], np.argsort(link_order)[factors["link"]]

        order = np.argsort(role, kind="stable")
        n_shared, n_searched, n_fitted = np.bincount(role, minlength=3).cumsum()[:3].tolist()
        kinked = set(curves["parameter"][curves["width"] == KINK_WIDTH].tolist())
        parameters = [
            (p in kinked, *model.parameters[p].bounds, _max_step(model, p)) for p in order.tolist()
        ]
        position = np.argsort(order)
        for table in (rates, morphs, curves, factors, links, constraints):
            table["parameter"] = position[table["parameter"]]
        shifts = np.concatenate(self.shifts).view(layout.SHIFT).ravel()
        tiles, tile_terms = tile_morphs(strips, pieces, morphs, shifts)
        exposure = np.ones(self.n_bins)
        exposure[self.dropped] = 0
        return Tables(
            n_shared=n_shared,
            n_searched=n_searched,
            n_fitted=n_fitted,
            n_spare=SPARE_ROWS if pieces["floor"].any() else 0,
            parameters=np.array(parameters, layout.PARAMETER),
            model_index=order.astype(np.uint32),
            columns=np.arange(self.n_bins + len(constraints), dtype=np.uint32),
            local_bins=bin_of[order[n_shared:n_fitted]],
            constraints=constraints,
            exposure=exposure,
            curves=curves,
            samples=np.array(self.samples, layout.SAMPLE),
            rates=rates,
            polynomials=code4_coefficients(
                rates["even"] + rates["odd"], rates["even"] - rates["odd"]
            ),
            strips=strips,
            pieces=pieces,
            nominal=np.concatenate(self.nominal),
            floor_level=np.concatenate(self.floor_level),
            cell_scale=np.concatenate(self.cell_scale),
            morphs=morphs,
            shifts=shifts,
            tiles=tiles,
            tile_terms=tile_terms,
            links=links,
            factors=factors,
            errors=errors,
        )

    def _links_and_errors(self) -> tuple[Array, Array]:
        links = []
        errors: list[tuple[int, int, float]] = []
        for (p, b), (_, terms) in self.links.items():
            links.append((p, b, len(errors), len(errors) + len(terms), 0, 0))
            errors += terms
        return np.array(links, layout.LINK), np.array(errors, layout.ERROR)

    def _strips(self, link_bins: Array, is_profiled: Array) -> tuple[Array, Array]:
        """The strips, and the order of the links: by strip, and in each the profiled ones last."""
        bins, cells, pieces = np.transpose([*self.strips, (self.n_bins, 0, len(self.pieces))])
        section = 2 * (np.searchsorted(bins, link_bins, "right") - 1) + is_profiled
        order = np.argsort(section, kind="stable")
        links = np.searchsorted(section[order], np.arange(2 * len(self.strips) + 1))
        no_tiles = np.zeros((2, len(self.strips)), int)
        columns = (bins[:-1], bins[1:], cells[:-1], pieces[:-1], pieces[1:], *no_tiles)
        rows = zip(*columns, links[:-1:2], links[1::2], links[2::2], strict=True)
        return np.array(list(rows), layout.STRIP), order


def _max_step(model: Model, index: int) -> float:
    """Where the likelihood is flat, a step without a limit would go far beyond all sense."""
    parameter = model.parameters[index]
    width = parameter.constraint.sigma if isinstance(parameter.constraint, Gaussian) else 1.0
    return math.inf if parameter.name == model.poi else MAX_STEP * max(1.0, width)


def _constraints(model: Model) -> Array:
    rows = [
        (index, True, p.constraint.tau)
        if isinstance(p.constraint, Poisson)
        else (index, False, p.constraint.sigma**-2)
        for index, p in enumerate(model.parameters)
        if p.has_penalty and isinstance(p.constraint, Gaussian | Poisson)
    ]
    return np.array(rows, layout.CONSTRAINT)


def _roles(is_fitted: Array, links: Array, is_multiplied: Array, constraints: Array) -> Array:
    """Each parameter's role. A bin's yield must be linear in all its profiled ones together."""
    is_local = np.bincount(links["parameter"], minlength=len(is_fitted)) == 1
    role = np.where(is_fitted, np.where(is_local, LOCAL, SHARED), NOT_FITTED)
    is_eligible = np.isin(links["parameter"], constraints["parameter"])
    is_eligible &= role[links["parameter"]] == LOCAL
    eligible = links[is_eligible]
    role[eligible["parameter"][np.unique(eligible["bin"], return_index=True)[1]]] = PROFILED
    role[eligible["parameter"][~is_multiplied[is_eligible]]] = PROFILED
    return role
