import json

import numpy as np
import pytest
from scipy import stats
from shift_models import counting, regions

import sheltie
from sheltie import Asymptotic, InputError, Toys


def test_counting_in_closed_form():
    data = np.array([450, 10_000, 2_500])
    result = sheltie.wilks(counting(*data), Asymptotic(), restrict={"mu": 0})
    means = np.array([400, 10_000, 2_500]) * data.sum() / 12_900
    assert (result.chi2, result.ndof) == pytest.approx((2 * data @ np.log(data / means), 1))
    assert result.asymptotic.p == pytest.approx(stats.chi2.sf(result.chi2, 1))
    assert result.quadratic_chi2 == pytest.approx(result.chi2, rel=0.05)
    assert [p.extended for p in result.parameters] == pytest.approx([0.5, 1])


def test_holding_every_parameter():
    data = np.array([450, 10_100, 2_525])
    result = sheltie.wilks(counting(*data), Toys(n_toys=50, seed=1), restrict={"*": 1})
    means = np.array([500, 10_000, 2_500])
    deviance = 2 * np.sum(data * np.log(data / means) - data + means)
    assert (result.chi2, result.ndof) == pytest.approx((deviance, 2))


@pytest.mark.parametrize(
    ("restrict", "ndof"), [({"mu": 1.05}, 1), ({"rate_*": 0.5}, 4), ({"k": 1, "shape": 1}, 2)]
)
def test_toys_follow_wilks_and_equation_29(restrict, ndof):
    n = 4000
    result = sheltie.wilks(regions(), Toys(n_toys=n, seed=1), restrict=restrict)
    assert (result.ndof, result.toys.n_failed) == (ndof, 0)
    assert result.quadratic_chi2 == pytest.approx(result.chi2, rel=0.02)
    assert abs(result.toys.p - result.asymptotic.p) < 3 * result.toys.p_error
    law = stats.chi2.cdf(result.histogram.edges[1:], ndof)
    assert np.abs(np.cumsum(result.histogram.fractions) - law).max() < 1.63 / n**0.5
    for p in result.parameters:
        error = p.sigma / n**0.5
        assert abs(p.toy_sigma - p.sigma) < 3 * error + 0.01 * p.extended_error
    assert sheltie.Wilks.from_dict(json.loads(result.to_json())) == result


def test_it_prints_and_plots():
    result = sheltie.wilks(regions(), Toys(n_toys=50, seed=1), restrict={"mu": 0.9})
    assert "mu = 0.9" in str(result) and "Wilks' test (50 toys, seed 1)" in str(result)
    assert result.plot().axes[0].get_xlabel() == "shift of mu"


@pytest.mark.parametrize(
    ("restrict", "message"),
    [
        ({}, "names and values"),
        ({"nu": 0}, "no free parameter"),
        ({"k": -1}, "must lie between"),
        ({"mu": np.nan}, "to a number"),
    ],
)
def test_bad_restrictions_are_refused(restrict, message):
    with pytest.raises(InputError, match=message):
        sheltie.wilks(regions(), Asymptotic(), restrict=restrict)
