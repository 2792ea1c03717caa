"""Small models for the tests of shifts."""

import numpy as np

from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample


def counting(n_signal_region, n_control, n_validation):
    """μ acts in SR alone. CR and VR expect 10,000 and 2,500 events times one free factor."""
    signal = Sample("signal", [100.0], [NormFactor("mu")])

    def background(n):
        return Sample("background", [n], [NormFactor("k")])

    channels = [
        Channel("SR", [signal, background(400.0)], [n_signal_region]),
        Channel("CR", [background(10_000.0)], [n_control]),
        Channel("VR", [background(2_500.0)], [n_validation]),
    ]
    return Model(channels, poi="mu")


def regions(scale=1e4):
    """Four channels of three bins with many events, and data that equal the expectation."""
    rng = np.random.default_rng(5)
    channels = []
    for name in "ABCD":
        signal, top, rest = scale * rng.uniform(0.2, 1, (3, 3)) * [[0.3], [1], [1]]
        tilt = 0.015 * rng.standard_normal(3)
        shape = HistoSys("shape", up=top * (1 + tilt), down=top * (1 - tilt))
        rate = NormSys(f"rate_{name}", up=1.01, down=1 / 1.01)
        samples = [
            Sample("signal", signal, [NormFactor("mu")]),
            Sample("top", top, [NormFactor("k"), shape]),
            Sample("rest", rest, [rate, NormSys("theory", up=1.02, down=1 / 1.02)]),
        ]
        channels.append(Channel(name, samples, signal + top + rest))
    return Model(channels, poi="mu")
