"""Public datacards and XML, against the results of Combine and ROOT."""

import json

import pytest

import sheltie
from sheltie import InputError, Setting
from sheltie.formats.datacard.parser import parse_card

COMBINE_QUANTILES = [0.025, 0.16, 0.5, 0.84, 0.975]
SHAPE_N = "combine-ci/template-analysis_shapeNInterp.txt"
LARGE_YIELDS = "combine-ci/templ_datacard_largeYields.txt"


def with_combines_ranges(model, path):
    """Combine stops a shape at ±4, and other pulls at ±7."""
    lines = parse_card(path.read_text(), path).nuisances
    shapes = {line.name for line in lines if line.kind == "shape"}
    return model.with_settings(
        Setting(p.name, bounds=(-4, 4) if p.name in shapes else (-7, 7))
        for p in model.parameters
        if p.constraint == sheltie.Gaussian(0, 1)
    )


@pytest.fixture(scope="module")
def limits(corpus):
    """For each card, sheltie's limit and Combine's."""
    pairs = {}
    for entry in json.loads((corpus / "references.json").read_text())["combine"]:
        if entry["model"] != SHAPE_N:
            model = sheltie.load(corpus / entry["model"], mass=entry["mass"])
            if entry["model"] == LARGE_YIELDS:  # its background fit ends on those ranges
                model = with_combines_ranges(model, corpus / LARGE_YIELDS)
            limit = sheltie.limit(model, sheltie.Asymptotic(), quantiles=COMBINE_QUANTILES)
            pairs[entry["model"]] = limit, entry
    return pairs


def test_limits_agree_with_combine(limits):
    assert len(limits) >= 22
    for card, (limit, entry) in limits.items():
        assert limit.observed == pytest.approx(entry["observed"], rel=0.001), card
        assert list(limit.expected) == pytest.approx(entry["expected"], rel=0.001), card


def test_toys_fail_less_than_once_in_ten_thousand(corpus, limits):
    # Cards with dozens of shapes need too long to resolve such a rate here.
    quick = [card for card in limits if "htt_multiple" not in card and "shapeInterp" not in card]
    assert len(quick) >= 19
    for card in quick:
        limit, entry = limits[card]
        model = sheltie.load(corpus / card, mass=entry["mass"])
        toys = sheltie.test(model, sheltie.Toys(n_toys=10_000, seed=1), mu=limit.observed)
        assert toys.n_failed < 1e-4 * toys.n_toys, card


def test_other_datacards_run_or_name_the_cause(corpus):
    with pytest.raises(InputError, match="line 21: 'shapeN' is not supported"):
        sheltie.load(corpus / SHAPE_N, mass=200)
    digits = sheltie.load(corpus / "combine-counting/simple-multi-channel.txt")
    assert 0 < sheltie.limit(digits, sheltie.Asymptotic()).observed < 10

    *controls, region = sorted(
        corpus.glob("combine-simple-shapes/rate_params/*.txt"), key=lambda p: "signal" in p.name
    )
    for path in controls:
        with pytest.raises(InputError, match=r"no (signal|parameter of interest)"):
            sheltie.limit(sheltie.load(path), sheltie.Asymptotic())
    alone, together = (
        sheltie.limit(sheltie.load(*paths), sheltie.Asymptotic()).expected[2]
        for paths in ([region], [region, *controls])
    )
    assert 0.3 * alone < together < alone


def test_xml_models_run_or_name_the_cause(corpus):
    tops = [path for path in corpus.glob("xml-*/**/*.xml") if "<Combination" in path.read_text()]
    assert len(tops) == 6
    for path in tops:
        assert 0 < sheltie.limit(sheltie.load(path), sheltie.Asymptotic()).expected[2] < 100, path
    for kind, name in (("Gamma", "GammaExample"), ("LogNormal", "LogNormExample")):
        with pytest.raises(InputError, match=f"'{kind}' is not supported"):
            sheltie.load(corpus / "xml-root-tutorial/config/example.xml", measurement=name)


def test_xml_has_the_parameters_that_root_fits(corpus):
    folder = corpus / "xml-atlas-2L2J-DRInt"
    fitted = json.loads((folder / "expected.json").read_text())["root_fit"]["parameters"]
    parameters = sheltie.load(folder / "combination.xml").parameters
    names = {p.name.replace("[", "_bin_").rstrip("]") for p in parameters if p.is_fitted}
    assert names == {entry["name"] for entry in fitted}
