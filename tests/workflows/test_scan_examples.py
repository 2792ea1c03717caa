"""Whole scans against closed forms and published numbers."""

import json
import math

import numpy as np
import pytest
from reference_configs import write_config
from small_grids import HISTOGRAMS

import sheltie
from sheltie import Asymptotic, Toys


def scan(*source, precision=0.03, **reading):
    result = sheltie.scan(
        sheltie.list_signals(*source, **reading), Toys(seed=1, precision=precision)
    )
    assert not result.failed
    return result


def test_the_contours_of_the_grid_are_the_known_ellipses():
    grid = scan(HISTOGRAMS / "grid.yaml", precision=0.01)
    assert (len(grid.points), grid.axes) == (63, ("m1", "m2"))
    # histograms/README.md derives these values of r².
    for method, which, exact in (
        ("toys", "observed", 1),
        ("toys", "median", 0.7015),
        ("asymptotic", "observed", 1.2332),
        ("asymptotic", "median", 0.8221),
    ):
        (line,) = grid.contours(method, which)
        squares = np.sum((line / [850, 450]) ** 2, axis=1)
        # Linear interpolation of r² overshoots by up to 0.016, and the toys have errors of 0.01.
        noise = 0.03 if method == "toys" else 1e-4
        assert exact - 0.016 - noise < squares.min() <= squares.max() < exact + noise
        assert line.min(axis=0) == pytest.approx((200, 0))

    exact = np.exp(np.sum((grid.places / [850, 450]) ** 2, axis=1) - 1)
    pulls = (grid.limits() - exact) / [point.toys.observed_error for point in grid.placed]
    assert abs(pulls.mean()) < 3.5 / math.sqrt(63)
    assert 0.7 < pulls.std() < 1.35


def test_the_search_needs_toys_at_high_mass():
    search = scan(HISTOGRAMS / "search.yaml", precision=0.01)
    assert search["signal_600"].verdict == "agree"
    assert search["signal_2700"].verdict == "disagree"
    ((start, toys),), ((_, asymptotic),) = search.excluded(), search.excluded("asymptotic")
    assert start == 600
    assert 2000 < toys < 2100 < asymptotic < 2200


def test_1lbb_excludes_the_points_whose_published_cls_is_below_5_percent(corpus):
    folder = corpus / "simplified-1Lbb"
    source = {"source": folder / "BkgOnly.json", "patch": folder / "patchset.json"}
    result, points = scan(**source), {p.name: p for p in sheltie.list_signals(**source)}
    published = json.loads((folder / "expected.json").read_text())["results"]
    assert len(published) == len(result.points) == 6
    for entry in published:
        limit = result[entry["patch"]].asymptotic
        values = [entry["CLs_obs"], *entry["CLs_exp"]]
        assert [mu < 1 for mu in (limit.observed, *limit.expected)] == [v < 0.05 for v in values]
        # At the confidence level 1 − CLs(μ = 1), the limit is 1.
        at_cls = sheltie.scan([points[entry["patch"]]], Asymptotic(), cl=1 - entry["CLs_obs"])
        assert at_cls.limits()[0] == pytest.approx(1, rel=2e-3)
    assert result.contours("toys")


def test_erjr_gives_the_reference_limits(corpus):
    folder = corpus / "atlas-3L-eRJR"
    result = scan(folder / "BkgOnly.json", patch=folder / "patchset.json", precision=0.1)
    references = json.loads((corpus / "references.json").read_text())["asymptotic"]
    (reference,) = (entry for entry in references if "eRJR" in entry["model"])
    limit = result[reference["signal"]].asymptotic
    assert limit.observed == pytest.approx(reference["observed"], rel=1e-3)
    assert limit.expected == pytest.approx(reference["expected"], rel=1e-3)
    assert (len(result.points), result.axes) == (6, ("mn2", "mn1"))


def test_without_background_the_toys_exclude_no_less_than_three_events(corpus, tmp_path):
    config = write_config("collie-hnl-histograms", corpus, tmp_path)
    assert len(scan(config, precision=0.1).points) == 11
    # Without nuisances L(μ) / L(0) ≥ exp(−μs) for any data, and so is CLs.
    models = {point.name: point.load().stat_only() for point in sheltie.list_signals(config)}
    fixed = [sheltie.Point(name, {}, model.stat_only) for name, model in models.items()]
    events = []
    for point in sheltie.scan(fixed, Toys(seed=1, precision=0.02)).points:
        samples = models[point.name].channels[0].samples
        signal = sum(sample.yields.sum() for sample in samples if sample.name == "signal")
        events.append(signal * point.toys.expected[0])
        assert events[-1] + 4 * signal * point.toys.expected_error[0] > math.log(20)
    assert min(events) == pytest.approx(math.log(20), rel=0.05)
