import math

import numpy as np
import pytest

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

SIGNAL = Sample("signal", [1, 0], [NormFactor("mu")])


def build(*modifiers, yields=(5, 5), data=(4, 6), others=(), dropped=(), poi="mu", settings=()):
    samples = [SIGNAL, Sample("fakes", yields, modifiers), *others]
    return Model([Channel("sr", samples, data, dropped=dropped)], poi=poi, settings=settings)


@pytest.mark.parametrize(
    ("modifiers", "message"),
    [
        ([NormSys("rate", 2, 0)], "'rate' on sample 'fakes' .* down factor must be positive"),
        ([NormSys("rate", math.nan, 1)], "up factor"),
        ([NormSys("rate", "1.1", 1)], "up factor"),
        ([NormSys("rate", 1, 1, interpolation="code2")], "interpolation is 'code2'"),
        ([NormSys("rate", 1, 1)] * 2, "'rate' twice"),
        ([HistoSys("jes", [1], [1, 2])], "up yields have 1 bins"),
        ([HistoSys("jes", [1, 2], [1, math.inf])], "down yields are inf in bin 1"),
        ([HistoSys("jes", [1, 2], [1, 2], width=0)], "width"),
        ([StatError("mc", [1, -1])], "errors are -1 in bin 1"),
        ([StatError("mc", [1, 1], constraint="gamma")], "constraint is 'gamma'"),
        ([NormFactor("k", power=2)], "power"),
        ([Lumi(0)], "uncertainty must be positive"),
        ([NormSys("mu", 1.1, 0.9)], "cannot share a parameter"),
        ([ShapeFactor("g"), NormFactor("g[0]")], r"two parameters are called 'g\[0\]'"),
        (["lumi"], "not a modifier"),
    ],
)
def test_bad_modifiers(modifiers, message):
    with pytest.raises(InputError, match=message):
        build(*modifiers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"yields": [5, 0]}, "channel 'sr', bin 1 .* has data"),
        ({"yields": [5]}, "yields have 1 bins"),
        ({"yields": ["a", 1]}, "must be numbers"),
        ({"data": [-1, 1]}, "data are -1 in bin 0"),
        ({"data": [1, math.nan]}, "data are nan in bin 1"),
        ({"data": []}, "no bins"),
        ({"data": np.ones(200_001)}, "the limit is 200,000"),
        ({"others": [Sample("fakes", [1, 1])]}, "'sr' has two samples called 'fakes'"),
        ({"dropped": [2]}, "no bin 2"),
        ({"dropped": [0, 1]}, "every bin"),
        ({"poi": "Mu"}, "did you mean 'mu'"),
    ],
)
def test_bad_channels(options, message):
    with pytest.raises(InputError, match=message):
        build(**options)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (Setting("kk"), "did you mean 'k'"),
        (Setting("k", init=11, bounds=(0, 10)), "outside its bounds"),
        (Setting("k", init=math.nan), "initial value"),
        (Setting("k", bounds=(2, 0)), "not in order"),
        (Setting("k", constraint=Gaussian(1, 0)), "positive width"),
        (Setting("k", constraint=Poisson(-1, 1)), "count"),
        (Setting("k", constraint=Uniform(), bounds=(0, math.inf)), "finite bounds"),
        (Setting("k", floated=True), "no constraint"),
        (Setting("mu", constraint=Gaussian(1, 1)), "cannot have a constraint"),
    ],
)
def test_bad_settings(setting, message):
    with pytest.raises(InputError, match=message):
        build(NormFactor("k"), settings=[setting])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (ShapeSys("x", [1, 1]), ShapeSys("x", [1, 1]), "belongs to one sample"),
        (Lumi(0.1), Lumi(0.2), "uncertainties differ"),
        (
            StatError("x", [1, 1]),
            StatError("x", [1, 1], constraint="poisson"),
            "constraints differ",
        ),
    ],
)
def test_bad_sharing(first, second, message):
    with pytest.raises(InputError, match=message):
        build(first, others=[Sample("top", [1, 1], [second])])


def test_data_in_an_empty_bin_are_allowed_where_something_can_explain_them():
    assert build(yields=[5, 0], data=[4, 1e-8]).n_bins == 2
    assert build(yields=[5, 0], dropped=[1]).n_bins == 2
    assert build(HistoSys("jes", [5, 1], [5, 0]), yields=[5, 0]).n_bins == 2
    assert build(StatShift("mc", [0, 1]), yields=[5, 0]).n_bins == 2


@pytest.mark.parametrize("kind", [StatError, ShapeSys])
@pytest.mark.parametrize(("size", "error"), [(5, 1e-200), (1e15, 1e-150), (5e-324, 1), (1e-200, 1)])
def test_extreme_relative_errors_give_no_other_exception(kind, size, error):
    try:
        model = build(kind("mc", [error, 1]), yields=[size, 5])
    except InputError as refusal:
        assert "mc[0]" in str(refusal)
    else:
        assert model.parameters[1].name == "mc[0]"
