"""Models of several shapes, generated from a seed or read from the user's files."""

import argparse
from pathlib import Path

import numpy as np

import sheltie
from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample, ShapeSys, StatError


def two_bins() -> Model:
    """The first example of pyhf's manual."""
    signal = Sample("signal", [12, 11], [NormFactor("mu")])
    background = Sample("background", [50, 52], [ShapeSys("uncertainty", [3, 7])])
    return Model([Channel("sr", [signal, background], [51, 48])], poi="mu")


def spectrum(n_bins: int, template_statistics: bool = False, luminosity: float = 1) -> Model:
    """Burns and Fisher's test case, with a 5% background rate."""
    edges = np.linspace(0, 1, n_bins + 1)
    signal = 214 * luminosity * np.diff(np.exp((edges - 1) / 0.215))
    background = -135_000 * luminosity * np.diff(np.exp(-edges / 0.203))
    modifiers: list[NormSys | StatError] = [NormSys("rate", 1.05, 0.95)]
    if template_statistics:
        modifiers.append(StatError("templates", np.sqrt(0.135 * background)))
    samples = [
        Sample("signal", signal, [NormFactor("mu")]),
        Sample("background", background, modifiers),
    ]
    return Model([Channel("sr", samples, np.round(background))], poi="mu")


def with_signal_statistics(model: Model) -> Model:
    """`spectrum` with a second nuisance in each bin, which is searched for and not profiled."""
    (channel,) = model.channels
    signal, background = channel.samples
    modifiers = [*signal.modifiers, ShapeSys("signal_templates", 0.1 * signal.yields)]
    samples = [Sample("signal", signal.yields, modifiers), background]
    return Model([Channel("sr", samples, channel.data)], poi="mu")


def search(
    seed: int, n_channels: int, n_bins: int, n_systematics: int, events: float, n_samples: int = 5
) -> Model:
    """Falling backgrounds with `events` in a typical bin, and template statistics.

    Each systematic acts on a fifth of the samples, on their rate or also on their shape, and
    together they come to about 15%. The first background has a free normalisation, and the first
    channel has no signal.
    """
    rng = np.random.default_rng(seed)
    x = (np.arange(n_bins) + 0.5) / n_bins
    size = 0.25 / np.sqrt(n_systematics)
    channels = []
    for c in range(n_channels):
        samples = []
        for s in range(n_samples):
            yields = events / n_samples * rng.lognormal(0.5, 0.5) * np.exp(-rng.uniform(1, 3) * x)
            modifiers: list = [StatError(f"templates_{c}", np.sqrt(0.1 * yields))]
            modifiers += [NormFactor("normalisation")] * (s == 0)
            for k in np.flatnonzero(rng.random(n_systematics) < 0.2):
                up, down = size * rng.laplace() * rng.uniform(0.8, 1.2, 2)
                modifiers.append(NormSys(f"source_{k}", np.exp(up), np.exp(-down)))
                if k % 2:
                    wave = np.cos(rng.uniform(2, 12) * x + rng.uniform(0, 6))
                    templates = yields * (1 + up * wave), yields * (1 - down * wave)
                    modifiers.append(HistoSys(f"source_{k}", *templates))
            samples.append(Sample(f"background_{s}", yields, modifiers))
        total = sum(sample.yields for sample in samples)
        if c:
            bump = np.exp(-0.5 * ((x - 0.7) / 0.1) ** 2)
            signal = 3 * np.sqrt(total / (n_bins * n_channels)) * bump
            samples.append(Sample("signal", signal, [NormFactor("mu")]))
        channels.append(Channel(f"region_{c}", samples, rng.poisson(total)))
    return Model(channels, poi="mu")


def load(description: str) -> Model:
    """The model that ``FILE[,patch=FILE][,signal=NAME][,mass=M]`` describes."""
    path, options = parse(description)
    return sheltie.load(path, **options)


def parse(description: str) -> tuple[str, dict[str, str]]:
    path, *options = description.split(",")
    return path, dict(option.split("=", 1) for option in options)


def absolute(description: str) -> str:
    """`description` for a process in any folder."""
    path, options = parse(description)
    if "patch" in options:
        options["patch"] = str(Path(options["patch"]).absolute())
    return ",".join([str(Path(path).absolute()), *map("=".join, options.items())])


def name_of(description: str) -> str:
    return Path(parse(description)[0]).resolve().parent.name


def chosen(options: argparse.Namespace) -> list[tuple[str, Model]]:
    """The named models on which all tools are timed: the generated ones, then those given."""
    given = [(name_of(description), load(description)) for description in options.models]
    return given if options.no_generated else [*generated(options.seed).items(), *given]


def generated(seed: int) -> dict[str, Model]:
    return {
        "2 bins": two_bins(),
        "1500 bins": spectrum(1500),
        "200 bins, a nuisance each": spectrum(200, template_statistics=True),
        "generated, few events": search(seed, 4, 3, 60, events=8),
        "generated, many events": search(seed, 5, 10, 100, events=2000),
    }
