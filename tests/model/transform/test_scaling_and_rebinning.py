from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sheltie
from sheltie import (
    Asymptotic,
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
    rebin,
    scale_luminosity,
    scale_systematics,
)
from sheltie.engine import Likelihood

YIELDS = np.array([40.0, 30.0, 20.0, 10.0, 5.0])
ERRORS = np.array([2.0, 3.0, 1.0, 2.0, 1.0])
UP, DOWN = YIELDS + ERRORS, YIELDS - ERRORS[::-1]
# For each kind of systematic, its modifier and settings.
KINDS = {
    **{
        f"normsys-{code}": (NormSys("x", 1.2, 0.9, interpolation=code), [])
        for code in ("code4", "code1", "combine", "collie")
    },
    **{
        f"histosys-{code}": (HistoSys("x", UP, DOWN, interpolation=code), [])
        for code in ("code4p", "code0", "collie")
    },
    "lumi": (Lumi(0.04, name="x"), []),
    "staterror": (StatError("x", ERRORS), []),
    "staterror-poisson": (StatError("x", ERRORS, constraint="poisson"), []),
    "shapesys": (ShapeSys("x", ERRORS), []),
    "statshift": (StatShift("x", ERRORS), []),
    "gaussian-factor": (NormFactor("x"), [Setting("x", constraint=Gaussian(1.0, 0.1))]),
    "poisson-factor": (NormFactor("x"), [Setting("x", constraint=Poisson(50.0, 50.0))]),
    "restated": (StatError("x", ERRORS), [Setting("x[1]", constraint=Gaussian(1.0, 0.2))]),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def model_with(*modifiers, settings=(), yields=YIELDS, floor="none", **channel):
    signal = Sample("signal", [0.5, 1, 2, 4, 6], [NormFactor("mu")])
    background = Sample("background", yields, modifiers, floor=floor)
    channels = [Channel("sr", [signal, background], [43, 28, 20, 12, 4], **channel)]
    return Model(channels, poi="mu", settings=settings)


def model_of(kind):
    return model_with(KINDS[kind][0], settings=KINDS[kind][1])


def yields_at(model, value=None):
    likelihood = Likelihood(model, keep_fixed=True)
    point = likelihood.nominal.copy()
    if value is not None:
        point[1:] = value
    return likelihood.yields(point)


def covariance(model):
    """That of the yields, from the constraints alone and to first order."""
    likelihood = Likelihood(model)
    constraints = [p.constraint for p in model.parameters[1:]]
    widths = [c.sigma if isinstance(c, Gaussian) else c.count**0.5 / c.tau for c in constraints]
    shifts = likelihood.jacobian(likelihood.nominal)[:, 1:] * widths
    return shifts @ shifts.T


def median(model):
    return sheltie.limit(model, Asymptotic()).expected[2]


# The slope of code4's polynomial is not linear in the logarithms: the test of pulls covers it.
@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"normsys-code4"}))
@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_scaling_a_systematic_scales_the_spread_of_the_yields(kind, factor):
    model = model_of(kind)
    scaled = scale_systematics(model, factor)
    assert_allclose(yields_at(scaled), yields_at(model))
    assert_allclose(covariance(scaled), factor**2 * covariance(model), rtol=1e-9)


@every_kind
def test_a_factor_of_zero_leaves_the_statistical_limit(kind):
    assert median(scale_systematics(model_of(kind), 0)) == pytest.approx(median(model_with()))


@pytest.mark.parametrize("kind", ["normsys-code4", "normsys-combine", "histosys-code4p"])
@given(factor=st.floats(1, 2), theta=st.sampled_from([-2.0, -1.0, 1.0, 1.5]))
def test_beyond_one_sigma_scaling_is_a_longer_pull(kind, factor, theta):
    model = model_of(kind)
    assert_allclose(
        yields_at(scale_systematics(model, factor), theta), yields_at(model, factor * theta)
    )


def test_only_the_named_systematics_are_scaled():
    model = model_with(NormSys("jes", 1.1, 0.9), NormSys("pdf", 1.2, 0.8), StatError("mc", ERRORS))
    expected = model_with(
        NormSys("jes", 1.1**2, 0.9**2),
        NormSys("pdf", 1.2, 0.8),
        StatError("mc", ERRORS * [1, 1, 2, 1, 1]),
    )
    grouped = replace(model, groups={"detector": ["jes"]})
    for name in ("j*", "detector"):
        scaled = scale_systematics(grouped, 2, [name, "mc[2]"])
        assert_allclose(covariance(scaled), covariance(expected))


def test_a_fixed_systematic_keeps_its_effect():
    model = model_with(NormSys("held", 1.1, 0.9), Lumi(0.1)).fix("held", 1)
    assert_allclose(yields_at(scale_systematics(model, 3)), yields_at(model))


def test_the_range_of_a_factor_grows_with_its_width():
    model = model_with(Lumi(0.02), settings=[Setting("lumi", bounds=(0.9, 1.1))])
    assert scale_systematics(model, 4).parameters[1].bounds == pytest.approx((0.6, 1.4))
    assert scale_systematics(model, 20).parameters[1].bounds == pytest.approx((0, 3), abs=1e-9)


