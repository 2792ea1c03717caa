"""Intervals, scans and impacts, against closed forms, Minuit and plain refits."""

import numpy as np
import pytest
from fit_models import counting, two_channels
from hypothesis import given
from hypothesis import strategies as st

import sheltie
from sheltie import HistoSys, InputError, NormFactor, Setting, StatError
from sheltie.inference.fit.best_fit import BestFit, best_fit, best_fit_from
from sheltie.inference.fit.crossings import Profiler
from sheltie.inference.fit.curvature import curvature_at


@pytest.fixture(scope="module")
def result():
    return sheltie.fit(two_channels(), intervals="*")


def poisson_deviance(n, mean):
    return 2 * (mean - n + n * np.log(n / mean))


@given(n=st.integers(1, 10**6), background=st.floats(0, 1e3), signal=st.floats(1e-3, 1e3))
def test_the_interval_and_scan_of_a_poisson_mean(n, background, signal):
    fitted = sheltie.fit(counting(signal, background, n))
    for interval, level in ((fitted["mu"].interval, 1), (fitted.scan.two_sigma, 4)):
        means = background + signal * np.array([interval.lower, interval.upper])
        assert means[0] < n < means[1]
        assert poisson_deviance(n, means) == pytest.approx([level, level], abs=2e-3)
    means = background + signal * np.array(fitted.scan.mu)
    assert fitted.scan.statistic == pytest.approx(poisson_deviance(n, means), abs=1e-5)
    assert fitted.scan.statistic[::40] == pytest.approx((9, 9), abs=0.02)


def test_all_errors_and_intervals_agree_with_hesse_and_minos(result):
    minuit = sheltie.minuit(two_channels())
    minuit.tol, minuit.strategy = 1e-4, 2
    minuit.migrad().hesse().minos()
    assert minuit.fval == pytest.approx(result.goodness_of_fit.statistic, abs=1e-5)
    assert minuit.fixed["closure[2]"]
    assert len(minuit.merrors) == len(result.parameters) - 1
    for name, minos in minuit.merrors.items():
        ours, value = result[name], minuit.values[name]
        assert ours.error == pytest.approx(minuit.covariance[name, name] ** 0.5, rel=2e-3)
        assert (ours.value, ours.interval.lower, ours.interval.upper) == pytest.approx(
            (value, value + minos.lower, value + minos.upper), abs=3e-3 * ours.error
        )


def test_minuit_follows_a_fixed_parameter_to_another_value():
    minuit = sheltie.minuit(two_channels().fix("jes"))
    minuit.values["jes"], minuit.tol = 1, 1e-4
    moved = sheltie.fit(two_channels().fix("jes", 1))
    assert minuit.migrad().values["mu"] == pytest.approx(moved["mu"].value, abs=1e-3)


def test_impacts_equal_refits_with_the_parameter_fixed(result):
    model, impacts = two_channels(), {impact.name: impact for impact in result.impacts}
    assert set(impacts) == {p.name for p in result.parameters} - {"mu", "closure[2]"}
    sizes = [max(map(abs, impact.postfit)) for impact in result.impacts]
    assert sizes == sorted(sizes, reverse=True)
    assert impacts["top"].prefit is None
    for name, width in (("jes", 1), ("lumi", 0.03), ("mc[2]", 0.1), ("closure[1]", 1 / 3)):
        for step, found in (
            (result[name].error, impacts[name].postfit),
            (width, impacts[name].prefit),
        ):
            values = (result[name].value - step, result[name].value + step)
            refits = [best_fit(model.fix(name, value)).point[0] for value in values]
            assert found == pytest.approx(np.array(refits) - result["mu"].value, abs=5e-4)


def test_pull_constraint_and_impact_of_a_background_error():
    fitted = sheltie.fit(counting([10, 0], [100, 1e6], [120, 1e6], StatError("mc", [8, 1e3])))
    assert fitted.impacts[0].prefit == pytest.approx((0.8, -0.8), abs=1e-3)
    assert fitted["mc[1]"].constraint == pytest.approx(0.5**0.5, rel=1e-3)
    pulled = sheltie.fit(counting([10, 0], [100, 1e6], [120, 1.002e6], StatError("mc", [8, 1e3])))
    assert pulled["mc[1]"].pull == pytest.approx(1, rel=2e-3)


