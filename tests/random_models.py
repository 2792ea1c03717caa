"""Seeded models that use every kind of modifier."""

import numpy as np

from sheltie import (
    Channel,
    HistoSys,
    Lumi,
    Model,
    NormFactor,
    NormSys,
    Sample,
    ShapeFactor,
    ShapeSys,
    StatError,
    StatShift,
)


def random_model(seed, *, codes=("code4", "code4p"), beyond_histfactory=False, events=30.0):
    rng = np.random.default_rng(seed)
    n_bins = int(rng.integers(1, 9))
    channels = []
    for c in range(int(rng.integers(1, 4))):
        samples = [
            Sample("signal", events / 4 * rng.random(n_bins), [NormFactor("mu"), Lumi(0.03)])
        ]
        for s in range(int(rng.integers(1, 4))):
            yields = events * rng.uniform(0.3, 1, n_bins)

            def varied(yields=yields):
                return yields * rng.uniform(0.8, 1.2, (2, n_bins))

            choices = [
                NormFactor("k"),
                Lumi(0.03),
                *(
                    NormSys(name, *rng.uniform(0.7, 1.4, 2), interpolation=codes[0])
                    for name in "abc"
                ),
                *(HistoSys(name, *varied(), interpolation=codes[1]) for name in "cde"),
                StatError(f"stat{c}", np.sqrt(0.2 * yields) * (rng.random(n_bins) < 0.8)),
                ShapeSys(f"shape{c}{s}", 0.2 * yields),
            ]
            if beyond_histfactory:
                choices += [
                    NormFactor("ratio", power=-1),
                    NormSys("a2", *rng.uniform(0.7, 1.4, 2), interpolation="combine"),
                    NormSys("f", *rng.uniform(0.7, 1.4, 2), interpolation="collie"),
                    HistoSys("g", *varied(), interpolation="collie"),
                    HistoSys("h", yields * 1.9, yields * rng.random(n_bins) / 2, width=0.5),
                    StatShift(f"shift{c}", np.sqrt(0.2 * yields)),
                ]
            modifiers = [modifier for modifier in choices if rng.random() < 0.6]
            if s == 0 and seed % 3 == 0:
                modifiers.append(ShapeFactor("free"))
            floor = rng.choice(["none", "zero", "renormalise"]) if beyond_histfactory else "none"
            samples.append(Sample(f"background{s}", yields, modifiers, floor=str(floor)))
        total = sum(sample.yields for sample in samples)
        channels.append(Channel(f"region{c}", samples, rng.poisson(total)))
    return Model(channels, poi="mu")


def random_points(model, seed, n):
    """Points on both sides of ±1 for constrained parameters, and near 1 for factors."""
    rng = np.random.default_rng(seed)
    init = np.array([p.init for p in model.parameters])
    normal = rng.standard_normal((n, len(init)))
    return np.where(init == 0, 1.3 * normal, init * np.exp(0.2 * normal))
