import numpy as np
import pytest
from scipy import stats

from sheltie import Channel, Lumi, Model, Sample
from sheltie.engine import Likelihood
from sheltie.engine.sampling import draw_data


def draw(mean, n):
    likelihood = Likelihood(Model([Channel("c", [Sample("b", [mean], [Lumi(0.1)])], [0])]))
    return draw_data(
        likelihood, likelihood.expected(likelihood.nominal), n, np.random.default_rng(1)
    )


@pytest.mark.parametrize("mean", [1e-3, 0.7, 12.5, 90, 4000, 3e6])
def test_tables_invert_the_poisson_law_exactly(mean):
    uniforms = np.random.default_rng(1).random((20_000, 2))[:, 0]
    assert np.array_equal(draw(mean, 20_000)[:, 0], stats.poisson.ppf(uniforms, mean))


def test_huge_means_and_auxiliary_data():
    counts, lumi = draw(1e11, 5000).T
    assert stats.kstest(counts, stats.poisson(1e11).cdf).pvalue > 0.01
    assert stats.kstest(lumi, stats.norm(1, 0.1).cdf).pvalue > 0.01


def test_a_mean_of_zero_gives_no_events():
    assert not draw(0.0, 1000)[:, 0].any()
