"""Errors and covariances, against closed forms and dense matrices."""

import json

import numpy as np
import pytest
from fit_models import counting, two_channels
from hypothesis import given
from hypothesis import strategies as st

import sheltie
from sheltie import (
    Channel,
    HistoSys,
    Model,
    NormFactor,
    NormSys,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
    StatShift,
)
from sheltie.engine import Likelihood


def has_note(result, words):
    return any(words in note for note in result.notes)


@given(
    signal=st.floats(-4, 6).map(lambda power: 10**power),
    background=st.floats(1, 9).map(lambda power: 10**power),
    excess=st.floats(-2, 5),
    relative=st.floats(-4, -1).map(lambda power: 10**power),
)
def test_a_counting_experiment_at_any_scale(signal, background, excess, relative):
    data, sigma = background + excess * background**0.5, relative * background
    model = counting(signal, background, data, StatError("mc", [sigma]))
    mu = sheltie.fit(model, scan=())["mu"]
    error = (data + sigma**2) ** 0.5 / signal
    assert mu.value == pytest.approx((data - background) / signal, abs=1e-3 * error)
    assert (mu.error, mu.expected_error) == pytest.approx((error, error), rel=1e-4)


@pytest.mark.parametrize("scale", [0.3, 1, 100])
def test_both_covariances_are_the_inverses_of_dense_matrices(scale):
    model = two_channels(scale)
    result, likelihood = sheltie.fit(model), Likelihood(model)
    point = np.array(list(result.values.values()))
    indices = [model.index(name) for name in result.covariance.names]
    assert indices == likelihood.fitted.tolist()

    steps = 1e-6 * np.eye(len(point))[indices]
    above, below = (likelihood.gradient(likelihood.observed, point + s) for s in (steps, -steps))
    hessian = (above - below)[:, indices] / 4e-6
    information = likelihood.information(point)[np.ix_(indices, indices)]
    errors = np.array([result.parameters[k].error for k in indices])
    for found, matrix in (
        (result.covariance.curvature, hessian),
        (result.covariance.information, information),
    ):
        assert np.abs((found - np.linalg.inv(matrix)) / np.outer(errors, errors)).max() < 1e-5
    assert np.sqrt(np.diag(result.covariance.curvature)) == pytest.approx(errors)
    assert not np.allclose(result.covariance.curvature, result.covariance.information, rtol=0.01)


def test_a_poisson_constraint_with_a_huge_count():
    result = sheltie.fit(counting(5, 100, 110, ShapeSys("exact", [100 / 2e11**0.5])))
    assert result["exact[0]"].error == pytest.approx(2e11**-0.5, rel=1e-4)
    assert result["exact[0]"].constraint == pytest.approx(1, rel=1e-4)
    assert result["mu"].error == pytest.approx(110**0.5 / 5, rel=1e-4)


def test_a_parameter_on_its_bound_is_held_there():
    model = counting([10, 0], [5, 5], [20, 0], NormFactor("rate"))
    result = sheltie.fit(model)
    assert result["mu"].error == pytest.approx(20**0.5 / 10, rel=1e-4)
    rate = result["rate"]
    assert (rate.status, rate.interval.is_cut) == ("on bound", (True, False))
    assert rate.error == pytest.approx(1 / (2 * 5), rel=1e-3)  # D = 2 × 5 × rate
    assert result.covariance.names == ("mu",)
    assert has_note(result, "On a bound")


def test_a_parameter_without_effect_has_its_range_for_an_interval():
    samples = [
        Sample("signal", [10.0], [NormFactor("mu")]),
        Sample("nothing", [0.0], [NormFactor("idle")]),
    ]
    result = sheltie.fit(Model([Channel("sr", samples, [25])], poi="mu"))
    assert result["mu"].error == pytest.approx(0.5)
    idle = result["idle"]
    assert (idle.status, idle.interval.lower, idle.interval.upper) == ("undetermined", 0, 10)
    assert result.goodness_of_fit.ndof == 0
    assert has_note(result, "'idle'")


def test_degenerate_parameters_leave_the_other_errors_right():
    data = [60, 45, 30]
    shape = ([0, 4, 9], [50, 40, 20], data)
    once = sheltie.fit(counting(*shape, NormFactor("a")))
    twice = sheltie.fit(counting(*shape, NormFactor("a"), NormFactor("b")))
    assert [p.status for p in twice.parameters] == ["fitted", "undetermined", "undetermined"]
    assert twice["mu"].error == pytest.approx(once["mu"].error, rel=1e-5)
    assert twice.goodness_of_fit.ndof == once.goodness_of_fit.ndof == 1
    assert twice.channels[0].postfit.total.errors == pytest.approx(
        once.channels[0].postfit.total.errors, rel=1e-4
    )


