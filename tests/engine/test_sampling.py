import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from sheltie import Channel, Lumi, Model, Sample
from sheltie.engine import Likelihood
from sheltie.engine.sampling import draw_data


class Chosen:
    """Stands in for a generator, to reach the uniform numbers that chance would not."""

    def __init__(self, uniforms):
        self.uniforms = np.array(uniforms, float)

    def random(self, shape):
        return np.resize(self.uniforms, shape[::-1]).T.copy()


def likelihood_of(n_bins):
    sample = Sample("b", np.ones(n_bins), [Lumi(0.1)])
    return Likelihood(Model([Channel("c", [sample], np.zeros(n_bins))]))


ONE_BIN = likelihood_of(1)


def quantiles(mean, uniforms):
    """The count and the auxiliary datum for each of `uniforms`."""
    return draw_data(ONE_BIN, np.array([mean, 1.0]), len(uniforms), Chosen(uniforms)).T


def test_counts_are_the_quantiles_of_their_uniform_numbers():
    means = np.geomspace(1e-3, 4000, 101)
    uniforms = np.random.default_rng(1).random((3000, 101))
    counts = draw_data(likelihood_of(101), means, 3000, np.random.default_rng(1))
    assert np.array_equal(counts, stats.poisson.ppf(uniforms, means))


@given(st.floats(-4, np.log10(599)))
def test_every_step_of_the_poisson_law_is_in_its_place(log_mean):
    mean, counts = 10**log_mean, np.arange(1000)
    steps = special.pdtr(counts, mean)
    is_resolved = (steps > 1e-15) & (special.pdtrc(counts + 1, mean) > 1e-10)
    counts, steps = counts[is_resolved], steps[is_resolved]
    if len(counts):
        assert np.array_equal(quantiles(mean, steps * (1 - 1e-11))[0], counts)
        assert np.array_equal(quantiles(mean, steps * (1 + 1e-11))[0], counts + 1)


@pytest.mark.parametrize("mean", [601, 1e4])
def test_steps_of_large_means_are_off_by_a_tiny_share_of_a_count(mean):
    counts = np.round(mean + np.linspace(-5, 5, 41) * np.sqrt(mean))
    steps, margin = special.pdtr(counts, mean), 1e-3 * stats.poisson.pmf(counts, mean)
    assert np.array_equal(quantiles(mean, steps - margin)[0], counts)
    assert np.array_equal(quantiles(mean, steps + margin)[0], counts + 1)


def test_auxiliary_data_are_normal_quantiles():
    tail = np.geomspace(2.0**-53, 0.5, 500)
    uniforms = np.concatenate([tail, 1 - tail])
    normals = (quantiles(1.0, uniforms)[1] - 1) / 0.1
    assert normals == pytest.approx(special.ndtri(uniforms), rel=1e-8, abs=1e-12)


@pytest.mark.parametrize("mean", [1e-300, 1e-9, 0.3, 20, 599, 601, 1e15])
def test_the_extreme_uniform_numbers_give_sane_counts(mean):
    low, high = quantiles(mean, [0, 1 - 2.0**-53])[0]
    assert max(mean - 9 * mean**0.5, 0) <= low <= mean
    assert np.floor(mean) <= high <= mean + 9 * mean**0.5 + 20


def test_huge_means():
    counts = draw_data(ONE_BIN, np.array([1e11]), 5000, np.random.default_rng(1))[:, 0]
    assert stats.kstest(counts, stats.poisson(1e11).cdf).pvalue > 0.01


def test_each_data_set_may_have_its_own_means():
    means = np.random.default_rng(2).lognormal(1, 2, (500, 19))
    counts = draw_data(likelihood_of(19), means, 500, np.random.default_rng(1))
    assert np.array_equal(
        counts, stats.poisson.ppf(np.random.default_rng(1).random((500, 19)), means)
    )


@pytest.mark.parametrize("mean", [0.0, -3.0])
def test_a_mean_of_zero_or_less_gives_no_events(mean):
    assert not quantiles(mean, np.linspace(0, 0.999999, 100))[0].any()
