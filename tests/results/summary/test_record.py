import json
import math
from dataclasses import replace

import pytest

import sheltie
from sheltie import (
    Channel,
    HistoSys,
    Model,
    NormFactor,
    NormSys,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    summarise,
)


def model(*modifiers, yields=(50, 20), data=(52, 19), signal=(2, 5), extra=()):
    samples = [Sample("s", signal, [NormFactor("mu")]), Sample("b", yields, modifiers), *extra]
    return Model([Channel("sr", samples, data)], poi="mu")


def flags(model):
    return {flag.kind: flag.examples for flag in summarise(model).flags}


def test_yields_have_their_initial_factors_and_the_summary_is_json():
    settings = [Setting("k", init=2, bounds=(0, math.inf)), Setting("mu", init=0)]
    summary = summarise(model(NormFactor("k"), ShapeSys("x", [5, 0])).with_settings(settings))
    (channel,) = summary.channels
    assert (channel.signal, channel.background, channel.observed) == (7, 140, 71)
    assert channel.samples[1].yields == (100, 40)
    _, k, x = summary.parameters
    assert (k.constraint, k.bounds) == ("none", (0, None))
    assert (x.kinds, x.size, x.n_fixed, x.constraint) == (("ShapeSys",), 2, 1, "poisson")
    assert json.loads(summary.to_json())["n_parameters"] == 4


def test_a_healthy_model_has_no_flags():
    assert flags(model(NormFactor("k"), NormSys("x", 1.2, 0.8), ShapeSys("y", [5, 3]))) == {}


@pytest.mark.parametrize(
    ("flagged", "kind", "example"),
    [
        (replace(model(), poi=None), "no_signal", "no parameter of interest"),
        (model(yields=(50, 0), data=(52, 1)), "no_background", "sr[1]: signal 5"),
        (model(yields=(50, 0), data=(52, 0), signal=(2, 0)), "empty_bins", "sr[1]"),
        (model(extra=[Sample("n", [-1, 1])]), "negative_yields", "n in sr[0]: -1"),
        (model(data=(52, 90)), "far_data", "sr[1]: 90 against 25"),
        (model(NormSys("x", 3, 0.5)), "huge_variation", "x on b in sr[0]: 50 +100 -25"),
        (model(HistoSys("x", [55, 22], [45, 21])), "same_side", "x on b in sr[1]: 20 +2 +1"),
        (model(NormSys("x", 1.1, 1)), "one_sided", "x on b in sr[0]: 50 +5 +0"),
        (model(ShapeSys("x", [5, 40])), "extreme_tau", "x[1]: τ = 0.25"),
        (model(NormSys("x", 1, 1)), "no_effect", "x"),
        (model(NormFactor("j"), NormFactor("k")), "degenerate_factors", "j, k"),
        (model(NormFactor("k"), signal=(5, 2)), "degenerate_factors", "mu, k"),
        (model(ShapeFactor("f")), "degenerate_factors", "mu and a shape factor"),
    ],
    ids=range(13),
)
def test_each_trouble_raises_its_flag_and_no_other(flagged, kind, example):
    assert flags(flagged) == {kind: (example,)}


def test_a_negative_background():
    assert flags(model(yields=(50, -1), data=(52, 0)))["negative_total"] == ("sr[1]: -1",)


def test_a_control_region_lifts_a_degeneracy():
    control = Channel("cr", [Sample("b", [90, 40], [ShapeFactor("f")])], [90, 40])
    assert flags(Model([*model(ShapeFactor("f")).channels, control], poi="mu")) == {}


def test_blinded_and_dropped_bins_stay_hidden():
    far = model(data=(52, 90))
    summary = summarise(replace(far, blinded=True))
    assert (summary.flags, summary.channels[0].data, summary.channels[0].observed) == (
        (),
        None,
        None,
    )
    assert flags(far.drop({"sr": [1]})) == {}


def test_a_published_model_gives_a_few_lines(corpus):
    summary = summarise(sheltie.load(corpus / "atlas-compressed/EWKinos_bkgonly_SR2lOnly.json"))
    assert sum(flag.count for flag in summary.flags) > 1000
    assert sum(len(flag.examples) for flag in summary.flags) < 15
