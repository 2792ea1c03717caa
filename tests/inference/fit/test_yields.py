import numpy as np
import pytest
from fit_models import counting, two_channels

import sheltie
from sheltie import InputError, NormSys, StatError


def test_yields_at_named_values_move_fixed_parameters_too():
    model = counting([1, 2], [10, 20], [9, 9], NormSys("rate", 1.2, 0.9), StatError("mc", [1, 1]))
    assert sheltie.yields(model)["sr"]["background"] == pytest.approx([10, 20])
    moved = sheltie.yields(model.stat_only(), {"mu": -2, "rate": 1, "mc": [0.5, 2]})["sr"]
    assert moved["signal"] == pytest.approx([-2, -4])
    assert moved["background"] == pytest.approx([6, 48])


@pytest.mark.parametrize(
    ("values", "message"),
    [({"jse": 1}, "did you mean 'jes'"), ({"mc": [1, 1]}, "3 are needed"), ({"mu": "x"}, "finite")],
)
def test_bad_values_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        sheltie.yields(two_channels(), values)


def test_errors_before_the_fit_come_from_the_constraints():
    model = counting(
        [1, 2], [10, 20], [9, 25], NormSys("rate", 1.1, 1 / 1.1), StatError("mc", [3, 4])
    )
    prefit = sheltie.fit(model).channels[0].prefit
    rate = np.log(1.1) * np.array([10, 20])
    assert prefit.total.values == pytest.approx((11, 22))
    assert prefit.total.errors == pytest.approx(np.hypot(rate, [3, 4]), rel=1e-4)
    assert prefit.total.sum_error == pytest.approx(np.hypot(rate.sum(), 5), rel=1e-4)
    assert prefit.samples["signal"].errors == (0, 0)


def test_errors_after_the_fit_follow_from_the_dense_covariance():
    model = two_channels()
    result = sheltie.fit(model)
    names, matrix = result.covariance.names, np.array(result.covariance.curvature)

    def table(channel, name, step):
        values = result.values | {name: result[name].value + step}
        rows = list(sheltie.yields(model, values)[channel].values())
        rows = np.array([*rows, sum(rows)])
        return np.column_stack([rows, rows.sum(axis=1)])

    for channel in result.channels:
        slopes = [
            (table(channel.name, n, 1e-6) - table(channel.name, n, -1e-6)) / 2e-6 for n in names
        ]
        errors = np.einsum("psb,pq,qsb->sb", slopes, matrix, slopes) ** 0.5
        found = [*channel.postfit.samples.values(), channel.postfit.total]
        assert np.array([(*y.errors, y.sum_error) for y in found]) == pytest.approx(
            errors, rel=1e-4
        )
        assert np.array([(*y.values, y.sum) for y in found]) == pytest.approx(
            table(channel.name, "mu", 0)
        )