@pytest.mark.parametrize(
    ("names", "factor", "message"),
    [
        ("jez", 2, "no systematic matches 'jez'; did you mean 'jes'"),
        ("norm", 2, "'norm' cannot be scaled: it is free"),
        ("held", 2, "'held' cannot be scaled: it is fixed"),
        ("*", 2, "'flat' cannot be scaled: its prior is flat"),
        ("jes", -1, "must be 0 or lie between"),
        ("jes", float("nan"), "must be 0 or lie between"),
        ("jes", 1e6, "'jes' on sample 'background'"),
    ],
)
def test_what_cannot_be_scaled_is_refused_by_name(names, factor, message):
    model = model_with(
        NormSys("jes", 1.1, 0.9),
        NormFactor("norm"),
        NormFactor("flat"),
        NormSys("held", 1.1, 0.9),
        settings=[Setting("flat", constraint=Uniform()), Setting("held", fixed=True)],
    )
    with pytest.raises(InputError, match=message):
        scale_systematics(model, factor, names)


def test_a_model_without_systematics_has_none_to_scale():
    with pytest.raises(InputError, match="no systematic uncertainty"):
        scale_systematics(model_with(NormFactor("norm")), 2)


@every_kind
def test_luminosity_scales_every_yield_and_no_relative_uncertainty(kind):
    model = model_of(kind)
    scaled = scale_luminosity(model, 7)
    assert_allclose(scaled.data, 7 * model.data)
    assert_allclose(yields_at(scaled, 1.3), 7 * yields_at(model, 1.3))
    assert_allclose(covariance(scaled), 49 * covariance(model))


def test_the_statistical_limit_falls_with_the_root_of_the_luminosity():
    low, high = (scale_luminosity(sheltie.blind(model_with()), f) for f in (1e4, 4e4))
    assert median(low) / median(high) == pytest.approx(2, rel=0.005)
    assert low.notes == ()
    assert "not drawn anew" in scale_luminosity(model_with(), 2).notes[0]
    with pytest.raises(InputError, match="luminosity must lie between"):
        scale_luminosity(low, 0)


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"restated"}))
@pytest.mark.parametrize("sizes", [[5], [2, 3], [1, 2, 2], [1, 1, 1, 1, 1]])
def test_merged_bins_have_the_sum_of_the_yields_and_its_spread(kind, sizes):
    model, merge = model_of(kind), np.repeat(np.eye(len(sizes)), sizes, axis=1)
    merged = rebin(model, len(sizes))
    assert_allclose(merged.data, merge @ model.data)
    assert_allclose(yields_at(merged), merge @ yields_at(model))
    assert_allclose(covariance(merged), merge @ covariance(model) @ merge.T, atol=1e-12)
    if len(model.parameters) == 2:
        assert_allclose(yields_at(merged, 0.7), merge @ yields_at(model, 0.7))


@every_kind
def test_enough_bins_change_nothing(kind):
    assert rebin(model_of(kind), 99).digest == model_of(kind).digest


def test_rebinning_keeps_edges_dropped_bins_and_the_treatment_of_parameters():
    model = model_with(
        StatError("mc", ERRORS), ShapeFactor("free"), edges=range(6), dropped=[0, 1]
    ).with_template_statistics("smeared")
    merged = rebin(model.fix("mc[4]").fix("free", 2), 2)
    assert merged.channels[0].edges.tolist() == [0, 2, 5]
    assert merged.channels[0].dropped == (0,)
    second = merged.parameters[merged.index("mc[1]")]
    assert second.smeared
    assert second.constraint.sigma == pytest.approx(5**0.5 / 35)
    assert [(p.fixed, p.init) for p in merged.parameters[3:]] == [(True, 2)] * 2


def test_one_channel_is_rebinned_while_another_shares_its_modifier():
    channel = model_with(StatError("mc", ERRORS)).channels[0]
    model = Model([channel, replace(channel, name="cr")], poi="mu").fix("mc[6]", 1.1)
    merged = rebin(model, 1, "sr")
    assert [c.n_bins for c in merged.channels] == [1, 5]
    assert [(p.name, p.init) for p in merged.parameters if p.fixed] == [("mc[2]", 1.1)]


@pytest.mark.parametrize("floor", ["none", "zero", "renormalise"])
def test_a_negative_bin_is_floored_before_it_is_merged(floor):
    yields = YIELDS * [1, 1, 1, 1, -1]
    model = model_with(HistoSys("x", 1.1 * yields, 0.9 * yields), yields=yields, floor=floor)
    assert yields_at(rebin(model, 1)) == pytest.approx(yields_at(model).sum(), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "n_bins", "message"),
    [
        (model_of("restated"), 2, r"'x\[1\]' cannot be merged .* its constraint"),
        (model_of("statshift").fix("x[3]", 1), 2, r"'x\[3\]' .* fixed at 1"),
        (model_with(ShapeFactor("x")).fix("x[1]"), 2, r"'x\[1\]' .* 'fixed' differs"),
        (model_with(dropped=[0]), 2, "'sr': a dropped bin"),
        (model_with(), 2.5, "whole number"),
        (model_with(), 0, "whole number"),
    ],
)
def test_what_cannot_be_merged_is_refused_by_name(model, n_bins, message):
    with pytest.raises(InputError, match=message):
        rebin(model, n_bins)


@pytest.mark.parametrize("name", ["search.yaml", "burns_fisher.yaml"])
def test_rebinning_in_two_steps_or_one_gives_the_same_limit(name):
    model = sheltie.load(Path(__file__).parents[3] / "histograms" / name)
    assert median(rebin(rebin(model, 6), 3)) == pytest.approx(median(rebin(model, 3)))
