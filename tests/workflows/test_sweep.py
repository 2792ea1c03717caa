import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import norm, poisson

import sheltie
from sheltie import Asymptotic, Channel, InputError, Model, NormFactor, Sample, StatError, Toys

TOYS = Toys(precision=0.02, seed=5, workers=1)


def counting(background, signal=1.0):
    samples = [Sample("s", [signal], [NormFactor("mu")]), Sample("b", [background])]
    return Model([Channel("sr", samples, [background])], poi="mu")


def exact_limit(b):
    return brentq(lambda s: poisson.cdf(b, b + s) / poisson.cdf(b, b) - 0.05, 0, 1e3)


def asymptotic_limit(b):
    return brentq(lambda s: 2 * (s - b * np.log1p(s / b)) - norm.ppf(0.975) ** 2, 0, 1e3)


@pytest.fixture(scope="module")
def curve():
    return sheltie.sweep(counting, {"background": [1000, 1, 30]}, TOYS)


@pytest.fixture(scope="module")
def grid():
    return sheltie.sweep(counting, {"b": [1, 1000], "$s": [4, 1, -1e20]}, TOYS)


def test_a_counting_experiment_has_its_exact_ratio_at_each_point(curve):
    for point in curve.points:
        b = point.coordinates["background"]
        assert point.asymptotic.observed == pytest.approx(asymptotic_limit(b), rel=1e-4)
        expected = asymptotic_limit(b) / exact_limit(b)
        assert abs(point.ratio.observed - expected) < 3.5 * point.ratio.observed_error
        assert point.toys.observed_error <= 0.02 * point.toys.observed
    assert curve["background = 1"].verdict == "disagree"


@given(st.lists(st.integers(1, 500), min_size=1, max_size=2, unique=True), st.floats(0.1, 50))
def test_two_variables_reach_the_family_in_their_order(backgrounds, signal):
    variables = {"b": np.array(backgrounds), "a": iter([signal])}
    sweep = sheltie.sweep(counting, variables, Asymptotic(), workers=1)
    limits = [asymptotic_limit(b) / signal for b in backgrounds]
    assert_allclose([point.asymptotic.observed for point in sweep.points], limits, rtol=1e-4)


def test_a_point_depends_neither_on_the_others_nor_on_the_workers(curve):
    other = sheltie.sweep(counting, {"background": [30.0, 1]}, TOYS, workers=2)
    assert other.points == curve.points[:0:-1]


def test_a_bad_point_keeps_its_error_and_stops_nothing(grid):
    assert [point.coordinates["$s"] for point in grid.failed] == [-1e20] * 2
    assert "must lie between" in grid.failed[0].error
    assert "no result" in str(grid)


def test_a_saved_sweep_is_continued_and_read_back(curve, tmp_path):
    sheltie.sweep(counting, {"background": [1000]}, TOYS, output=tmp_path)
    steps = []
    continued = sheltie.sweep(
        counting,
        {"background": [1000, 1, 30]},
        TOYS,
        output=tmp_path,
        progress=lambda done, total: steps.append((done, total)),
    )
    assert steps == [(1, 3), (2, 3), (3, 3)]
    assert continued.to_json() == curve.to_json() == sheltie.read_results(tmp_path).to_json()


def test_json_and_csv_hold_every_number(grid):
    assert sheltie.Sweep.from_dict(json.loads(grid.to_json())).to_json() == grid.to_json()
    first = next(csv.DictReader(io.StringIO(grid.to_csv())))
    assert float(first["ratio_median_error"]) == grid.points[0].ratio.expected_error[2]
    assert (first["b"], first["verdict"]) == ("1.0", "disagree")


def test_the_curves_show_limits_above_ratios_in_rising_order(curve, tmp_path):
    limits, ratios = curve.plot(tmp_path / "sweep.png").axes
    points = [curve.points[k] for k in (1, 2, 0)]
    assert_allclose(limits.lines[0].get_ydata(), [p.asymptotic.observed for p in points])
    drawn = ratios.containers[1].lines[0]
    assert_allclose(np.array(drawn.get_xdata(), float), [1, 30, 1000])
    assert_allclose(np.array(drawn.get_ydata(), float), [p.ratio.expected[2] for p in points])
    assert ratios.get_xscale() == "log"


def test_the_map_has_the_first_variable_across_and_gaps_for_bad_points(grid, tmp_path):
    ratios = sheltie.plot_sweeps({"$a": grid}, tmp_path / "map.png", which="observed").axes[1]
    cells = ratios.images[0].get_array()
    assert cells.mask.tolist() == [[True, True], [False, False], [False, False]]
    assert cells[2, 0] == grid["b = 1 & $s = 4"].ratio.observed
    assert ratios.get_ylabel() == r"\$s"


@pytest.mark.parametrize("variables", [{"b": [3]}, {"b": [3], "s": [1]}])
@pytest.mark.parametrize("method", [Asymptotic(), TOYS])
def test_one_method_alone_has_no_ratio_to_plot(variables, method):
    figure = sheltie.sweep(counting, variables, method, compare=False).plot()
    assert not any("/" in axes.get_ylabel() for axes in figure.axes)


def test_what_cannot_be_plotted_is_refused(curve, grid):
    with pytest.raises(InputError, match="same variables"):
        sheltie.plot_sweeps({"a": curve, "b": grid})
    blinded = sheltie.sweep(lambda b: sheltie.blind(counting(b)), {"b": [1]}, Asymptotic())
    with pytest.raises(InputError, match="no observed limit"):
        sheltie.plot_sweeps({"a": blinded}, which="observed")
    with pytest.raises(sheltie.ComputationError, match="nothing to plot"):
        sheltie.sweep(counting, {"b": [-1]}).plot()


@pytest.mark.parametrize(
    ("family", "variables", "message"),
    [
        (counting(1), {"b": [1]}, "must be a function"),
        (counting, {}, "one or two variables"),
        (counting, {"a": [1], "b": [1], "c": [1]}, "one or two variables"),
        (counting, {"b": 3}, "needs a list"),
        (counting, {"b": []}, "no values"),
        (counting, {"b": [1, float("inf")]}, "finite numbers"),
        (counting, {"b": [1, 1.0]}, "two points"),
    ],
)
def test_a_bad_sweep_is_refused_at_once(family, variables, message):
    with pytest.raises(InputError, match=message):
        sheltie.sweep(family, variables, TOYS)


def test_smearing_that_is_not_fitted_lowers_the_ratio_by_the_root_of_the_variance():
    def smeared(entries):
        errors = np.full(4, 2500 / np.sqrt(entries / 4))
        samples = [
            Sample("s", [5, 10, 20, 40], [NormFactor("mu")]),
            Sample("b", [2500] * 4, [StatError("mc", errors)]),
        ]
        model = Model([Channel("sr", samples, [2500] * 4)], poi="mu")
        return model.with_template_statistics("smeared")

    method = Toys(statistic="tevatron", ensemble="hybrid", precision=0.02, seed=2, workers=1)
    for point in sheltie.sweep(smeared, {"entries": [1e4, 1e5]}, method).points:
        expected = (1 + 1e4 / point.coordinates["entries"]) ** -0.5
        assert abs(point.ratio.expected[2] - expected) < 3.5 * point.ratio.expected_error[2]
