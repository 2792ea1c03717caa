"""Section 4.3: a flat uncertainty on the background with one side at 5%."""

import numpy as np
from case import COLLIE
lazy from matplotlib.figure import Figure

import sheltie

SIDES = range(0, 55, 5)


def down_varied(setup, percent):
    return setup.model([setup.rate("rate", up=5, down=percent)])


def up_varied(setup, percent):
    return setup.model([setup.rate("rate", up=percent, down=5)])


def morph(up, down, pulls):
    """The change of the background in per cent, as the likelihood has it."""
    model = sheltie.rebin(COLLIE.model([COLLIE.rate("rate", up, down)]), 1)
    yields = [sheltie.yields(model, {"rate": pull})["SR"]["background"][0] for pull in pulls]
    return 100 * (np.array(yields) / model.data[0] - 1)


def draw_morph():
    figure = Figure(figsize=(6.4, 4.4), layout="constrained")
    axes, pulls = figure.subplots(), np.linspace(-1.5, 4.5, 121)
    dashes = ["-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5))]
    for (up, down), dash in zip([(5, 5), (5, 25), (5, 35), (5, 50), (0, 5)], dashes, strict=True):
        axes.plot(pulls, morph(up, down, pulls), linestyle=dash, label=f"+{up}% / −{down}%")
    axes.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    axes.set(xlabel="nuisance parameter R", ylabel="change of the background (%)")
    axes.set(xlim=(-1.5, 4.5), ylim=(-20, 20))
    axes.legend(loc="lower right", ncols=2, handlelength=3.5)
    return figure


def mark_turning_point(axes):
    axes.axvline(35, color="0.4", linewidth=0.8, linestyle=":")


def run(bench):
    bench.figure("morph", draw_morph)
    options = {"limit": "observed", "n_bins": 150, "max_toys": 16_000}
    for name, family, label in (
        ("down", down_varied, "downward uncertainty (%), with +5% upward"),
        ("up", up_varied, "upward uncertainty (%), with −5% downward"),
    ):
        bench.study(name, family, {label: SIDES}, annotate=mark_turning_point, **options)
