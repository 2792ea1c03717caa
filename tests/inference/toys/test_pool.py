"""The pool's plain toys."""

import numpy as np
import pytest
from fit_models import two_channels

from sheltie import Toys
from sheltie.inference.fit.best_fit import FitStatistic, best_fit
from sheltie.inference.statistics import Outcome
from sheltie.inference.toys.tails import binomial_error


class FirstCount(FitStatistic):
    """The count in the first bin, with the whole toy as its details."""

    needs_fits = False

    def values(self, profile, tested, needed):
        return Outcome(np.tile(profile.data[:, :1], len(tested)), profile.data)


@pytest.fixture(scope="module")
def best():
    return best_fit(two_channels())


def toys(best, n_toys, progress=None, **options):
    (tails,), _ = best.tails(FirstCount(), [70], Toys(**options), n_toys, progress)
    return tails.tally.details


@pytest.mark.parametrize("n_toys", [1, 17, 12_345])
def test_toys_depend_on_the_seed_and_not_on_the_workers(best, n_toys):
    seen = []
    alone = toys(best, n_toys, lambda *pair: seen.append(pair), seed=1, workers=1)
    assert len(alone) == n_toys
    assert seen[-1] == (n_toys, n_toys)
    assert np.array_equal(alone, toys(best, n_toys, seed=1, workers=3))
    assert not np.array_equal(alone, toys(best, n_toys, seed=2, workers=1))


def test_counts_and_auxiliary_data_fluctuate_about_the_point(best):
    likelihood, data = best.likelihood, toys(best, 20_000, seed=3, workers=1)
    means = likelihood.expected(best.point)
    widths = np.where(likelihood.is_count, np.sqrt(np.abs(means)), likelihood.width)
    assert np.all(np.abs(data.mean(axis=0) - means) < 4 * widths / np.sqrt(len(data)))
    assert data.std(axis=0) == pytest.approx(widths, rel=0.03)
    assert len(np.unique(data, axis=0)) == len(data)


def test_each_tail_is_the_share_of_the_same_toys_with_ties_included(best):
    observed = [0, 60, 75, 1000]
    tails, seed = best.tails(FirstCount(), observed, Toys(seed=1), 3001, None)
    for value, own in zip(observed, tails, strict=True):
        tail, p = own.plain(seed), np.mean(tails[0].tally.details[:, 0] >= value)
        assert (tail.p, tail.p_error) == pytest.approx((p, binomial_error(p, 3001)))
        assert (tail.n_toys, tail.n_failed, tail.seed) == (3001, 0, 1)


def test_the_error_of_a_tail_is_never_zero():
    assert binomial_error(0.25, 100) == pytest.approx(np.sqrt(0.25 * 0.75 / 100))
    assert binomial_error(0, 100) == binomial_error(1, 100) == 0.01
