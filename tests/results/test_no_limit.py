"""Results in which a limit or a significance is infinite, or a method has no number."""

import csv
import io
import json
from dataclasses import replace
from math import exp, inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from matplotlib.text import Text

from sheltie import (
    Comparison,
    HypothesisTest,
    Limit,
    PointResult,
    Scan,
    SideBySide,
    Significance,
    Sweep,
    Theory,
    read_results,
)
from sheltie.results.hypothesis.record import Distributions
from sheltie.results.limit.record import BAND, CLsCurve
from sheltie.results.scan.zero_crossings import negative_ranges

pytestmark = pytest.mark.filterwarnings("error")

SETTINGS = {"poi": "mu", "statistic": "qtilde", "ensemble": "frequentist", "cl": 0.95}
COMMON = {"digest": "d", "settings": SETTINGS | {"quantiles": list(BAND), "mu": 1.0}}
TOYS = {"n_toys": 1000, "n_failed": 0, "seed": 1}
MUS = (0.5, 1.0, 2.0, 4.0, 8.0, 1000.0)


def limit(method, observed, *expected):
    """CLs falls exponentially to 0.05 at each limit, or levels off above it."""

    def curve(x):
        return tuple(0.05 ** (mu / x) if x < inf else 0.2 + 0.8 * exp(-mu) for mu in MUS)

    curves = CLsCurve(MUS, observed and curve(observed), tuple(map(curve, expected)))
    found = Limit(**COMMON, observed=observed, expected=expected, curve=curves)
    errors = {
        "observed_error": observed and observed / 1000,
        "expected_error": tuple(x / 1000 for x in expected),
    }
    return replace(found, **TOYS, **errors) if method == "toys" else found


def both(asymptotic, toys=None):
    return Comparison.of(limit("asymptotic", *asymptotic), limit("toys", *(toys or asymptotic)))


def unbounded(blinded=False):
    methods = ("asymptotic", "toys")
    return Comparison.of(*(Limit.unbounded(m, **COMMON, blinded=blinded, seed=1) for m in methods))


def point(mu, **coordinates):
    """The +2σ limit is missing from mu = 3 on, and all limits are where mu is infinite."""
    band = mu / 2, mu * 0.75, mu, mu * 1.5, mu * 2 if mu < 3 else inf
    result = unbounded() if mu == inf else both((mu, *band))
    return PointResult(str(coordinates), coordinates, result)


def line(*mus, kind=Scan):
    points = [point(mu, m=100.0 * (k + 1)) for k, mu in enumerate(mus)]
    return kind.of(points, SETTINGS | {"method": "both"}, 1)


def plane(mu, kind=Scan):
    points = [point(mu(x, y), x=x, y=y) for x in range(5) for y in range(5)]
    return kind.of(points, SETTINGS | {"method": "both"}, 1)


def texts(record):
    figure = record.plot()
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


def stored(record, folder):
    (path := folder / "result.json").write_text(record.to_json(), encoding="utf-8")
    return read_results(path)


@pytest.mark.parametrize("method", ["asymptotic", "toys"])
@pytest.mark.parametrize("observed", [None, 2.0, inf])
def test_no_limit_is_null_in_json_and_infinite_again(method, observed, tmp_path):
    record = limit(method, observed, 1, 2, 3, 4, inf)
    numbers = json.loads(record.to_json())[method]
    assert numbers["expected"] == [1, 2, 3, 4, None]
    assert numbers.get("observed", "absent") == {None: "absent", 2: 2, inf: None}[observed]
    assert stored(record, tmp_path) == record


@pytest.mark.parametrize("blinded", [False, True])
def test_a_model_that_excludes_nothing(blinded, tmp_path):
    record = unbounded(blinded)
    assert stored(record, tmp_path) == record
    assert (record.toys.n_toys, record.asymptotic.seed, record.verdict) == (0, None, "agree")
    assert (record.toys.n_drawn, record.asymptotic.n_drawn) == (0, None)
    assert record.toys.observed == record.toys.observed_error == (None if blinded else inf)
    assert ("observed" in record.to_dict()["ratio"]) != blinded
    assert str(record).count("no limit") == 12 - 2 * blinded and "Monte Carlo" not in str(record)
    assert "Toys, expected median: no limit" in texts(record)


def test_every_kind_of_table_shows_the_missing_limit():
    (table,) = both((2, 1, 2, 3, 4, inf), (2, 1, 2, 3, 4, 5)).tables()
    assert " ".join(table.text().splitlines()[7].split()).endswith("0.0050 no limit - disagree")
    assert r"& no limit & - & disagree \\" in table.latex() and ">no limit<" in table.html()
    assert table.csv().splitlines()[-1] == "expected +2σ,5,0.005,inf,,,disagree"


@pytest.mark.parametrize(
    ("asymptotic", "toys", "verdict", "advice"),
    [
        (inf, inf, "agree", "Neither method gives any observed limit. Otherwise they agree"),
        (2, inf, "disagree", "The toys give no observed limit, so do not quote"),
        (inf, 2, "disagree", "The asymptotics give no observed limit, but the toys do"),
    ],
)
def test_the_verdict_without_a_ratio(asymptotic, toys, verdict, advice):
    record = both((asymptotic, 1, 2, 3, 4, 5), (toys, 1, 2, 3, 4, 5))
    ratio = record.to_dict()["ratio"]
    assert (ratio["observed"], ratio["observed_error"], ratio["expected"][2]) == (None, None, 1)
    assert record.verdict == ratio["observed_verdict"] == verdict
    assert record.advice.startswith(advice)


