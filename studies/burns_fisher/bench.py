"""What the studies share: one sweep for each setup, with its table and figure."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from case import COLLIE, SMEARED, TODAY
from PIL import Image

import sheltie

SEED = 2011
QUICK_BINS = 12


@dataclass(frozen=True)
class Bench:
    """Where the `saved` runs, `tables` and `figures` go. A `quick` run is only a check."""

    saved: Path
    tables: Path
    figures: Path
    quick: bool
    workers: int | None

    def study(
        self,
        name,
        family,
        variables,
        *,
        setups=(COLLIE, SMEARED, TODAY),
        limit="median",
        n_bins=1500,
        max_toys=200_000,
        annotate=None,
    ):
        """Sweep ``family(setup, *values)`` for each setup. `annotate` gets the ratio panel."""
        precision = 0.01 * len(variables)
        if self.quick:
            variables = {label: values[:2] for label, values in variables.items()}
            precision, n_bins, max_toys = 0.05, QUICK_BINS, 4000
        sweeps = {}
        for setup in setups:
            key = f"{name}-{setup.statistic}-{setup.template_statistics}"
            sweep = sweeps[setup.label] = sheltie.sweep(
                lambda *values, setup=setup: sheltie.rebin(family(setup, *values), n_bins),
                variables,
                sheltie.Toys(
                    statistic=setup.statistic,
                    ensemble=setup.ensemble,
                    precision=precision,
                    max_toys=max_toys,
                    seed=zlib.crc32(key.encode(), SEED),
                ),
                workers=self.workers,
                output=self.saved / key,
            )
            if sweep.failed:
                raise sheltie.ComputationError(
                    f"{key}: {sweep.failed[0].name}: {sweep.failed[0].error}"
                )
            sweep.write_table(self.tables / f"{key}.csv")
            print(f"{name}, {setup.label}: {summary(sweep, limit)}", flush=True)

        def draw():
            figure = sheltie.plot_sweeps(sweeps, which=limit)
            if annotate:
                annotate(figure.axes[1])
            return figure

        self.figure(name, draw)

    def figure(self, name, draw):
        path = self.figures / f"burns-fisher-{name}.png"
        sheltie.render(draw, path)
        Image.open(path).convert("RGB").quantize().save(path)  # a third of the size


def summary(sweep, limit):
    """The ratios of a sweep in one line."""
    if limit == "observed":
        pairs = [(p.ratio.observed, p.ratio.observed_error) for p in sweep.points]
    else:
        pairs = [(p.ratio.expected[2], p.ratio.expected_error[2]) for p in sweep.points]
    ratios, errors = np.transpose(pairs)
    return (
        f"{limit} ratio from {ratios.min():.3f} to {ratios.max():.3f}, "
        f"mean {ratios.mean():.3f} ± {np.linalg.norm(errors) / len(errors):.3f}; "
        f"largest error {np.max(errors / ratios):.2%}; "
        f"{sum(p.toys.n_failed for p in sweep.points)} of "
        f"{sum(p.toys.n_toys for p in sweep.points):,} toys failed"
    )