def test_intervals_and_impacts_stop_at_bounds():
    model = counting(10, 100, 120, StatError("mc", [10]))
    fitted = sheltie.fit(model.with_settings([Setting("mc", bounds=(0.95, 2))]), intervals="mc")
    interval = fitted["mc[0]"].interval
    assert (interval.lower, interval.upper) == pytest.approx((0.95, 1.1), abs=1e-4)
    assert interval.is_cut == (True, False)
    assert fitted.impacts[0].postfit == pytest.approx((0.5, -1), abs=1e-3)


def test_a_conditional_fit_that_beats_the_free_one_is_kept():
    # Both signs of θ raise the second bin, so the likelihood has two minima.
    model = counting([10, 0], [50, 50], [60, 70], HistoSys("both", [50, 70], [50, 62]))
    lowest = best_fit(model)
    fitter, data = lowest.fitter, lowest.likelihood.observed
    other = fitter.fit(data, np.array([1.0, -1.0]), precise=True)
    higher = BestFit(fitter, other.points[0], other.deviance[0])
    assert higher.deviance > lowest.deviance + 0.1
    profiler = Profiler(higher, curvature_at(higher))
    profiler.at(np.array([1]), np.array([0.9]))
    assert best_fit_from(fitter, profiler.lower_point).point == pytest.approx(
        lowest.point, abs=1e-3
    )


def test_choosing_what_is_worked_out():
    fitted = sheltie.fit(two_channels(), impacts=["mc*", "jes"], scan=[2, 0, 1])
    assert len(fitted.impacts) == 6
    assert fitted.scan.mu == (0, 1, 2)
    assert [p.name for p in fitted.parameters if p.interval] == ["mu", "top"]
    q0 = sheltie.significance(two_channels(), sheltie.Asymptotic()).statistic
    assert fitted.scan.statistic[0] == pytest.approx(q0, abs=1e-5)
    bare = sheltie.fit(two_channels(), impacts=(), scan=())
    assert (bare.impacts, bare.scan) == ((), None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"impacts": "jse"}, "did you mean 'jes'"),
        ({"intervals": [3]}, "names or globs"),
        ({"scan": [0, float("nan")]}, "finite numbers"),
        ({"scan": np.arange(20_000)}, "the limit is 10,000"),
        ({"method": "toys"}, "must be Asymptotic"),
        ({"method": sheltie.Toys(ensemble="hybrid")}, "frequentist"),
        ({"method": sheltie.Toys(precision=0.1)}, "no precision"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        sheltie.fit(two_channels(), **options)


@pytest.mark.parametrize("mu", [0, -1.5, 20])
def test_a_fit_with_the_signal_held(mu):
    """One bin with 30 events: the free background takes what the signal leaves."""
    model = counting(1.0, 10.0, 30, NormFactor("k"))
    held = sheltie.fit(model, mu=mu)
    assert (held["mu"].value, held["mu"].status, held.scan, held.impacts) == (mu, "fixed", None, ())
    assert (held["k"].value, held["k"].error) == pytest.approx((3 - mu / 10, 30**0.5 / 10), 1e-4)
    assert (held.digest, held.channels[0].signals) == (model.digest, ("signal",))


def test_the_fit_of_the_background_alone_lies_on_the_scan():
    free, held = sheltie.fit(two_channels(), scan=[0]), sheltie.fit(two_channels(), mu=0)
    rise = held.goodness_of_fit.statistic - free.goodness_of_fit.statistic
    assert rise == pytest.approx(free.scan.statistic[0], abs=1e-4)
    assert held.goodness_of_fit.ndof == free.goodness_of_fit.ndof + 1
    with pytest.raises(InputError, match="μ is held"):
        sheltie.fit(two_channels(), mu=0, impacts="jes")
