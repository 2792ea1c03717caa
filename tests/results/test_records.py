import json
from dataclasses import replace

import numpy as np
import pytest
from command_line import SEARCH, counting

import sheltie
from sheltie.results.comparison.record import judge
from sheltie.results.limit.record import BAND, CLsCurve

TOYS = sheltie.Toys(seed=1, precision=0.1, workers=1)


@pytest.fixture(scope="module", params=["open", "blind"])
def records(request):
    model = replace(sheltie.load(counting(3, 2, 3)), notes=["Mind <this>."])
    model = sheltie.blind(model) if request.param == "blind" else model
    pairs = {
        verb.__name__: sheltie.SideBySide.of(verb(model, sheltie.Asymptotic()), verb(model, TOYS))
        for verb in (sheltie.limit, sheltie.test, sheltie.significance)
    }
    singles = {f"{k} {m}": getattr(v, m) for k, v in pairs.items() for m in ("asymptotic", "toys")}
    others = {"sigma": sheltie.sigma(model), "summary": sheltie.summarise(model)}
    return {**pairs, **singles, **others, "compare": sheltie.compare(model, TOYS)}


def test_json_goes_there_and_back(records):
    for record in records.values():
        again = type(record).from_dict(json.loads(record.to_json()))
        assert again.to_dict() == record.to_dict() and str(again) == str(record)
        assert again == record or isinstance(record, sheltie.SideBySide)


def test_a_result_keeps_the_version_that_computed_it(records):
    for record in records.values():
        again = type(record).from_dict(record.to_dict() | {"version": "0.0.1"})
        assert again.version == "0.0.1"


def test_any_result_is_read_back_from_its_file(records, tmp_path):
    model, method = sheltie.load(counting(control=110)), sheltie.Toys(n_toys=50, seed=1, workers=1)
    others = [
        sheltie.fit(model, method),
        sheltie.shifts(sheltie.load(SEARCH), method, drop="CR"),
        sheltie.leave_one_out(model, method),
        sheltie.wilks(model, method, restrict={"mu": 0}),
    ]
    for record in [*records.values(), *others]:
        (path := tmp_path / "result.json").write_text(record.to_json(), encoding="utf-8")
        again = sheltie.read_results(path)
        assert type(again) is type(record) and again.to_dict() == record.to_dict()


def test_every_record_prints_with_its_notes(records):
    for record in records.values():
        assert str(record) == repr(record) and "Note: Mind <this>." in str(record)
        assert "<table>" in record._repr_html_() and "Mind &lt;this&gt;." in record._repr_html_()


def test_the_caution_is_shown_only_without_toys(records):
    assert "Check with toys" in records["limit asymptotic"]._repr_html_()
    assert "Check with toys" not in records["compare"]._repr_html_()


@pytest.mark.parametrize("name", ["compare", "limit asymptotic", "test", "test toys"])
def test_plots_show_the_observed_value_unless_blinded(records, name):
    labels = " ".join(text.get_text() for text in records[name].plot().legends[0].get_texts())
    assert ("observed" in labels.lower()) == (records["compare"].toys.observed is not None)


def test_the_drawn_median_crosses_at_the_limit(records):
    limit = records["limit asymptotic"]
    lines = limit.plot().axes[0].lines
    mu, cls = next(line for line in lines if line.get_linestyle() == "--").get_data()
    assert np.interp(limit.expected[2], mu, cls) == pytest.approx(0.05, rel=1e-2)


def test_a_significance_has_no_plot(records):
    with pytest.raises(sheltie.InputError, match="no plot"):
        records["significance"].plot()


@pytest.mark.parametrize(
    ("ratio", "error", "verdict"),
    [
        (0.98, 0.01, "agree"),
        (1.04, 0.01, "undecided"),
        (0.94, 0.01, "undecided"),
        (0.9, 0.02, "disagree"),
    ],
)
def test_verdicts(ratio, error, verdict):
    assert judge(ratio, error) == verdict


def limit(observed, expected, quantiles=BAND, **toys):
    settings = {"poi": "mu", "statistic": "qtilde", "ensemble": "frequentist", "cl": 0.95}
    return sheltie.Limit(
        digest="",
        settings=settings | {"quantiles": quantiles},
        observed=observed,
        expected=expected,
        curve=CLsCurve((), (), ()),
        **toys,
    )


def test_the_printed_comparison():
    errors = {"observed_error": 0.02, "expected_error": (0.02,) * 5}
    toys = limit(2.5, (1, 2, 2, 4, 5), **errors, n_toys=12000, n_failed=0, seed=7)
    assert str(sheltie.Comparison.of(limit(2.0, (0.5, 1.8, 2, 4, 5)), toys)).splitlines() == [
        "95% CLs upper limit on mu (qtilde, frequentist toys, seed 7)",
        "                  toys            asymptotic   asymptotic / toys   verdict",
        "observed          2.500 ± 0.020   2.000        0.8000 ± 0.0064     disagree",
        "expected -2σ      1.000 ± 0.020   0.5000       0.500  ± 0.010      disagree",
        "expected -1σ      2.000 ± 0.020   1.800        0.9000 ± 0.0090     undecided",
        "expected median   2.000 ± 0.020   2            1.000  ± 0.010      agree",
        "expected +1σ      4.000 ± 0.020   4            1.0000 ± 0.0050     agree",
        "expected +2σ      5.000 ± 0.020   5            1.0000 ± 0.0040     agree",
        "The errors are those of the Monte Carlo, with 12,000 toys.",
        "The asymptotic observed limit is 20% too strong. Quote the toy limit.",
    ]


def test_other_quantiles_are_not_called_sigmas():
    shown = str(limit(1.0, (1, 2, 3, 4, 5), quantiles=(0.025, 0.16, 0.5, 0.84, 0.975)))
    assert "expected 97.5%" in shown and "σ" not in shown
