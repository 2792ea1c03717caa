import numpy as np
import pytest
from exact import OnOff, counting, on_off
from hypothesis import given, settings
from hypothesis import strategies as st
from iminuit import Minuit
from random_models import random_model
from references import ATLAS, atlas

import sheltie
from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample, Setting, Toys
from sheltie.engine import Fitter, Likelihood, fit_with_restarts
from sheltie.engine.sampling import draw_data


def toys_at(model, mu, n):
    likelihood = Likelihood(model)
    fitter, point = Fitter(likelihood), likelihood.nominal.copy()
    point[likelihood.poi] = mu
    point = fit_with_restarts(fitter, likelihood.observed, point, held=likelihood.poi).points[0]
    return (
        fitter,
        point,
        draw_data(likelihood, likelihood.expected(point), n, np.random.default_rng(1)),
    )


def iminuits_gain(fitter, data, point, held):
    likelihood = fitter.likelihood
    minuit = Minuit(
        lambda x: float(likelihood.deviance(data, x)),
        point,
        grad=lambda x: likelihood.gradient(data, x),
    )
    minuit.fixed, minuit.errors, minuit.strategy, minuit.tol = True, 0.01, 0, 1e-3
    for p in set(likelihood.fitted.tolist()) - {held}:
        minuit.fixed[p], minuit.limits[p] = False, (fitter.lower[p], fitter.upper[p])
    return likelihood.deviance(data, point) - minuit.migrad(iterate=1).fval


def assert_minima(model, mu, n):
    fitter, point, toys = toys_at(model, mu, n)
    for held in (fitter.likelihood.poi, None):
        fits = fitter.fit(toys, point, held=held, around=point)
        assert fits.converged.all()
        assert fits.deviance == pytest.approx(fitter.likelihood.deviance(toys, fits.points))
        for data, found in zip(toys, fits.points, strict=True):
            assert iminuits_gain(fitter, data, found, held) < 1e-3


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([3.0, 30.0, 3000.0]))
def test_iminuit_gains_nothing(seed, beyond_histfactory, events):
    model = random_model(seed, beyond_histfactory=beyond_histfactory, events=events)
    # Its free factors can cancel each other, and without a range then have no minimum.
    free = {p.group for p in model.parameters if p.constraint is None}
    assert_minima(model.with_settings(Setting(name, bounds=(0, 10)) for name in free), 1.0, 3)


@pytest.mark.parametrize("name", ATLAS)
def test_iminuit_gains_nothing_on_published_likelihoods(corpus, name):
    model, entry = atlas(corpus, name)
    assert_minima(model, entry["observed"], 4)


@pytest.mark.parametrize("name", ATLAS)
def test_fits_to_toys_of_published_likelihoods_converge(corpus, name):
    model, entry = atlas(corpus, name)
    n_toys = 500 if name == "atlas-ttbar-ljets" else 5000
    assert sheltie.test(model, Toys(seed=1, n_toys=n_toys), mu=entry["observed"]).n_failed == 0


@pytest.mark.parametrize("tau", [0.2, 4, 1e4])
def test_on_off_fits_equal_their_closed_form(tau):
    fitter, point, toys = toys_at(on_off(3, 2, tau, 1), 1.0, 2000)
    exact = OnOff(3, 2, tau, 1, most=1)
    conditional = fitter.fit(toys, point, held=0, around=point)
    free = fitter.fit(toys, point, around=point)
    assert conditional.deviance - free.deviance == pytest.approx(
        exact.profile(1.0, *toys.T)[0], abs=1e-5
    )


@pytest.mark.parametrize(
    "modifier",
    [
        HistoSys("a", [13, 7], [9, 4.5], interpolation="code0"),
        NormSys("a", 1.4, 0.9, interpolation="code1"),
        HistoSys("a", [12, 9], [8, 1]),  # the second bin can go below zero
    ],
)
@pytest.mark.parametrize("floor", ["none", "zero"])
def test_minima_on_kinks_are_found(modifier, floor):
    samples = [
        Sample("s", [1, 0.1], [NormFactor("mu")]),
        Sample("b", [10, 5], [modifier], floor=floor),
    ]
    likelihood = Likelihood(Model([Channel("c", samples, [10, 5])], poi="mu"))
    rng = np.random.default_rng(1)
    toys = np.column_stack([rng.poisson([10, 1], (300, 2)), rng.standard_normal(300)])
    fits = Fitter(likelihood).fit(toys, likelihood.nominal, held=0, around=likelihood.nominal)
    assert fits.converged.all()
    for data, point, deviance in zip(toys, fits.points, fits.deviance, strict=True):
        nearby = point + np.linspace(-0.003, 0.003, 61)[:, None] * [0, 1]
        assert deviance < likelihood.deviance(data, nearby).min() + 1e-4


