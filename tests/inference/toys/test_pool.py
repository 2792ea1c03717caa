import numpy as np
import pytest
from fit_models import two_channels

from sheltie.engine import Likelihood
from sheltie.inference.plain_toys import map_toys, tail_fraction


def toys(**options):
    likelihood = Likelihood(two_channels())
    blocks = map_toys(likelihood, likelihood.nominal, lambda data: data, **options)
    return likelihood, np.concatenate(list(blocks))


@pytest.mark.parametrize("n_toys", [1, 17, 12_345])
def test_toys_depend_on_the_seed_and_not_on_the_workers(n_toys):
    seen = []
    _, alone = toys(n_toys=n_toys, seed=1, workers=1, progress=lambda *pair: seen.append(pair))
    assert len(alone) == n_toys
    assert seen[-1] == (n_toys, n_toys)
    assert np.array_equal(alone, toys(n_toys=n_toys, seed=1, workers=3)[1])
    assert not np.array_equal(alone, toys(n_toys=n_toys, seed=2, workers=1)[1])


def test_counts_and_auxiliary_data_fluctuate_about_the_point():
    likelihood, data = toys(n_toys=20_000, seed=3, workers=1)
    means = likelihood.expected(likelihood.nominal)
    widths = np.where(likelihood.is_count, np.sqrt(np.abs(means)), likelihood.width)
    assert np.all(np.abs(data.mean(axis=0) - means) < 4 * widths / np.sqrt(len(data)))
    assert data.std(axis=0) == pytest.approx(widths, rel=0.03)
    assert len(np.unique(data, axis=0)) == len(data)


def test_the_error_of_a_tail_is_never_zero():
    assert tail_fraction(25, 100) == pytest.approx((0.25, np.sqrt(0.25 * 0.75 / 100)))
    assert tail_fraction(0, 100) == (0, 0.01)
