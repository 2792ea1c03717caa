"""Stand-in data never tighten the error of a background prediction."""

import numpy as np
import pytest
from fit_models import two_channels

import sheltie
from sheltie import Channel, Model, NormFactor, NormSys, Sample

SIGNAL, TOP = np.array([1.0, 8.0]), np.array([30.0, 10.0])


def search(*modifiers):
    """A control region of 55 events measures a factor of 1.1. `modifiers` act in SR alone."""
    samples = [
        Sample("signal", SIGNAL, [NormFactor("mu")]),
        Sample("top", TOP, [NormFactor("k"), *modifiers]),
    ]
    control = Channel("cr", [Sample("top", [50.0], [NormFactor("k")])], [55])
    return Model([Channel("sr", samples, [31, 19]), control], poi="mu")


@pytest.mark.parametrize("mu", [None, 0, 2])
def test_the_prediction_has_the_error_of_the_control_region_and_of_its_systematics(mu):
    model = search(NormSys("transfer", 1.2, 1 / 1.2, interpolation="code1"))
    result = sheltie.fit(sheltie.blind(model, "sr"), mu=mu)
    assert (result["k"].value, result["k"].error) == pytest.approx((1.1, 55**0.5 / 50), rel=1e-5)
    assert result["transfer"].error == pytest.approx(1)
    hidden, control = result.channels
    assert control.postfit.total.sum_error == pytest.approx(55**0.5, rel=1e-5)
    top = hidden.postfit.samples["top"]
    assert top.sum == pytest.approx(44)
    assert top.sum_error == pytest.approx(44 * np.hypot(55**-0.5, np.log(1.2)), rel=1e-5)
    assert hidden.dropped == () and result.goodness_of_fit is None


def test_a_free_signal_has_its_expected_error():
    result = sheltie.fit(sheltie.blind(search(), "sr"))
    slopes = np.array([[*SIGNAL, 0], [*TOP, 50]])
    information = slopes / (1.1 * slopes[1]) @ slopes.T
    assert result["mu"].value == pytest.approx(0, abs=1e-5)
    assert result["mu"].error == pytest.approx(np.linalg.inv(information)[0, 0] ** 0.5, rel=1e-4)
    assert result.scan and [impact.name for impact in result.impacts] == ["k"]
    assert result.covariance.names == ("k",)


def test_it_is_the_fit_without_the_hidden_channel():
    blinded = sheltie.fit(sheltie.blind(two_channels(), "sr"), mu=0)
    dropped = sheltie.fit(two_channels().drop("sr"), mu=0)
    assert blinded.parameters == dropped.parameters
    assert [c.postfit for c in blinded.channels] == [c.postfit for c in dropped.channels]


def test_a_factor_that_only_stand_ins_could_measure_is_undetermined():
    result = sheltie.fit(sheltie.blind(search(NormFactor("own")), "sr"), mu=0)
    assert result["own"].status == "undetermined"
    assert any("do not determine 'own'" in note for note in result.notes)


def test_a_model_blinded_as_a_whole_gives_the_expected_constraints():
    partly = sheltie.blind(search(), "sr")
    for model in (sheltie.blind(search()), sheltie.blind(partly), sheltie.blind(partly, "cr")):
        assert model.stand_ins == ()
        assert sheltie.fit(model, mu=0)["k"].error == pytest.approx(90**-0.5, rel=1e-5)


def test_blinding_channels_one_by_one_is_blinding_them_together():
    further = Channel("vr", [Sample("top", [25.0], [NormFactor("k")])], [40])
    model = Model([*search().channels, further], poi="mu")
    stepwise = sheltie.blind(sheltie.blind(model, "sr"), "vr")
    assert stepwise.stand_ins == ("sr", "vr")
    assert stepwise.data == pytest.approx([33, 11, 55, 27.5])
