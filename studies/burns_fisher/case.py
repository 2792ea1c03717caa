"""The paper's test case, and the settings under which it is studied."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy from matplotlib.figure import Figure

import sheltie
from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample, StatError

CONFIG = Path(__file__).parents[2] / "histograms" / "burns_fisher.yaml"
EDGES = np.linspace(0, 1, 1501)
EVENTS = {"signal": 214, "background": 135_000}
SLOPES = {"signal": 0.215, "background": 0.203}
ENTRIES = 1_000_000


class Setup(NamedTuple):
    """How limits are set, and the interpolation codes of rates and shapes that go with it."""

    label: str
    statistic: str
    ensemble: str
    template_statistics: str
    rate_code: str = "collie"
    shape_code: str = "collie"

    def rate(self, name, up, down=None):
        """A flat systematic of +`up` and −`down` per cent."""
        down = up if down is None else down
        return NormSys(name, 1 + up / 100, 1 - down / 100, interpolation=self.rate_code)

    def slope(self, sample, percent):
        """A systematic that changes the slope of `sample` by ±`percent`, and not its integral."""
        nominal, sides = stored_template(sample), []
        for factor in (1 + percent / 100, 1 - percent / 100):
            varied = nominal * fractions(sample, factor * SLOPES[sample]) / fractions(sample)
            sides.append(varied * nominal.sum() / varied.sum())
        return HistoSys(f"{sample}_slope", *sides, interpolation=self.shape_code)

    def model(self, on_background=(), on_signal=(), *, templates=None, entries=ENTRIES):
        """The test case with these systematics. `templates` replace the stored ones, by name."""
        yields = {name: stored_template(name) for name in EVENTS} | (templates or {})
        errors = np.sqrt(yields["background"] * EVENTS["background"] / entries)
        samples = [
            Sample("signal", yields["signal"], [NormFactor("μ"), *on_signal]),
            Sample("background", yields["background"], [StatError("mc", errors), *on_background]),
        ]
        model = Model([Channel("SR", samples, yields["background"], edges=EDGES)], poi="μ")
        return model.with_template_statistics(self.template_statistics)


COLLIE = Setup("Collie's settings", "tevatron", "hybrid", "ignored")
SMEARED = Setup("Collie's, templates smeared", "tevatron", "hybrid", "smeared")
FITTED = Setup("Collie's, templates fitted", "tevatron", "hybrid", "fitted")
TODAY = Setup("today's settings", "qtilde", "frequentist", "ignored", "code4", "code4p")


@cache
def stored_template(sample):
    return {s.name: s.yields for s in sheltie.load(CONFIG).channels[0].samples}[sample]


def fractions(sample, slope=None):
    """The share of a sample's events in each bin. The rest lies beyond the axis."""
    falling = -np.diff(np.exp(-EDGES / (slope or SLOPES[sample])))
    return falling[::-1] if sample == "signal" else falling


def sampled_template(sample, entries=ENTRIES, slope=None):
    """A template that is filled anew, from a fixed seed."""
    shares = fractions(sample, slope)
    rng = np.random.default_rng([list(EVENTS).index(sample), entries])
    return rng.multinomial(entries, [*shares, 1 - shares.sum()])[:-1] * EVENTS[sample] / entries


def draw_templates():
    signal, background = stored_template("signal"), stored_template("background")
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.stairs(background, EDGES, fill=True, color="0.7", label="background = data")
    left.stairs(500 * signal, EDGES, baseline=None, linewidth=0.7, label="signal × 500")
    left.set(xlabel="x", ylabel="events per bin", xlim=(0, 1))
    left.legend(loc="upper center")
    right.stairs(signal / background, EDGES, baseline=None, linewidth=0.7)
    right.set(xlabel="x", ylabel="signal / background", xlim=(0, 1), yscale="log")
    return figure


def run(bench):
    """Draw the templates, as the paper's Fig. 1 does, and print the asymptotic limits."""
    bench.figure("case", draw_templates)
    exact = {sample: EVENTS[sample] * fractions(sample) for sample in EVENTS}
    for kind, templates in (("exact", exact), ("stored", None)):
        for setup in (COLLIE, TODAY):
            method = sheltie.Asymptotic(statistic=setup.statistic, ensemble=setup.ensemble)
            models = (setup.model([setup.rate("rate", r)], templates=templates) for r in (0, 5))
            without, with_rate = (sheltie.limit(model, method).observed for model in models)
            print(f"{kind} templates, {setup.label}: {without:.4f}; with 5%: {with_rate:.4f}")
