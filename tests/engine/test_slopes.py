"""The cells' slopes, against differences of their yields."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheltie import (
    Channel,
    HistoSys,
    Model,
    NormFactor,
    NormSys,
    Sample,
    ShapeFactor,
    StatError,
    StatShift,
)
from sheltie.engine import Likelihood
from sheltie.engine.slopes import cell_slopes

FLOORS = ["morph", "zero", "renormalise", "none"]


@given(seed=st.integers(0, 1000), floor=st.sampled_from(FLOORS), n_bins=st.sampled_from([2, 70]))
def test_slopes_are_the_derivatives_of_the_cells(seed, floor, n_bins):
    rng = np.random.default_rng(seed)

    def sample(name, *modifiers):
        nominal, up, down = rng.uniform(8, 12, (3, n_bins))
        shape = HistoSys("shape", up, down)
        return Sample(name, nominal, [shape, NormSys(name, 1.2, 0.9), *modifiers], floor=floor)

    errors = np.ones(n_bins)
    first = [
        sample("a", NormFactor("mu"), ShapeFactor("free")),
        sample("b", StatError("g", errors)),
    ]
    second = [
        sample("a", StatShift("mc", errors), ShapeFactor("free")),
        sample("c", StatShift("mc", 2 * errors), NormFactor("k")),
    ]
    channels = [Channel("one", first, errors), Channel("two", second, errors)]
    likelihood = Likelihood(Model(channels, poi="mu"))
    point = likelihood.nominal + rng.uniform(-0.5, 0.5, len(likelihood.nominal))
    slopes = cell_slopes(likelihood, point)
    found = slopes.by_rate @ slopes.of_rates + slopes.by_shapes + slopes.by_links
    steps = 1e-6 * np.eye(len(point))
    right = (likelihood.cell_yields(point + steps) - likelihood.cell_yields(point - steps)) / 2e-6
    assert np.abs(found.toarray() - right.T).max() == pytest.approx(0, abs=1e-6)