def test_a_signal_that_free_bins_can_absorb_is_undetermined():
    result = sheltie.fit(counting([5, 5], [50, 50], [60, 70], ShapeFactor("free")))
    assert {p.status for p in result.parameters} == {"undetermined"}
    assert result["mu"].interval.upper > 12  # where the first bin has no background left
    assert result.impacts == ()
    json.loads(result.to_json())


def test_a_minimum_on_a_kink_has_the_error_of_one_side():
    # Either sign of θ adds events to the second bin, which already has too many.
    kinked = HistoSys("kink", [50, 60], [50, 60], interpolation="code0")
    result = sheltie.fit(counting([10, 0], [50, 50], [60, 40], kinked))
    assert result["kink"].value == pytest.approx(0, abs=1e-4)
    assert result["kink"].error == pytest.approx((1 + 10**2 * 40 / 50**2) ** -0.5, rel=1e-3)
    assert has_note(result, "kink of the interpolation")


def test_a_kink_does_not_spoil_the_errors_of_a_million_events():
    rate = NormSys("rate", 1.1, 0.85, interpolation="code1")
    result = sheltie.fit(counting(1e5, 1e7, 1.01e7, rate))
    sides = [np.hypot(1.01e7**0.5, 1e7 * np.log(factor)) / 1e5 for factor in (1.1, 0.85)]
    assert min(abs(result["mu"].error / side - 1) for side in sides) < 2e-3


def test_without_events_the_largest_of_the_best_values_is_given():
    result = sheltie.fit(counting([2, 4], [1, 1], [0, 0]))
    mu = result["mu"]
    assert mu.value == pytest.approx(-0.5)
    # The first bin alone gives D = 2 (2μ + 1) up to μ = −0.25, where that is 1.
    assert (mu.interval.lower, mu.interval.upper) == (None, pytest.approx(-0.25, abs=1e-3))
    assert has_note(result, "every lower value")
    json.loads(result.to_json())


def test_a_fixed_parameter_keeps_its_value_and_has_no_error():
    model = two_channels().fix("jes", 0.5)
    result = sheltie.fit(model, intervals="*")
    jes = result["jes"]
    assert (jes.value, jes.error, jes.status, jes.interval) == (0.5, 0, "fixed", None)
    assert "jes" not in [*result.covariance.names, *(i.name for i in result.impacts)]


@pytest.mark.parametrize(
    "modifiers", [[], [StatShift("mc", [3.0, 4.0])], [NormSys("rate", 1.1, 0.9)]]
)
def test_models_without_a_signal_or_without_any_parameter(modifiers):
    model = Model([Channel("cr", [Sample("top", [90.0, 40.0], modifiers)], [100, 30])])
    result = sheltie.fit(model, sheltie.Toys(seed=1, n_toys=200))
    assert (result.poi, result.scan, result.impacts) == (None, None, ())
    assert result.goodness_of_fit.ndof == 2
    assert all(0 < p.error < 1 for p in result.parameters)
    assert "Goodness of fit" in str(result)


def test_thousands_of_per_bin_parameters():
    n_bins, rng = 3000, np.random.default_rng(1)
    background, signal = np.full(n_bins, 400.0), np.linspace(0, 4, n_bins)
    data = background + signal + rng.normal(0, 0.1, n_bins)
    errors = [
        kind(name, np.full(n_bins, 10.0)) for kind, name in ((StatError, "a"), (StatShift, "b"))
    ]
    result = sheltie.fit(counting(signal, background, data, *errors), scan=())
    error = np.sum(signal**2 / (data + 2 * 10**2)) ** -0.5
    assert result["mu"].error == pytest.approx(error, rel=1e-3)
    assert (result.covariance.names, len(result.impacts)) == (("mu",), 50)
    assert result.goodness_of_fit.ndof == n_bins - 1
    assert has_note(result, "only 50 have impacts")
    assert len(str(result).splitlines()) < 70


def test_the_declared_range_of_the_signal_never_caps_it():
    model = counting(1, 10, 60).with_settings([Setting("mu", bounds=(0, 5))])
    result = sheltie.fit(model)
    assert result["mu"].value == pytest.approx(50)
    assert has_note(result, "widened beyond its declared end at 5")
    assert sheltie.fit(model.with_data([4]))["mu"].value == pytest.approx(-6)
