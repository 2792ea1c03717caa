from dataclasses import replace

import pytest

import sheltie
from sheltie import (
    Channel,
    Gaussian,
    InputError,
    Model,
    NormFactor,
    NormSys,
    Sample,
    Setting,
    ShapeSys,
    StatError,
    combine,
)


def model(channel="sr", *modifiers, poi="mu", settings=()):
    samples = [
        Sample("signal", [3, 4], [NormFactor(poi)] if poi else []),
        Sample("background", [20, 10], [NormSys("rate", 1.1, 0.9), *modifiers]),
    ]
    return Model([Channel(channel, samples, [21, 9])], poi=poi, settings=settings)


def test_equal_names_are_one_parameter():
    first, second = model("a"), model("b", NormFactor("k"))
    both = combine(first, second)
    assert [parameter.name for parameter in both.parameters] == ["mu", "rate", "k"]
    assert both.digest == Model([*first.channels, *second.channels], poi="mu").digest


def test_settings_follow_their_bins():
    statistics = StatError("stat", [2, 1])
    second = model("b", statistics).fix("stat[0]", 1.2)
    both = combine(model("a", statistics).fix("stat[1]"), second)
    assert {p.name: p.init for p in both.parameters if p.fixed} == {"stat[1]": 1, "stat[2]": 1.2}


def test_a_setting_for_all_bins_stays_in_its_model():
    statistics = StatError("stat", [2, 1])
    both = combine(model("a", statistics), model("b", statistics).fix("stat"))
    assert [p.name for p in both.parameters if p.fixed] == ["stat[2]", "stat[3]"]


def test_prefixes_separate_channels_and_their_per_bin_uncertainties():
    one = replace(model("sr", ShapeSys("fakes", [2, 1])), groups={"all": ["rate", "fakes"]})
    with pytest.raises(InputError, match=r"models 1 and 2 both have a channel 'sr'.*'prefixes'"):
        combine(one, one)
    both = combine(one, one.fix("fakes[1]"), prefixes=["a_", "b_"])
    assert list(both.slices) == ["a_sr", "b_sr"]
    assert [p.name for p in both.parameters if p.fixed] == ["b_fakes[1]"]
    assert both.groups == {"all": ("rate", "a_fakes", "b_fakes")}


def test_parameters_of_interest():
    assert combine(model("a", poi=None), model("b")).poi == "mu"
    with pytest.raises(InputError, match=r"parameter of interest \(mu, r\)"):
        combine(model("a"), model("b", poi="r"))
    assert combine(model("a"), model("b", poi="r"), poi="r").poi == "r"


@pytest.mark.parametrize(
    ("change", "key"), [({"fixed": True}, "fixed"), ({"constraint": Gaussian(0, 2)}, "constraint")]
)
def test_a_disagreement_is_an_error(change, key):
    with pytest.raises(InputError, match=f"disagree on 'rate': its '{key}'"):
        combine(model("a"), model("b", settings=[Setting("rate", **change)]))


def test_ranges_are_joined_and_blinding_is_kept():
    second = replace(model("b", settings=[Setting("rate", bounds=(-2, 7))]), blinded=True)
    both = combine(model("a", settings=[Setting("rate", bounds=(-5, 5))]), second)
    assert both.parameters[1].bounds == (-5, 7)
    assert both.blinded and "range" in both.notes[0]


def test_two_equal_counts_give_the_limit_of_their_sum():
    def counting(scale):
        samples = [Sample("s", [3 * scale], [NormFactor("mu")]), Sample("b", [20 * scale])]
        return Model([Channel("sr", samples, [22 * scale])], poi="mu")

    both = combine(counting(1), counting(1), prefixes=["a", "b"])
    limits = [sheltie.limit(m, sheltie.Asymptotic()).observed for m in (both, counting(2))]
    assert limits[0] == pytest.approx(limits[1], rel=1e-4)


def test_shared_free_factors_are_named():
    k, own = NormFactor("k"), NormFactor("own")
    (note,) = combine(model("a", k, own), model("b", k)).notes
    assert note.endswith("one parameter in the combined models: 'k'.")
    assert combine(model("a", k), model("b", own)).notes == ()


def test_a_former_parameter_of_interest_has_no_upper_end():
    first = model("a", settings=[Setting("mu", bounds=(0, 10))])
    assert combine(first, model("b", poi="r"), poi="r").parameters[0].bounds == (0, float("inf"))
