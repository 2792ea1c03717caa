from pathlib import Path

import numpy as np
import pytest
from fit_models import counting, two_channels
from scipy import stats
from scipy.special import xlogy

import sheltie
from sheltie import Channel, Model, Sample, Toys


def deviance(n, mean):
    return 2 * np.sum(mean - n + xlogy(n, n / mean), axis=-1)


def test_toys_agree_with_enumeration_where_the_law_does_not():
    means, data = np.array([0.3, 0.2, 0.4]), np.array([2, 0, 1])
    model = Model([Channel("cr", [Sample("rare", means)], data)])
    result = sheltie.fit(model, Toys(seed=1, n_toys=40_000))
    goodness = result.goodness_of_fit
    assert (goodness.statistic, goodness.ndof) == (pytest.approx(deviance(data, means)), 3)
    assert goodness.asymptotic.p == pytest.approx(stats.chi2.sf(goodness.statistic, 3))

    outcomes = np.indices((12, 12, 12)).reshape(3, -1).T
    in_tail = deviance(outcomes, means) >= deviance(data, means) - 1e-9
    exact = stats.poisson.pmf(outcomes, means).prod(axis=1)[in_tail].sum()
    assert abs(goodness.toys.p - exact) < 3 * goodness.toys.p_error
    assert abs(goodness.asymptotic.p - exact) > 10 * goodness.toys.p_error
    assert any("Use the p-value from toys" in note for note in result.notes)


def test_with_many_events_toys_follow_the_law_whatever_the_workers():
    alone, shared = (
        sheltie.fit(two_channels(), Toys(seed=2, n_toys=10_000, workers=workers))
        for workers in (1, 3)
    )
    assert alone == shared
    goodness = alone.goodness_of_fit
    assert (goodness.ndof, goodness.toys.n_failed, goodness.toys.seed) == (3, 0, 2)
    assert abs(goodness.toys.p - goodness.asymptotic.p) < 3 * goodness.toys.p_error


def test_dropped_bins_and_bins_without_anything_are_no_degrees_of_freedom():
    model = counting([5, 5, 5, 0], [20, 20, 20, 0], [30, 20, 99, 0]).drop({"sr": [2]})
    goodness = sheltie.fit(model).goodness_of_fit
    assert goodness.ndof == 1
    assert goodness.statistic == pytest.approx(deviance(np.array([30, 20]), 25.0))


def test_a_fresh_seed_is_reported_and_a_tail_without_toys_is_noted():
    model = counting([5, 5], [100, 100], [30, 200])
    result = sheltie.fit(model, Toys(n_toys=100))
    assert result == sheltie.fit(model, Toys(n_toys=100, seed=result.goodness_of_fit.toys.seed))
    assert any("below about 0.03" in note for note in result.notes)


def test_a_blinded_model_fits_its_asimov_data_and_says_so():
    result = sheltie.fit(sheltie.blind(two_channels()), Toys(seed=1))
    assert result.blinded
    assert result.goodness_of_fit is None
    assert result["mu"].value == pytest.approx(0, abs=1e-5)
    assert result["mu"].error == pytest.approx(result["mu"].expected_error, rel=1e-4)
    assert result.channels[0].data == pytest.approx((62, 36, 13))
    assert "fit to its Asimov data" in str(result)


def test_toys_whose_free_mu_runs_away_are_counted_and_do_not_end_the_fit():
    """Nearly all the signal lies in empty bins, so a deficit elsewhere sends μ far below zero."""
    model = sheltie.load(Path(__file__).parents[3] / "histograms/search.yaml", signal="2400")
    result = sheltie.fit(model, Toys(seed=1), intervals=[], impacts=[])
    toys = result.goodness_of_fit.toys
    assert toys.n_toys == 1000
    assert 0.1 < toys.p < 0.9
    assert bool(toys.n_failed) == any("did not converge" in note for note in result.notes)
