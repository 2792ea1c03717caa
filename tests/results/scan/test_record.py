import csv
import io
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

from sheltie import Comparison, InputError, Limit, PointResult, Scan, Theory, read_results
from sheltie.results.limit.record import CLsCurve
from sheltie.results.scan.zero_crossings import negative_ranges

SETTINGS = {"method": "both", "statistic": "qtilde", "ensemble": "frequentist", "cl": 0.95}
BAND = np.array([0.5, 0.75, 1, 1.5, 2])


def point(mu, name=None, blind=False, **coordinates):
    """Toy limits of `mu`, and asymptotic ones of half that."""
    name = name or str(coordinates)
    if mu is None:
        return PointResult(name, coordinates, error="broken")

    def limit(value, **more):
        numbers = {
            "observed": None if blind else value,
            "expected": tuple(map(float, value * BAND)),
        }
        curve = CLsCurve((), None, ())
        return Limit(digest="d", settings={"poi": "mu"}, curve=curve, **numbers, **more)

    errors = {"observed_error": None if blind else mu / 100, "expected_error": (mu / 100,) * 5}
    toys = limit(mu, n_toys=10, n_failed=0, seed=1, **errors)
    return PointResult(name, coordinates, Comparison.of(limit(mu / 2), toys))


def scan_of(*points):
    return Scan.of(points, SETTINGS, 1)


def line(*mus, **more):
    return scan_of(*(point(mu, m=100.0 * (k + 1), **more) for k, mu in enumerate(mus)))


def plane(limit, xs=(0, 1, 2, 3), ys=(0, 1, 2, 3), **more):
    return scan_of(*(point(limit(x, y), x=x, y=y, **more) for x in xs for y in ys))


def texts(figure):
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


def test_excluded_ranges_end_where_the_logarithm_crosses():
    scan = line(0.5, 2, 4, 0.25)
    assert np.allclose(scan.excluded(), [(100, 150), (350, 400)])
    assert np.allclose(scan.excluded("asymptotic"), [(100, 200), (325, 400)])
    assert np.allclose(scan.excluded(which="plus2"), [(375, 400)])
    assert "Excluded (toys): observed m 100 to 150 and 350 to 400" in str(scan)


def test_nothing_is_claimed_next_to_a_point_without_a_result():
    assert line(0.5, 0.5, None, 0.5, None).excluded() == [(100, 200), (400, 400)]
    holed = plane(lambda x, y: None if (x, y) == (1, 1) else math.exp(x - 1.2))
    vertices = np.concatenate(holed.contours())
    assert np.allclose(vertices[:, 0], 1.2)
    assert np.abs(vertices[:, 1] - 1).min() > 0.7


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=12))
def test_ranges_hold_the_negative_points_and_no_positive_ones(values):
    x, values = np.arange(float(len(values))), np.round(values, 3)
    ranges = negative_ranges(x, values)
    for position, value in zip(x, values, strict=True):
        assert value == 0 or any(a <= position <= b for a, b in ranges) == (value < 0)


def test_a_variable_spaced_by_factors_is_interpolated_in_its_logarithm():
    couplings = (1e-8, 1e-7, 1e-6, 1e-5)
    scan = scan_of(*(point(3e-8 / g, g=g) for g in couplings))
    assert scan.excluded() == [(pytest.approx(3e-8), 1e-5)]
    grid = plane(lambda x, y: 3e-8 / y, ys=couplings)
    assert np.allclose(grid.contours()[0][:, 1], 3e-8, rtol=1e-3, atol=0)
    assert grid.plot().axes[0].get_yscale() == "log"


def test_a_theory_turns_limits_into_cross_sections():
    scan = line(0.5, 2)
    normalised = scan.with_theory(Theory([0, 100, 150, 200], [9, 8, 7, 1]))
    assert np.allclose(normalised.limits(), [4, 2])
    assert np.allclose(normalised.excluded(), scan.excluded())
    # Signals of 2 pb each give limits of 1 and 4 pb, which meet this prediction at 175.
    fixed = scan.with_theory(Theory([100, 175, 200], [50, 2**1.5, 1], reference=2))
    assert np.allclose(fixed.limits(), [1, 4])
    assert np.allclose(fixed.excluded(), [(100, 175)])
    grid = plane(lambda x, y: 1.0).with_theory(Theory([0, 3], [math.e, math.e**-2], "Y", 1))
    assert np.allclose(grid.contours()[0][:, 1], 1)


