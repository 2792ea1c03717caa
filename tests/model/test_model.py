import pickle
from dataclasses import replace

import hist
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sheltie
from sheltie import (
    Channel,
    Gaussian,
    HistoSys,
    InputError,
    Model,
    NormFactor,
    NormSys,
    Poisson,
    Sample,
    Setting,
    ShapeSys,
    StatError,
    Uniform,
)

NUMBERS = [3, 5, 30, 20, 2, 1, 32, 19, 29, 22, 3, 4, 31, 24]


def build(x=NUMBERS):
    """A model in which every number comes from `x`."""
    signal = Sample("signal", x[0:2], [NormFactor("mu")])
    modifiers = [NormSys("jes", x[4], x[5]), HistoSys("jes", x[6:8], x[8:10])]
    top = Sample("top", x[2:4], [*modifiers, StatError("mc", x[10:12]), NormFactor("k")])
    control = Sample("top", [100], [NormFactor("k"), StatError("mc", [5]), ShapeSys("fit", [25])])
    return Model([Channel("sr", [signal, top], x[12:14]), Channel("cr", [control], [90])], poi="mu")


def fitted(model):
    return [p.name for p in model.parameters if p.is_fitted]


def test_parameters_are_shared_by_name_and_numbered_across_channels():
    model = build()
    assert {p.name: p.constraint for p in model.parameters} == {
        "mu": None,
        "jes": Gaussian(0, 1),
        "mc[0]": Gaussian(1, 0.1),
        "mc[1]": Gaussian(1, 0.2),
        "mc[2]": Gaussian(1, 0.05),
        "k": None,
        "fit[0]": Poisson(16, 16),
    }
    assert model.first_index["mc", "cr"] == model.index("mc[2]")
    assert (model.data.tolist(), model.bin_label(2)) == ([31, 24, 90], "channel 'cr', bin 0")


@given(st.lists(st.tuples(st.floats(0.1, 1e6), st.floats(0.01, 1e3)), min_size=1, max_size=5))
def test_statistical_errors_add_in_quadrature(pairs):
    samples = [Sample(f"s{i}", [y], [StatError("mc", [e])]) for i, (y, e) in enumerate(pairs)]
    (parameter,) = Model([Channel("sr", [*samples, Sample("exact", [9])], [1])]).parameters
    yields, errors = np.array(pairs).T
    assert parameter.constraint.sigma == pytest.approx(np.linalg.norm(errors) / yields.sum())


def test_derived_models_leave_the_original_alone():
    model = build()
    assert fitted(model.stat_only()) == ["mu", "k"]
    assert fitted(model.fix("*")) == ["mu"]
    assert fitted(model.fix("mc[1]").fix("f*")) == ["mu", "jes", "mc[0]", "mc[2]", "k"]
    assert model.fix("jes", 0.5).parameters[1].init == 0.5
    assert model.with_data([1, 2, 3]).channel("cr").data.tolist() == [3]
    assert [c.dropped for c in model.drop({"sr": [1], "cr": None}).channels] == [(1,), (0,)]
    later = model.with_settings([Setting("mc", init=2), Setting("mc[1]", init=3)])
    assert [p.init for p in later.parameters if p.group == "mc"] == [2, 3, 2]
    assert model.digest == build().digest


def test_template_statistics():
    for treatment in ("smeared", "ignored"):
        model = build().with_template_statistics(treatment)
        assert fitted(model) == ["mu", "jes", "k"]
        assert model.parameters[-1].smeared == model.parameters[2].smeared
        assert model.parameters[2].smeared == (treatment == "smeared")
    back = build().with_template_statistics("smeared").with_template_statistics("fitted")
    assert back.digest == build().digest


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        (lambda model: model.fix("mu"), "parameter of interest"),
        (lambda model: model.fix("JES"), "did you mean 'jes'"),
        (lambda model: model.with_data([1]), "3 bins"),
        (lambda model: model.drop({"SR": None}), "did you mean 'sr'"),
        (lambda model: model.with_template_statistics("off"), "fitted, smeared or ignored"),
    ],
)
def test_impossible_derivations(derive, message):
    with pytest.raises(InputError, match=message):
        derive(build())


