"""Small models for the tests of fits."""

import numpy as np

from sheltie import (
    Channel,
    HistoSys,
    Lumi,
    Model,
    NormFactor,
    NormSys,
    Sample,
    ShapeSys,
    StatError,
)


def counting(signal, background, data, *modifiers):
    """One channel, with `modifiers` on the background."""
    samples = [
        Sample("signal", np.atleast_1d(signal), [NormFactor("mu")]),
        Sample("background", np.atleast_1d(background), modifiers),
    ]
    return Model([Channel("sr", samples, np.atleast_1d(data))], poi="mu")


def two_channels(scale=1.0):
    """Shared parameters of each kind, and bins with one and with two parameters of their own."""

    def bins(*values):
        return scale * np.array(values, float)

    shape = HistoSys("jes", bins(55, 31, 9), bins(47, 28, 12))
    top = [NormFactor("top"), shape, NormSys("jes", 1.05, 0.9), StatError("mc", bins(3, 2, 1))]
    samples = [
        Sample("signal", bins(1, 6, 12), [NormFactor("mu"), Lumi(0.03)]),
        Sample("top", bins(50, 30, 10), top),
        Sample("fakes", bins(12, 6, 3), [ShapeSys("closure", bins(3, 2, 0))]),
    ]
    control = Sample("top", bins(200, 120), [NormFactor("top"), StatError("mc_cr", bins(6, 5))])
    other = Sample("other", bins(30, 40), [NormSys("theory", 1.2, 0.85)])
    channels = [
        Channel("sr", samples, bins(72, 39, 31), edges=[0, 1, 3, 7]),
        Channel("cr", [control, other], bins(251, 158)),
    ]
    return Model(channels, poi="mu")
