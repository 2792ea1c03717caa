import numpy as np
import pytest
from fit_models import counting, two_channels

import sheltie
from sheltie import Channel, InputError, Model, NormFactor, NormSys, Sample


@pytest.fixture(scope="module")
def result():
    return sheltie.fit(two_channels().drop({"sr": [0]}), sheltie.Toys(seed=1, n_toys=100))


def test_a_fit_survives_json(result):
    assert sheltie.Fit.from_dict(result.to_dict()) == result


def test_the_ratio_panel_shows_data_over_the_model(result):
    channel = result.channels[1]
    for kind, prediction in (("prefit", channel.prefit), ("postfit", channel.postfit)):
        upper, lower = result.plot(kind=kind, channels="cr").axes
        assert upper.lines[0].get_ydata() == pytest.approx(channel.data)
        ratio = np.divide(channel.data, prediction.total.values)
        assert lower.lines[0].get_ydata() == pytest.approx(ratio)
    labels = [text.get_text() for text in result.plot().legends[0].get_texts()]
    assert {"data", "not fitted", "signal", "top", "fakes", "other"} < set(labels)


def test_the_other_plots_show_the_record(result):
    scan = result.plot(kind="scan").axes[0].lines[0]
    assert tuple(scan.get_ydata()) == result.scan.statistic
    image = result.plot(kind="correlations").axes[0].images[0].get_array()
    assert np.allclose(image, result.covariance.correlation)
    bars = result.plot(kind="impacts").axes[0]
    assert [t.get_text() for t in bars.get_yticklabels()] == [i.name for i in result.impacts]
    assert [b.get_width() for b in bars.containers[1]] == [i.postfit[1] for i in result.impacts]
    pulls = result.plot(kind="pulls").axes[0]
    names = [text.get_text() for text in pulls.get_yticklabels()]
    assert list(pulls.lines[1].get_xdata()) == [result[name].pull for name in names]


def test_names_with_markup_and_a_negative_signal_can_be_drawn(tmp_path):
    odd = r"$\frac{$"
    samples = [
        Sample("signal", [5.0], [NormFactor("_" + odd)]),
        *(Sample(odd * k, [9.0], [NormSys(odd, 1.1, 0.9)]) for k in range(1, 10)),
    ]
    result = sheltie.fit(Model([Channel(odd, samples, [70])], poi="_" + odd))
    for kind in ("postfit", "pulls", "correlations", "impacts", "scan"):
        result.plot(tmp_path / f"{kind}.svg", kind=kind)
    assert len(list(tmp_path.iterdir())) == 5


def test_a_fit_without_events_can_be_drawn(tmp_path):
    result = sheltie.fit(counting([2, 2], [1, 1], [0, 0]))
    for kind in ("postfit", "scan"):
        assert result.plot(tmp_path / "plot.png", kind=kind).axes


def test_what_cannot_be_drawn_is_refused(result):
    with pytest.raises(InputError, match="not one of postfit"):
        result.plot(kind="ranking")
    with pytest.raises(InputError, match="no channel 'SR'; did you mean 'sr'"):
        result.plot(channels=["SR"])
    with pytest.raises(InputError, match="no pulls"):
        sheltie.fit(counting(5, 10, 12)).plot(kind="pulls")


def test_a_signal_held_at_zero_has_no_yield_and_no_layer():
    held = sheltie.fit(two_channels(), mu=0)
    signal = held.channels[0].postfit.samples["signal"]
    assert (signal.sum, signal.sum_error) == (0, 0)
    labels = [text.get_text() for text in held.plot().legends[0].get_texts()]
    assert labels == ["data", "uncertainty", "top", "fakes", "other"]