def test_arrays_are_copied_and_frozen():
    yields = np.array([1.0, 2.0])
    sample = Sample("top", yields)
    yields[0] = 7
    assert sample.yields[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        sample.yields[0] = 7


def test_histograms_give_yields_errors_and_edges():
    top = hist.Hist.new.Variable([0, 1, 5]).Weight().fill([0.5, 0.5, 2, 9], weight=[3, 4, 2, 1])
    data = hist.Hist.new.Variable([0, 1, 5]).Double().fill([0.5, 3])
    channel = Channel("sr", [Sample("top", top, [StatError("mc", top)])], data)
    assert (channel.edges.tolist(), channel.data.tolist()) == ([0, 1, 5], [1, 1])
    assert channel.samples[0].yields.tolist() == [7, 2]
    assert channel.samples[0].modifiers[0].errors.tolist() == [5, 2]
    with pytest.raises(InputError, match="the data and 'top' differ in binning"):
        Channel("sr", channel.samples, hist.Hist.new.Reg(2, 0, 5).Double())
    with pytest.raises(InputError, match="no variances"):
        StatError("mc", data.fill([0.5], weight=2))


def test_histograms_with_several_or_category_axes_have_no_edges():
    square = hist.Hist.new.Reg(2, 0, 2).Reg(2, 0, 2).Double().fill([0.5], [1.5])
    flavours = hist.Hist.new.StrCat(["ee", "mm"]).Double().fill(["mm"])
    for source, yields in ((square, [0, 1, 0, 0]), (flavours, [0, 1])):
        channel = Channel("sr", [Sample("top", source)], source)
        assert (channel.samples[0].yields.tolist(), channel.edges) == (yields, None)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (hist.Hist.new.StrCat(["ee", "mm"]), hist.Hist.new.StrCat(["mm", "ee"])),
        (hist.Hist.new.Reg(2, 0, 1).Reg(3, 0, 1), hist.Hist.new.Reg(3, 0, 1).Reg(2, 0, 1)),
        (hist.Hist.new.Reg(2, 0, 1), hist.Hist.new.Reg(2, 0, 2)),
    ],
)
def test_histograms_with_as_many_bins_but_other_axes_are_refused(one, other):
    one, other = one.Weight(), other.Weight()
    for build_part in (
        lambda: Channel("sr", [Sample("top", one)], other),
        lambda: Sample("top", one, [HistoSys("jes", other, other)]),
        lambda: Sample("top", one, [StatError("mc", other)]),
        lambda: HistoSys("jes", one, other),
    ):
        with pytest.raises(InputError, match="differ in binning"):
            build_part()


def test_a_profile_is_no_yield():
    with pytest.raises(InputError, match="is a profile"):
        Sample("top", hist.Hist.new.Reg(1, 0, 1).Mean().fill([0.5], sample=[3.0]))


def test_a_mask_is_not_taken_for_the_numbers_of_bins():
    model = Model([Channel("sr", [Sample("top", [1, 2, 3])], [1, 2, 3])])
    for bins in ([False, False, True], np.array([False, False, True]), [1.5]):
        with pytest.raises(InputError, match="by its number"):
            model.drop({"sr": bins})
    assert model.drop({"sr": np.array([2])}).channels[0].dropped == (2,)


def test_settings_from_a_generator_outlive_a_variation():
    channel = Channel("sr", [Sample("top", [1], [NormFactor("k")])], [1])
    model = Model([channel], settings=(Setting(name, init=2.0) for name in ["k"]))
    assert model.with_data([3]).parameters[0].init == 2
    with pytest.raises(InputError, match="'K', which is no modifier; did you mean 'k'"):
        Model([channel], groups={"all": ["K"]})


@given(st.integers(0, len(NUMBERS) - 1), st.floats(1e-9, 10))
def test_the_digest_sees_every_number(index, step):
    changed = list(NUMBERS)
    changed[index] += step
    assert build(changed).digest != build().digest


def test_the_digest_sees_settings_but_not_notes_or_number_types():
    model = build()
    same = [
        build(np.array(NUMBERS, float)),
        replace(model, notes=["a"]),
        pickle.loads(pickle.dumps(model)),
    ]
    assert {other.digest for other in same} == {model.digest}
    different = [
        model,
        model.fix("k"),
        model.drop({"cr": None}),
        replace(model, poi="k"),
        replace(model, blinded=True),
        model.with_settings([Setting("jes", floated=True)]),
        model.with_settings([Setting("k", bounds=(0, 5))]),
    ]
    assert len({other.digest for other in different}) == len(different)


def test_fix_and_drop_take_one_name_or_several():
    samples = [Sample("b", [5.0], [NormFactor("j"), NormFactor("k")])]
    model = Model([Channel(name, samples, [4]) for name in ("sr", "cr", "vr")])
    assert model.fix(["j", "k"]).digest == model.fix("j").fix("k").digest != model.digest
    assert model.drop("sr").digest == model.drop({"sr": [0]}).digest != model.digest
    assert model.drop(["sr", "vr"]).digest == model.drop("sr").drop("vr").digest
    with pytest.raises(InputError, match="a list of bins"):
        model.drop({"sr": 0})


def test_a_forgotten_list_is_named():
    with pytest.raises(InputError, match="the modifiers of 's' must be a list"):
        Sample("s", [1.0], NormFactor("mu"))


def test_the_floor_can_be_chosen_and_restored():
    total = build().with_floor("total")
    assert {s.floor for c in total.channels for s in c.samples} == {"none"}
    assert total.with_floor("sample").digest == build().digest != total.digest
    with pytest.raises(InputError, match="not one of sample, total"):
        build().with_floor("zero")


def test_a_flat_prior_has_ends_unless_they_are_stated():
    model = build().with_settings(Setting(name, constraint=Uniform()) for name in ("jes", "k"))
    assert [model.parameters[model.index(n)].bounds for n in ("jes", "k")] == [(-5, 5), (0, 10)]


def test_stand_ins_last_as_long_as_their_data():
    model = replace(build(), blinded=True, stand_ins=["sr"])
    kept = [model.drop("cr"), model.fix("k"), model.with_data([31, 24, 7])]
    kept += [sheltie.rebin(model, 1), sheltie.scale_luminosity(model, 2)]
    kept += [sheltie.scale_systematics(model, 2), model.with_floor("total")]
    assert {other.stand_ins for other in kept} == {("sr",)}
    assert model.with_data([1, 2, 90]).stand_ins == ()
    assert sheltie.combine(build(), model, prefixes=["a_", "b_"]).stand_ins == ("b_sr",)
    with pytest.raises(InputError, match="stand-in 'SR' is not a channel; did you mean 'sr'"):
        replace(model, stand_ins=["SR"])
