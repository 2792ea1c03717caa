import json
import math

import numpy as np
import pyhf
import pytest

import sheltie
from sheltie import (
    Channel,
    Gaussian,
    HistoSys,
    InputError,
    Lumi,
    Model,
    NormFactor,
    NormSys,
    Poisson,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
    StatShift,
    Uniform,
)


def small(*modifiers, settings=(), floor="none"):
    signal = Sample("signal", [4, 7, 2], [NormFactor("mu")])
    background = Sample("background", [50, 30, 10], modifiers, floor=floor)
    return Model([Channel("sr", [signal, background], [53, 29, 12])], poi="mu", settings=settings)


def rich():
    """Every kind of modifier, with one name for the template statistics of two channels."""
    lumi = Lumi(0.03, name="Lumi")
    morph = HistoSys("jes", [55, 31, 9], [46, 30, 11])
    statistics = StatError("stat", [4, 3, 0])
    region = [
        Sample("signal", [4, 7, 2], [NormFactor("mu"), lumi]),
        Sample(
            "top", [50, 30, 10], [NormFactor("k"), NormSys("jes", 1.1, 0.85), morph, statistics]
        ),
        Sample("fakes", [8, 5, 3], [ShapeSys("fakes", [2, 2, 1]), statistics]),
        Sample("rare", [3, 2, 1], [ShapeSys("rare", [1, 1, 0.2], constraint="gaussian"), lumi]),
    ]
    control = [
        Sample("top", [200, 150], [NormFactor("k"), StatError("stat", [9, 7])]),
        Sample("other", [20, 30], [StatError("own", [5, 4], constraint="poisson")]),
    ]
    sideband = [Sample("free", [10, 10], [ShapeFactor("free")])]
    channels = [
        Channel("sr", region, [66, 35, 15]),
        Channel("cr", control, [240, 185]),
        Channel("sb", sideband, [12, 7]),
    ]
    return Model(channels, poi="mu")


def negative():
    model = small()
    subtracted = Sample("subtracted", [-5, -8, 2], [ShapeSys("sub", [3, 4, 1])])
    channel = model.channels[0]
    return Model([Channel("sr", [*channel.samples, subtracted], channel.data)], poi="mu")


MODELS = {
    "rich": rich,
    "fixed bins": lambda: rich().fix("stat[1]", 1.1).fix("fakes[0]").fix("jes", 0.5),
    "dropped bins": lambda: rich().drop({"sr": [0], "sb": None}),
    "statistics only": lambda: rich().stat_only(),
    "shifted constraints": lambda: rich().with_settings(
        [
            Setting("jes", constraint=Gaussian(0.7, 1)),
            Setting("Lumi", constraint=Gaussian(1.05, 0.1), bounds=(0.5, 1.5)),
            Setting("stat[0]", constraint=Gaussian(0.9, 0.2)),
            Setting("fakes[1]", constraint=Poisson(3, 6)),
        ]
    ),
    "open ranges": lambda: rich().with_settings(
        [Setting("mu", bounds=(-5, 0.5)), Setting("k", bounds=(-math.inf, math.inf))]
    ),
    "negative yields": negative,
}


def cls_in_pyhf(workspace, **model_options):
    workspace = pyhf.Workspace(workspace)
    model = workspace.model(**model_options)
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-11))
    try:
        return float(pyhf.infer.hypotest(1.0, workspace.data(model), model))
    finally:
        pyhf.set_backend("numpy", "scipy")


@pytest.mark.parametrize("name", MODELS)
def test_pyhf_finds_the_same_cls(name, tmp_path):
    model = MODELS[name]()
    sheltie.write_workspace(model, tmp_path / "out.json")
    expected = sheltie.test(model, sheltie.Asymptotic(), mu=1).cls
    workspace = json.loads((tmp_path / "out.json").read_text())
    assert cls_in_pyhf(workspace) == pytest.approx(expected, rel=2e-4)
    again = sheltie.load(tmp_path / "out.json")
    assert sheltie.test(again, sheltie.Asymptotic(), mu=1).cls == pytest.approx(expected, rel=1e-5)


def test_pyhf_finds_the_same_cls_for_published_models(corpus):
    folder = corpus / "atlas-sbottom-A"
    patched = sheltie.load(folder / "BkgOnly.json", patch=folder / "patch.sbottom_1000_131_1.json")
    xml = sheltie.load(corpus / "xml-root-tutorial/config/examples/example_ShapeSys2D.xml")
    for model in (patched, xml):
        expected = sheltie.test(model, sheltie.Asymptotic(), mu=1).cls
        assert cls_in_pyhf(sheltie.to_workspace(model)) == pytest.approx(expected, rel=1e-3)


def test_a_symmetric_lnn_is_exact_with_code1():
    model = small(NormSys("rate", 1.5, 1 / 1.5, interpolation="combine"))
    with pytest.raises(InputError, match=r"code1.*'interpolation'"):
        sheltie.to_workspace(model)
    workspace = sheltie.to_workspace(model, interpolation={"normsys": "code1"})
    found = cls_in_pyhf(workspace, modifier_settings={"normsys": {"interpcode": "code1"}})
    assert found == pytest.approx(sheltie.test(model, sheltie.Asymptotic(), mu=1).cls, rel=2e-4)