@pytest.mark.parametrize(("up", "down"), [(1.05, 0.5), (1.0, 0.95), (1.5, 0.95), (1.1, 1.05)])
def test_collies_flat_side_gives_the_lowest_minimum(up, down):
    likelihood = Likelihood(
        counting(50, 5000, 5000, NormSys("a", up, down, interpolation="collie"))
    )
    rng = np.random.default_rng(1)
    starts = np.column_stack([np.ones(200), rng.uniform(-4.5, 4.5, 200)])
    toys = np.column_stack([rng.poisson(likelihood.expected(starts)[:, 0]), np.zeros(200)])
    fits = Fitter(likelihood).fit(toys, starts, held=0, around=likelihood.nominal)
    grid = np.column_stack([np.ones(3001), np.linspace(-4.5, 4.5, 3001)])
    lowest = np.array([likelihood.deviance(data, grid).min() for data in toys])
    assert np.all(fits.deviance < lowest + 1e-4)


def test_restarts_leave_a_saddle_at_nominal():
    likelihood = Likelihood(counting(1, 100, 130, HistoSys("a", [120], [120])))
    fitter = Fitter(likelihood)
    stuck = fitter.fit(likelihood.observed, likelihood.nominal, held=0)
    found = fit_with_restarts(fitter, likelihood.observed, likelihood.nominal, held=0)
    grid = np.column_stack([np.ones(4001), np.linspace(-2, 2, 4001)])
    assert found.deviance[0] == pytest.approx(
        likelihood.deviance(likelihood.observed, grid).min(), abs=1e-5
    )
    assert found.deviance[0] < stuck.deviance[0] - 1


def tangled_model(events, n_bins=30, n_systematics=40):
    """Large, lopsided systematics on every bin, which the shared metric alone cannot fit."""
    rng = np.random.default_rng(1)
    yields = events * rng.uniform(0.5, 2, n_bins)

    def varied():
        return yields * rng.lognormal(0, 0.05, n_bins)

    modifiers = [HistoSys(f"a{k}", varied(), varied()) for k in range(n_systematics)]
    modifiers += [NormSys(f"a{k}", 1.2, 0.9) for k in range(5)]
    samples = [Sample("s", yields[::-1] / 10, [NormFactor("mu")]), Sample("b", yields, modifiers)]
    return Model([Channel("c", samples, np.round(yields))], poi="mu")


@pytest.mark.parametrize("events", [30, 1e6])
def test_iminuit_gains_nothing_with_old_metrics_or_bent_steps(events):
    assert_minima(tangled_model(events), 1.0, 20)


@pytest.mark.parametrize(
    "model", [random_model(7, beyond_histfactory=True), tangled_model(300), tangled_model(1e6)]
)
def test_a_fit_does_not_depend_on_its_neighbours_in_the_batch(model):
    fitter, point, toys = toys_at(model, 1.0, 50)
    together = fitter.fit(toys, point, around=point)
    alone = [fitter.fit(data, point, around=point).deviance[0] for data in toys]
    assert np.array_equal(together.deviance, alone)


def test_each_fit_may_hold_its_own_parameter():
    fitter, point, toys = toys_at(random_model(4), 1.0, 1)
    held = fitter.likelihood.fitted
    fits = fitter.fit(toys, np.tile(point, (len(held), 1)), held=held)
    assert np.array_equal(fits.points[np.arange(len(held)), held], point[held])
    assert np.all(fits.deviance >= fitter.fit(toys, point).deviance[0] - 1e-5)


@given(st.floats(-3, -0.9), st.integers(1, 4))
def test_a_start_at_or_below_zero_yield_does_not_pass_for_convergence(start, n):
    background = Sample("b", [2, 0.5], [HistoSys("a", [3, 1.1], [1, 0.0])])
    model = Model(
        [Channel("c", [Sample("s", [1, 2], [NormFactor("mu")]), background], [1, 0])], poi="mu"
    )
    likelihood, data = Likelihood(model), np.array([1, n, -1.0])
    fit = Fitter(likelihood).fit(data, np.array([0, start]), held=0, around=likelihood.nominal)
    grid = np.column_stack([np.zeros(5001), np.linspace(-1, 4, 5001)])
    assert fit.deviance[0] == pytest.approx(likelihood.deviance(data, grid).min(), abs=1e-5)


def test_a_fit_goes_on_past_a_floored_bin():
    samples = [Sample("s", [1e-4, 1], [NormFactor("mu")]), Sample("b", [0.5, 0.3])]
    likelihood = Likelihood(Model([Channel("c", samples, [0, 0])], poi="mu"))
    fitter = Fitter(likelihood, (-np.inf, np.inf))
    fit = fitter.fit(likelihood.observed, likelihood.nominal, around=likelihood.nominal)
    assert fit.deviance[0] == pytest.approx(0, abs=1e-4)
