"""Per-bin parameters in closed form, and models of many strips, against plain searches."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import sheltie
from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample, ShapeSys, StatError
from sheltie.engine import Fitter, Likelihood
from sheltie.engine.likelihood import SOFTNESS
from sheltie.engine.sampling import draw_data
from sheltie.model import StatShift

KINDS = {"gaussian": StatError, "poisson": ShapeSys, "additive": StatShift}
sizes = st.floats(-2, 4).map(lambda x: 10**x)


@settings(max_examples=300)
@given(
    st.sampled_from(list(KINDS)),
    sizes,
    st.floats(0.01, 3),
    st.sampled_from([0, 1e-3, 0.5, 20, -0.5]),
    st.sampled_from([0, 0, 0.3, 1, 4]),
    st.floats(-2.5, 2.5),
)
def test_one_bin_ends_at_its_minimum(kind, background, error, rest, excess, deviation):
    samples = [
        Sample("s", [rest * background], [NormFactor("mu")]),
        Sample("b", [background], [KINDS[kind]("x", [error * background])]),
    ]
    likelihood = Likelihood(Model([Channel("c", samples, [0])], poi="mu"))
    assert likelihood.tables.n_searched == 1
    fitter, data = Fitter(likelihood), likelihood.observed.copy()
    data[0] = np.round(excess * background)
    width = np.sqrt(data[1]) if kind == "poisson" else likelihood.width[1]
    data[1] += deviation * width
    data[1] = max(np.round(data[1]), 0) if kind == "poisson" else data[1]
    fit = fitter.fit(data, likelihood.nominal, held=0, around=likelihood.nominal)

    def deviance(value):
        return likelihood.deviance(data, np.array([1, value]))

    bounds = np.clip([fitter.lower[1], fitter.upper[1]], -1e5, 1e5)
    search = minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-12})
    assert fit.converged[0]
    assert fit.deviance[0] == pytest.approx(deviance(fit.points[0, 1]), rel=1e-12, abs=1e-12)
    assert fit.deviance[0] < search.fun + 2e-6


def long_model(kind, n_bins, events, error):
    x = np.linspace(0, 1, n_bins)
    first, second = events * np.exp(-2 * x), 0.3 * events * (1 + x)

    def channel(name, bins):
        shape = HistoSys("shape", (second * (1 + 0.2 * x))[bins], (second * (1 - 0.1 * x))[bins])
        per_bin = KINDS[kind](f"per_bin_{name}", error * first[bins])
        samples = [
            Sample("s", (0.1 * events * x**4)[bins], [NormFactor("mu")]),
            Sample("first", first[bins], [NormSys("rate", 1.1, 0.9), per_bin]),
            Sample("second", second[bins], [shape]),
        ]
        return Channel(name, samples, np.round(first + second)[bins])

    return Model(
        [channel("a", slice(7)), channel("b", slice(7, -3)), channel("c", slice(-3, None))],
        poi="mu",
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("events", "error"), [(0.5, 0.3), (1, 2.0), (1e4, 0.05), (1e9, 0.01)])
def test_profiled_fits_equal_those_that_search_every_parameter(kind, events, error):
    likelihood = Likelihood(long_model(kind, 150, events, error))
    assert len(likelihood.tables.strips) > 2
    fitter, point = Fitter(likelihood), likelihood.nominal
    toys = draw_data(likelihood, likelihood.expected(point), 20, np.random.default_rng(1))
    for held in (None, likelihood.poi, len(point) - 20):
        profiled = fitter.fit(toys, point, held=held, around=point)
        searched = fitter.fit(toys, profiled.points, held=held)
        assert profiled.converged.all()
        assert profiled.deviance == pytest.approx(likelihood.deviance(toys, profiled.points))
        assert profiled.deviance == pytest.approx(searched.deviance, abs=1e-5)
        assert held is None or np.all(profiled.points[:, held] == point[held])


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(KINDS)), sizes, st.floats(0.01, 1.5)), min_size=2, max_size=4
    ),
    st.booleans(),
)
def test_several_parameters_of_one_bin_end_at_their_minimum(backgrounds, on_one_sample):
    modifiers = [
        KINDS[kind](f"x{k}", [error * size]) for k, (kind, size, error) in enumerate(backgrounds)
    ]
    samples = [Sample(f"b{k}", [backgrounds[k][1]], [m]) for k, m in enumerate(modifiers)]
    if on_one_sample:  # their product is not linear in both
        samples[0] = Sample(
            "b0", samples[0].yields, [modifiers[0], StatError("y", samples[0].yields / 5)]
        )
    signal = Sample("s", [0.3], [NormFactor("mu")])
    likelihood = Likelihood(Model([Channel("c", [signal, *samples], [0])], poi="mu"))
    assert likelihood.tables.n_searched <= 2
    fitter, point = Fitter(likelihood), likelihood.nominal
    toys = draw_data(likelihood, likelihood.expected(point), 20, np.random.default_rng(1))
    toys[:4, 0] = 0
    profiled = fitter.fit(toys, point, held=0, around=point)
    searched = fitter.fit(toys, profiled.points, held=0, precise=True)
    assert profiled.converged.all()
    assert profiled.deviance == pytest.approx(likelihood.deviance(toys, profiled.points), abs=1e-9)
    # Below its floor, an empty bin's deviance falls by up to 2ε more.
    assert profiled.deviance == pytest.approx(searched.deviance, abs=1e-5 + 2 * SOFTNESS)


@pytest.mark.parametrize("kind", ["gaussian", "additive"])
def test_yields_and_gradients_span_strips(kind):
    model = long_model(kind, 150, 20, 0.2)
    likelihood, rng = Likelihood(model), np.random.default_rng(1)
    nominal = [sample.yields for channel in model.channels for sample in channel.samples]
    assert likelihood.cell_yields(likelihood.nominal) == pytest.approx(np.concatenate(nominal))

    point = likelihood.nominal + 0.1 * rng.standard_normal(len(likelihood.nominal))
    by_bin = np.bincount(likelihood.cells.bin, likelihood.cell_yields(point))
    assert by_bin == pytest.approx(likelihood.yields(point))
    above, below = (point + side * np.eye(len(point)) for side in (1e-6, -1e-6))
    rise = likelihood.deviance(likelihood.observed, above) - likelihood.deviance(
        likelihood.observed, below
    )
    assert likelihood.gradient(likelihood.observed, point) == pytest.approx(rise / 2e-6, abs=1e-5)
    slopes = (likelihood.yields(above) - likelihood.yields(below)).T / 2e-6
    assert likelihood.jacobian(point) == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize(
    ("samples", "data", "mu"),
    [
        # Without events, a negative sample gains by growing.
        ([Sample("b", [3.0]), Sample("n", [-1.0], [ShapeSys("x", [2.0])])], [0, 0], 1),
        # Events where next to nothing is expected.
        ([Sample("b", [1e-8], [StatError("x", [1e-8])])], [3, 1], 0),
        ([Sample("b", [1e-14], [ShapeSys("x", [5e-15])])], [3, 4], 0),
    ],
)
def test_yields_near_the_floor_end_at_their_minimum(samples, data, mu):
    signal = Sample("s", [1.0], [NormFactor("mu")])
    likelihood = Likelihood(Model([Channel("c", [signal, *samples], [0])], poi="mu"))
    start = np.array([mu, 1.0])
    fit = Fitter(likelihood).fit(np.array(data), start, held=0, around=start)
    grid = np.column_stack([np.full(10_000, mu), np.linspace(1e-3, 10, 10_000)])
    assert fit.converged[0]
    assert fit.deviance[0] < likelihood.deviance(np.array(data), grid).min() + 1e-4


def test_a_rejected_trial_does_not_spoil_the_next_stage():
    s, b = np.array([2.2, 1.4]), np.array([3.6, 2.0])
    samples = [
        Sample("s", s, [NormFactor("mu"), NormSys("e", 1.2, 0.85), StatError("x", s / 10)]),
        Sample("b", b, [NormSys("b", 1.1, 0.9), StatError("x", b / 10)]),
    ]
    model = Model([Channel("c", samples, [4, 2])], poi="mu")
    shifts = sheltie.shifts(
        model, sheltie.Toys(n_toys=5000, seed=1), drop="c[0]", each_channel=False
    )
    assert shifts.toys.n_failed == 0