@pytest.mark.parametrize(
    "file", ["atlas-tHu-FCNC/workspace_tHu.json", "atlas-4tops/tttt-prod_workspace.json"]
)
def test_a_published_workspace_keeps_its_likelihood(corpus, file):
    original = pyhf.Workspace(json.loads((corpus / file).read_text()), validate=False)
    written = pyhf.Workspace(sheltie.to_workspace(sheltie.load(corpus / file)), validate=False)
    values = []
    for workspace in (original, written):
        model = workspace.model(validate=False)
        shifts = np.random.default_rng(1).normal(0, 0.05, model.config.npars)
        point = model.config.suggested_init() + shifts * ~np.array(model.config.suggested_fixed())
        values.append(model.logpdf(point, workspace.data(model))[0])
    assert values[1] == pytest.approx(values[0], abs=1e-8)


MORPH = ([55, 31, 9], [46, 30, 11])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (small(NormSys("x", 1.3, 0.9, interpolation="combine")), "Combine's interpolation: x"),
        (small(HistoSys("x", *MORPH, interpolation="collie")), "Collie's interpolation: x"),
        (small(HistoSys("x", *MORPH, width=0.5)), "width than 1: x"),
        (small(HistoSys("x", *MORPH), floor="renormalise"), "renormalises a sample.*: background"),
        (small(NormFactor("x", power=-1)), "powers and ratios of parameters: x"),
        (small(NormFactor("x"), NormFactor("x")), "powers and ratios of parameters: x"),
        (small(StatShift("x", [1, 1, 1])), "autoMCStats does: x"),
        (small(ShapeFactor("x")).fix("x[0]"), "fixed in some of its bins: x"),
        (small(Lumi(0.1), Lumi(0.2, name="x")), "called 'lumi': lumi and x"),
        (small(NormFactor("x"), settings=[Setting("x", constraint=Poisson(1, 1))]), "Poisson"),
        (small(NormSys("x", 2, 0.5), settings=[Setting("x", constraint=Uniform())]), "width 1: x"),
        (small(NormSys("x", 2, 0.5), settings=[Setting("x", floated=True)]), "floated"),
        (rich().with_template_statistics("smeared"), "smeared"),
        (
            rich().with_settings([Setting("stat", constraint=Poisson(9, 9))]),
            "several samples share",
        ),
        (rich().drop({"sr": None}), "only on dropped channels: mu"),
        (negative().fix("sub[0]"), "negative yields and fixed bins: sub"),
    ],
    ids=range(16),
)
def test_what_cannot_be_expressed_is_named(model, message):
    with pytest.raises(InputError, match=message):
        sheltie.to_workspace(model)


def test_all_obstacles_are_listed_and_nothing_is_written(tmp_path):
    path = tmp_path / "out.json"
    path.write_text("older")
    with pytest.raises(InputError, match=r"\n- powers.*\n- template statistics"):
        sheltie.write_workspace(small(NormFactor("x", power=-1), StatShift("y", [1, 1, 1])), path)
    assert path.read_text() == "older"


def floored(*more):
    """A deficit that pulls the morph of the last bin below zero."""
    signal = Sample("signal", [3, 2], [NormFactor("mu")])
    morphed = Sample("top", [40, 1], [HistoSys("x", [46, 2.5], [34, -0.5])])
    channel = Channel("sr", [signal, morphed, Sample("rest", [1, 3]), *more], [24, 1])
    return Model([channel], poi="mu")


def test_pyhf_has_the_same_floor_with_the_option_that_is_named(caplog):
    sample, total = (
        sheltie.test(floored().with_floor(floor), sheltie.Asymptotic()).cls
        for floor in ("sample", "total")
    )
    assert abs(sample / total - 1) > 0.1
    workspace = sheltie.to_workspace(floored().with_floor("total"))
    assert not caplog.messages
    assert sheltie.to_workspace(floored()) == workspace
    assert "use workspace.model(clip_sample_data=0)" in caplog.messages[0]
    assert cls_in_pyhf(workspace, clip_sample_data=0) == pytest.approx(sample, rel=1e-3)
    again = sheltie.load(workspace, floor="total")
    assert sheltie.test(again, sheltie.Asymptotic()).cls == pytest.approx(total, rel=1e-5)


def test_pyhfs_floor_is_not_advised_for_negative_yields(caplog):
    sheltie.to_workspace(floored(Sample("subtracted", [-1, 0])))
    assert "would also cut 'subtracted'" in caplog.messages[0]


@pytest.mark.parametrize("modifier", [NormFactor("k"), ShapeFactor("k"), NormSys("k", 1.2, 0.8)])
def test_open_ranges_get_ends_that_do_not_bind(modifier):
    region = [Sample("signal", [20], [NormFactor("mu")]), Sample("top", [2], [modifier])]
    control = [Sample("top", [10], [modifier])]
    model = Model([Channel("sr", region, [70]), Channel("cr", control, [300])], poi="mu")
    expected, workspace = sheltie.test(model, sheltie.Asymptotic()).cls, sheltie.to_workspace(model)
    assert cls_in_pyhf(workspace) == pytest.approx(expected, rel=1e-3)
    again = sheltie.test(sheltie.load(workspace), sheltie.Asymptotic())
    assert again.cls == pytest.approx(expected, rel=1e-5)
