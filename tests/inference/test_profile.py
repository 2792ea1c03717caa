"""Fits under hypotheses, for one data set and for a batch."""

import numpy as np
import pytest
from exact import counting, on_off
from scipy.special import xlogy

from sheltie.inference.analysis import Analysis
from sheltie.inference.hypothesis import FREE, Hypothesis
from sheltie.inference.profile import Profile
from sheltie.inference.statistics import STATISTICS


def test_held_values_and_ranges_give_the_poisson_deviance():
    analysis = Analysis(counting(2, 3, 9), "frequentist")
    capped = Hypothesis(ranges=frozendict({analysis.poi: (0.0, 2.0)}))
    fits = analysis.data.fit_each([analysis.at(0), analysis.at(5), capped, FREE])
    yields = np.array([3, 13, 7, 9])
    assert fits.points[:, analysis.poi] == pytest.approx([0, 5, 2, 3], abs=1e-3)
    assert fits.deviance == pytest.approx(2 * (yields - 9 + xlogy(9, 9 / yields)), abs=1e-6)


@pytest.mark.parametrize("name", STATISTICS)
def test_a_statistic_is_the_same_on_toys_as_on_data(name):
    analysis = Analysis(on_off(5, 8, 16, 11), "frequentist")
    statistic, fitter = STATISTICS[name](analysis.poi, name == "q0"), analysis.fitter
    means = analysis.likelihood.expected(analysis.truths([1])[0])
    toys = np.random.default_rng(1).poisson(means, (20, len(means))).astype(float)
    tested = [analysis.at(1), analysis.at(2)]
    together = statistic.values(Profile(fitter, toys), tested, np.ones((20, 2), bool)).values
    alone = [statistic.of(Profile(fitter, toy), [1, 2]) for toy in toys]
    assert together == pytest.approx(np.array(alone), abs=1e-4)