def test_axes_are_the_variables_that_vary():
    assert line(1, 2, width=5).axes == ("m",)
    assert scan_of(*(point(1, a=k, b=k + 10) for k in range(4))).axes == ("a",)
    assert plane(math.hypot, xs=(1, 2)).with_axes("y", "x").places[1].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: line(1, 2).contours(), "has excluded ranges"),
        (lambda: line(1, 2).excluded("exact"), "no 'exact' limits"),
        (lambda: line(1, 2, blind=True).excluded(), "no 'observed' limits"),
        (lambda: line(1, 2).with_axes("mass"), "no variable 'mass'"),
        (lambda: line(1, 2).with_theory(Theory([100, 150], [1, 1])), "covers m from 100 to 150"),
        (lambda: plane(max, xs=(1, 2)).with_axes("x"), "same x"),
        (lambda: plane(max, xs=(1, 2)).with_theory(Theory([0, 3], [1, 1])), "named x or y"),
        (lambda: scan_of(point(1, "a"), point(2, "b")).plot(), "no coordinates"),
        (lambda: scan_of(point(1, a=1, b=1, c=1), point(1, a=2, b=2, c=2)).plot(), "choose"),
        (lambda: line(None, None).plot(), "no point has a result"),
        (lambda: line(1).write_table("limits.xlsx"), "must end in"),
    ],
)
def test_what_cannot_be_shown_is_refused(use, message):
    with pytest.raises(InputError, match=message):
        use()


def test_tables_hold_every_number_and_keep_names_as_text(tmp_path):
    scan = scan_of(point(1 / 3, "=a_$1", m=1), point(None, "b\x1b[2J", m=2), point(2, "c"))
    scan = scan.with_theory(Theory([1, 2], [5, 4]))
    first, second, third = csv.DictReader(io.StringIO(scan.to_csv()))
    assert (first["name"], float(first["toys_observed"])) == ("'=a_$1", 1 / 3)
    assert (float(first["ratio_plus2"]), first["verdict"]) == (0.5, "disagree")
    assert float(first["cross_section_unit"]) == pytest.approx(5)
    assert (second["toys_median"], second["error"], third["m"]) == ("", "broken", "")
    assert r"=a\_\$1 & $1$ & $0.3333 \pm 0.0033$" in scan.to_latex()
    assert "\x1b" not in str(scan) + scan.to_csv() + scan.to_latex()

    scan.write_table(path := tmp_path / "scan.JSON")
    assert json.loads(path.read_text())["excluded"]["toys"]["observed"] == [[1, 1]]
    assert read_results(path).to_dict() == scan.to_dict()


def test_the_limit_plot_shows_the_numbers():
    scan = line(0.5, 2, None, 3).with_theory(Theory([100, 400], [8, 1]))
    figure = scan.plot(xlabel="m in $")
    top, bottom = figure.axes
    lines = {line.get_label(): line.get_ydata() for line in top.lines}
    assert np.allclose(lines["Observed, toys"], [4, 8, np.nan, 3], equal_nan=True)
    assert np.allclose(lines["Expected, asymptotic"], [2, 4, np.nan, 1.5], equal_nan=True)
    assert np.allclose(lines["Theory"], [8, 4, 2, 1])
    assert np.nanmean(bottom.containers[0].lines[0].get_ydata().astype(float)) == 0.5
    assert {"Excluded: 100 to 150", "Expected ±2σ, toys", r"m in \$"} <= texts(figure)


def test_blinded_plots_and_tables_have_nothing_observed():
    for scan in (line(0.5, blind=True), plane(lambda x, y: 0.5 + x, blind=True)):
        assert "observed" not in (str(scan) + " ".join(texts(scan.plot()))).casefold()


def test_the_contour_plot_shows_both_methods(tmp_path):
    scan = plane(lambda x, y: None if x == y == 3 else math.exp(x - 1.5))
    figure = scan.plot(tmp_path / "contours.pdf")
    lines = {line.get_label(): line.get_xdata() for line in figure.axes[0].lines}
    assert np.nanmean(lines["Observed, toys"]) == pytest.approx(1.5)
    assert np.nanmean(lines["Observed, asymptotic"]) == pytest.approx(1.5 + math.log(2))
    assert lines["No result"].tolist() == [3]
    assert figure.axes[1].collections[0].get_array().mean() == pytest.approx(0.5)
    assert (tmp_path / "contours.pdf").read_bytes().startswith(b"%PDF")


def test_a_theory_is_not_carried_over_to_another_axis():
    scan = scan_of(*(point(mu, m=m, width=m / 10) for mu, m in ((0.5, 100), (2, 200))))
    with_theory = scan.with_theory(Theory([100, 200], [8, 1], reference=2))
    assert with_theory.with_axes("m").excluded() == with_theory.excluded()
    with pytest.raises(InputError, match="the theory is over m, and the scan over width"):
        with_theory.with_axes("width")
