"""Fits of public models, against iminuit and the results that come with them."""

import json

import pytest
from reference_configs import write_config

import sheltie
from sheltie import Setting

MODELS = {
    "atlas-sbottom-A/BkgOnly.json": {"patch": "patch.sbottom_1300_205_60.json"},
    "atlas-sbottom-B/BkgOnly.json": {"patch": "patch.sbottom_1400_550_60.json"},
    "atlas-3L-eRJR/BkgOnly.json": {"patch": "patchset.json"},
    "atlas-compressed/EWKinos_bkgonly_SR2lOnly.json": {"patch": "patch_2018-16.json"},
    "atlas-tHu-FCNC/workspace_tHu.json": {},
    "atlas-4tops/tttt-prod_workspace.json": {},
    "atlas-displaced-leptons/Comb_bkgonly.json": {},
    "simplified-1Lbb/BkgOnly.json": {"patch": "patchset.json"},
    "xml-atlas-2L2J-DRInt/combination.xml": {},
    "xml-root-tutorial/config/example.xml": {},
    "pyhf-validation/2bin_2channel_coupledshapefactor.json": {},
    "combine-ci/template-analysis_shape_autoMCStats.txt": {},
    "combine-counting/myanalysis.dc.txt": {},
    "combine-paper-cards/datacard-4-abcd.txt": {},
    "combine-simple-shapes/simple-shapes-TH1.txt": {},
}
ON_FLOORS = "atlas-compressed/EWKinos_bkgonly_SR2lOnly.json"


def load(corpus, name):
    path = corpus / name
    options = {key: path.parent / file for key, file in MODELS[name].items()}
    if MODELS[name].get("patch") == "patchset.json":
        return sheltie.load(path, signal=sheltie.list_signals(path, **options)[0].name, **options)
    return sheltie.load(path, **options)


@pytest.mark.parametrize("name", MODELS)
def test_fits_agree_with_hesse_and_minos(corpus, name):
    model = load(corpus, name)
    if name == ON_FLOORS:  # HESSE means nothing on a kink
        model = model.with_floor("total")
    result, minuit = sheltie.fit(model, impacts=(), scan=()), sheltie.minuit(model)
    minuit.tol = 1e-4
    minuit.migrad()
    minuit.strategy = 2
    assert minuit.hesse().valid
    # Minuit's own `errors` are bent by its transformation of bounded parameters.
    variances = minuit.covariance.diagonal()
    for p, value, variance in zip(result.parameters, minuit.values, variances, strict=True):
        assert p.value == pytest.approx(value, abs=2e-3 * p.error), p.name
        assert p.error == pytest.approx(variance**0.5, rel=5e-3), p.name
    if model.poi:
        minuit.strategy = 1
        mu, minos = result[model.poi], minuit.minos(model.poi).merrors[model.poi]
        sides = (mu.interval.lower - mu.value, mu.interval.upper - mu.value)
        assert sides == pytest.approx((minos.lower, minos.upper), abs=2e-3 * mu.error)


def test_errors_on_the_floors_of_a_public_model_stay_near_the_intervals(corpus):
    model = load(corpus, ON_FLOORS)
    result = sheltie.fit(model, intervals="*zeroEstimate*", impacts=(), scan=())
    assert any("rests on the floor" in note for note in result.notes)
    ratios = [
        2 * p.error / (p.interval.upper - p.interval.lower) for p in result.parameters if p.interval
    ]
    assert len(ratios) > 10 and min(ratios) > 0.7 and max(ratios) < 1.3


def test_the_xml_of_an_atlas_model_gives_the_fit_of_root(corpus):
    folder = corpus / "xml-atlas-2L2J-DRInt"
    expected = json.loads((folder / "expected.json").read_text())["root_fit"]["parameters"]
    result = sheltie.fit(sheltie.load(folder / "combination.xml"))
    assert len(expected) == sum(p.status == "fitted" for p in result.parameters)
    for root in expected:
        name = root["name"].replace("_bin_0", "[0]")
        ours = result[name if name in result.values else name.removeprefix("alpha_")]
        assert ours.value == pytest.approx(root["value"], abs=0.02 * root["uncertainty"]), name
        assert ours.error == pytest.approx(root["uncertainty"], rel=0.02), name


def test_the_histograms_of_cabinetry_give_its_results(corpus, tmp_path):
    expected = json.loads((corpus / "cabinetry-tutorial" / "expected.json").read_text())
    model = sheltie.load(write_config("cabinetry-tutorial", corpus, tmp_path)).with_floor("total")
    mu, (value, error) = sheltie.fit(model)["Signal_norm"], expected["Signal_norm"]
    assert mu.value == pytest.approx(value, abs=1e-3)
    assert mu.error == pytest.approx(error, rel=0.02)
    # What is left of that difference comes from the bounds that cabinetry gives to Minuit.
    pyhfs = [
        Setting(p.name, bounds=(-5, 5) if p.init == 0 else (1e-10, 10))
        for p in model.parameters
        if p.has_penalty
    ]
    minuit = sheltie.minuit(model.with_settings(pyhfs))
    minuit.limits["Signal_norm"] = (0, 10)
    assert minuit.migrad().hesse().errors["Signal_norm"] == pytest.approx(error, rel=1e-3)

    limit = sheltie.limit(model, sheltie.Asymptotic())
    assert limit.observed == pytest.approx(expected["limit95_obs"], rel=3e-3)
    assert limit.expected == pytest.approx(expected["limit95_exp"], rel=3e-3)
    significance = sheltie.significance(model, sheltie.Asymptotic())
    assert significance.z == pytest.approx(expected["significance_obs"], abs=1e-3)
    assert significance.expected_z[2] == pytest.approx(expected["significance_exp"], abs=1e-3)
