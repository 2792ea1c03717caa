"""Errors and covariances, against closed forms and dense matrices."""

import json
import tracemalloc

import numpy as np
import pytest
from fit_models import counting, two_channels
from hypothesis import given
from hypothesis import strategies as st

import sheltie
from sheltie import (
    Channel,
    HistoSys,
    Lumi,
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
from sheltie.inference.fit import curvature, subspace
from sheltie.results.fit.parts import Interval


def has_note(result, words):
    return any(words in note for note in result.notes)


def dense_information(likelihood, point):
    """Σ (∂ν/∂θ)(∂ν/∂θ)ᵀ / variance, over the columns of a data set."""
    steps = 1e-6 * np.eye(len(point))
    slopes = (likelihood.expected(point + steps) - likelihood.expected(point - steps)) / 2e-6
    variances = np.where(likelihood.is_count, likelihood.expected(point), likelihood.width**2)
    return slopes / variances @ slopes.T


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
    information = dense_information(likelihood, point)[np.ix_(indices, indices)]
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
    model = Model([Channel("sr", samples, [25])], poi="mu")
    assert sheltie.fit(model)["idle"].interval == Interval(0, None, (True, True))
    result = sheltie.fit(model.with_settings([Setting("idle", bounds=(0, 10))]))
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


def many_systematics(n, n_bins=6, n_samples=2):
    """Samples with `n` nuisance parameters between them, and data that pull on all."""
    rng, size = np.random.default_rng(2), 0.2 / n**0.5
    nominal = np.linspace(400, 100, n_bins) / n_samples

    def systematic(k):
        up, down = size * rng.normal(size=(2, n_bins))
        if k % 3:
            return HistoSys(f"p{k}", nominal * (1 + up), nominal * (1 - up + down / 3))
        return NormSys(f"p{k}", 1 + up[0], 1 - down[0])

    samples = [Sample("signal", np.linspace(0, 40, n_bins), [NormFactor("mu")])]
    for s in range(n_samples):
        own = [systematic(k) for k in range(s, n, n_samples)]
        stat = [StatError("mc", nominal / 30), StatShift("shift", nominal / 40)][s % 2]
        samples.append(Sample(f"b{s}", nominal, [*own, stat, Lumi(0.02)]))
    data = n_samples * nominal * (1 + 0.15 * rng.normal(size=n_bins))
    return Model([Channel("sr", samples, data)], poi="mu")


def both_ways(model, monkeypatch):
    """The fit with dense matrices, and with the parameters reduced to what the bins measure."""
    dense = sheltie.fit(model, impacts=(), scan=())
    monkeypatch.setattr(subspace, "MOST_DENSE", 10)
    return dense, sheltie.fit(model, impacts=(), scan=())


def test_far_more_parameters_than_bins_give_the_dense_result(monkeypatch):
    dense, reduced = both_ways(many_systematics(90), monkeypatch)
    assert (
        np.abs(np.subtract(dense.covariance.curvature, dense.covariance.information)).max() > 0.01
    )
    for matrix in ("curvature", "information"):
        found, right = (np.array(getattr(f.covariance, matrix)) for f in (reduced, dense))
        assert found == pytest.approx(right, abs=1e-7)
    assert [p.error for p in reduced.parameters] == pytest.approx(
        [p.error for p in dense.parameters], rel=1e-7
    )
    for name, sample in dense.channels[0].postfit.samples.items():
        assert reduced.channels[0].postfit.samples[name].errors == pytest.approx(sample.errors)
    assert reduced.goodness_of_fit == dense.goodness_of_fit
    assert reduced.notes == dense.notes


def test_a_curvature_of_too_high_a_rank_is_completed_by_the_constraints(monkeypatch):
    monkeypatch.setattr(curvature, "MOST_DIRECTIONS", 0)
    dense, reduced = both_ways(many_systematics(120, n_samples=40), monkeypatch)
    assert has_note(reduced, "the constraints stand in") and not has_note(dense, "stand in")
    assert reduced["mu"].error == pytest.approx(dense["mu"].error, rel=1e-3)
    assert reduced["mu"].expected_error == pytest.approx(dense["mu"].expected_error)


def test_far_more_free_factors_than_bins_leave_the_signal_determined(monkeypatch):
    factors = [NormFactor(f"k{k}") for k in range(30)]
    shape = ([0, 4, 9], [50, 40, 20], [60, 45, 30])
    once = sheltie.fit(counting(*shape, factors[0]))
    _, reduced = both_ways(counting(*shape, *factors), monkeypatch)
    assert [p.status for p in reduced.parameters].count("undetermined") == 30
    assert reduced["mu"].error == pytest.approx(once["mu"].error, rel=1e-4)
    assert reduced.goodness_of_fit.ndof == 1


def test_thousands_of_shared_parameters_need_no_square_matrix():
    n, rng = 4000, np.random.default_rng(3)
    signal, background = np.linspace(0, 30, 5), np.full(5, 200.0)
    shifts = 0.2 * rng.normal(size=(n, 5))
    shapes = [HistoSys(f"p{k}", background + d, background - d) for k, d in enumerate(shifts)]
    model = counting(signal, background, signal + background, *shapes)
    sheltie.fit(counting(1, 1, 1))  # compiling is not what is measured
    tracemalloc.start()
    result, width = sheltie.fit(model, impacts=(), scan=()), sheltie.sigma(model, mu=0, true_mu=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n**2 / 2
    variance = np.diag(signal + background) + shifts.T @ shifts
    error = (signal @ np.linalg.solve(variance, signal)) ** -0.5
    assert (result["mu"].error, width.curvature) == pytest.approx((error, error), rel=1e-5)


def test_a_minimum_on_a_samples_floor_has_the_error_of_the_upper_side():
    # The fakes are 2 + 4θ. The deficit pushes them to zero, and the constraint holds them there.
    fakes = Sample("fakes", [2.0], [HistoSys("fakes", [6.0], [-2.0])])
    model = Model([Channel("cr", [Sample("top", [20.0]), fakes], [10])])
    result = sheltie.fit(model, intervals="*")
    theta = result["fakes"]
    assert theta.value == pytest.approx(-0.5, abs=1e-4)
    assert theta.error == pytest.approx((1 + 4**2 * 10 / 20**2) ** -0.5, rel=1e-3)
    assert theta.expected_error == pytest.approx((1 + 4**2 / 20) ** -0.5, rel=1e-3)
    assert theta.interval.lower == pytest.approx(-(1.25**0.5), abs=1e-3)
    assert result.channels[0].postfit.total.sum_error == pytest.approx(4 * theta.error)
    assert has_note(result, "floor at zero of 'fakes' in 'cr'")


def test_a_sample_far_below_its_floor_has_no_error():
    fakes = Sample("fakes", [2.0, 50.0], [HistoSys("fakes", [6.0, 60.0], [-2.0, 40.0])])
    result = sheltie.fit(Model([Channel("cr", [Sample("top", [20.0, 0.0]), fakes], [20, 25])]))
    assert result["fakes"].value < -1
    assert result.channels[0].postfit.total.errors[0] == pytest.approx(0, abs=1e-6)
    assert not has_note(result, "rests on the floor")


@pytest.mark.parametrize("mu", [None, 0])
def test_a_stated_range_that_binds_is_named(mu):
    model = counting([5, 0], [50, 50], [70, 75], NormFactor("rate"))
    assert not has_note(sheltie.fit(model, mu=mu), "range binds")
    narrow = model.with_settings([Setting("rate", bounds=(0.5, 1.2))])
    assert has_note(
        sheltie.fit(narrow, mu=mu), "In a fit to data the stated range binds for 'rate'"
    )


def test_a_stated_range_that_binds_only_in_the_scan_is_named():
    model = counting([20, 0], [50, 50], [70, 50], NormFactor("rate"))
    result = sheltie.fit(model.with_settings([Setting("rate", bounds=(0.97, 1.03))]))
    assert result["rate"].status == "fitted"
    assert has_note(result, "at other values of μ the stated range binds for 'rate'")


def test_the_declared_range_of_the_signal_never_caps_it():
    model = counting(1, 10, 60).with_settings([Setting("mu", bounds=(0, 5))])
    result = sheltie.fit(model)
    assert result["mu"].value == pytest.approx(50)
    assert has_note(result, "widened beyond its declared end at 5")
    assert sheltie.fit(model.with_data([4]))["mu"].value == pytest.approx(-6)