def test_an_edge_that_only_one_method_has_leaves_the_verdict():
    record = both((2, 1, 2, 3, 4, 5), (2, 1, 2, 3, 4, inf))
    assert (record.verdict, record.ratio.expected_verdict[4]) == ("agree", "disagree")
    assert record.advice.endswith("only one method has a limit at an edge.")
    assert record.plot().axes[0].get_xlim() == (0, 5.5)


def test_the_legend_fits_its_figure():
    figure = both((inf, 1, 2, 3, inf, inf)).plot()
    figure.draw_without_rendering()
    assert figure.legends[0].get_window_extent().width < figure.bbox.width


def test_an_excluded_range_ends_at_the_last_point_before_one_without_a_limit(tmp_path):
    scan = line(inf, 0.5, 0.5, inf, 0.5, 2)
    assert scan.excluded() == [(200, 300), (500, pytest.approx(550))] and not scan.failed
    assert stored(scan, tmp_path).to_dict() == scan.to_dict()
    theory = scan.with_theory(Theory([100, 150, 350, 600], [9, 8, 4, 1]))
    assert np.allclose(theory.excluded(), scan.excluded())
    assert "inf" not in str(theory) and "no result" not in str(theory)
    row = next(csv.DictReader(io.StringIO(scan.to_csv())))
    assert (row["toys_plus2"], row["toys_plus2_error"], row["ratio_plus2"]) == ("inf", "inf", "")
    assert line(inf).to_csv().splitlines()[0] == line(1).to_csv().splitlines()[0]


@given(st.lists(st.sampled_from([-2, -0.5, 1, inf]), min_size=1, max_size=8))
def test_no_range_reaches_towards_a_point_without_a_limit(values):
    x, values = np.arange(float(len(values))), np.array(values, float)
    for start, end in negative_ranges(x, values):
        assert all(p <= start - 1 or p >= end + 1 for p in x[np.isinf(values)])


def test_a_contour_closes_on_the_last_excluded_points():
    scan = plane(lambda x, y: 0.5 if 1 <= x <= 3 and 1 <= y <= 3 else inf)
    (contour,) = scan.contours()
    assert np.array_equal(contour[0], contour[-1]) and Path(contour).contains_point((2, 2))
    assert np.allclose(np.abs(contour - 2).max(axis=1), 1, atol=0.02)
    assert np.abs(contour - 2).max() < 1 + 1e-6
    assert "Not excluded: no limit" in texts(scan) and "9 of 25 points" in str(scan)


def test_a_contour_is_unchanged_away_from_a_point_without_a_limit():
    (contour,) = plane(lambda x, y: inf if (x, y) == (2, 0) else exp(x - 1.5)).contours()
    assert np.allclose(contour[contour[:, 1] >= 1, 0], 1.5)
    assert contour[contour[:, 1].argmin()] == pytest.approx((1, 0), abs=0.02)


def test_a_band_without_an_upper_edge_runs_off_the_top():
    axes = line(0.5, 1, 3, 4).plot().axes[0]
    reach = max(p.vertices[:, 1].max() for band in axes.collections for p in band.get_paths())
    assert reach == axes.get_ylim()[1] > 6


@pytest.mark.parametrize("kind", [Scan, Sweep])
@pytest.mark.parametrize("others", [0.5, inf])
def test_plots_of_many_points_name_those_without_a_limit(kind, others):
    grid = plane(lambda x, y: inf if x > 2 else others, kind)
    for record in (line(others, inf, others, kind=kind), line(inf, kind=kind), grid):
        assert any("no limit" in text for text in texts(record))


@pytest.mark.parametrize(("name", "statistic"), [("q0", inf), ("tevatron", -inf)])
def test_an_infinite_significance(name, statistic, tmp_path):
    common = {"digest": "d", "settings": COMMON["settings"] | {"statistic": name}}
    expected = {"expected_p": (0, 0, None, 0.5, 0.5), "expected_z": (None, None, None, 0, 0)}
    record = Significance(**common, statistic=statistic, p=0.0, **expected)
    assert stored(record, tmp_path) == record
    rows = [row.split()[-2:] for row in str(record).splitlines()[2:6]]
    assert rows == [["0", "∞"], ["0", "∞"], ["0", "∞"], ["-", "-"]] and "inf" not in str(record)
    assert r"$0$ & \ensuremath{\infty}" in record.tables()[0].latex()
    exact, unreached = (replace(record, **TOYS, p_error=error) for error in (0.0, 1e-3))
    assert [str(r).splitlines()[2].split()[-1] for r in (exact, unreached)] == ["∞", "-"]


def test_a_test_without_expected_values_or_distributions(tmp_path):
    bare = HypothesisTest(**COMMON, statistic=inf, cls=0, clsb=0, clb=1, expected=(None,) * 5)
    toys = replace(bare, **TOYS, distributions=Distributions((0, 1, 2), (0.9, 0.1), (0.2, 0.8)))
    assert stored(bare, tmp_path) == bare and str(bare).splitlines()[5].endswith(" -")
    assert {"Observed: ∞", "The method gives no distributions for this model."} <= texts(bare)
    assert "Toys, background" in texts(SideBySide.of(bare, toys))
    assert not replace(bare, statistic=None).plot().legends
