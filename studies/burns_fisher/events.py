"""Section 4.6: the number of events, as entries in the templates and as the yield."""

import numpy as np
from case import COLLIE, EVENTS, FITTED, SMEARED, TODAY, sampled_template

import sheltie

ENTRIES = [10**4, 3 * 10**4, 10**5, 3 * 10**5, 10**6, 3 * 10**6, 10**7]


def filled_with(setup, entries):
    templates = {sample: sampled_template(sample, entries) for sample in EVENTS}
    return setup.model([setup.rate("rate", 5)], templates=templates, entries=entries)


def scaled_to(setup, events):
    model = setup.model([setup.rate("rate", 5)])
    return sheltie.scale_luminosity(model, events / EVENTS["background"])


def draw_prediction(axes):
    """Smearing multiplies the variance of every bin by 1 + events / entries."""
    entries = np.geomspace(*axes.dataLim.intervalx)
    ratio = (1 + EVENTS["background"] / entries) ** -0.5
    axes.plot(entries, ratio, color="black", linewidth=0.8, label="1 / √(1 + 135,000 / entries)")
    axes.legend(loc="lower right")


def run(bench):
    setups = (COLLIE, SMEARED, TODAY, FITTED)
    options = {"setups": setups, "annotate": draw_prediction}
    label = "entries in each template"
    bench.study("entries", filled_with, {label: ENTRIES}, n_bins=30, **options)
    # With the paper's 1500 bins, 100,000 entries already leave bins without background.
    bench.study("entries-fine", filled_with, {label: ENTRIES[3:]}, **options)
    bench.study("yield", scaled_to, {"background events": [3, 10, 30, 100, 1000, 10_000, 135_000]})
