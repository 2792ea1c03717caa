import numpy as np
import pytest
from small_inputs import plain, weighted, write_root

import sheltie
from sheltie import Gaussian, InputError

CARD = """imax 1
jmax 1
kmax 0
shapes * sr shapes.root $PROCESS
shapes sig sr shapes.root sig_$MASS
bin sr
observation -1
bin sr sr
process sig bkg_a
process 0 1
rate -1 -1
"""


@pytest.fixture
def shapes(tmp_path):
    histograms = {
        "sig_100": weighted([1, 2], [0.01, 0.04]),
        "sig_62.5": plain([3, 4]),
        "bkg_a": weighted([30, 5], [9, 1]),
        "bkg_{b}": weighted([20, 5], [16, 0]),
        "data_obs": plain([48, 11]),
    }
    return write_root(tmp_path / "shapes.root", histograms)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("a.json", "mass", 125),
        ("a.json", "background", "b"),
        ("a.yaml", "patch", "p.json"),
        ("a.yml", "interpolation", {"normsys": "code1"}),
        ("a.root", "measurement", "m"),
        ("a.xml", "signal", "s"),
        ("a.txt", "data", "d"),
    ],
)
def test_options_of_other_formats_are_refused(name, option, value):
    with pytest.raises(InputError, match=f"{name}: '{option}' does not apply"):
        sheltie.load(name, **{option: value})


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.root", "a.xml", "a.txt"])
def test_missing_files_are_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: cannot read"):
        sheltie.load(tmp_path / name)


def test_only_datacards_come_together():
    with pytest.raises(InputError, match="only datacards"):
        sheltie.load("BkgOnly.json", "patch.json")


def test_a_bare_root_file(shapes):
    model = sheltie.load(shapes, signal="sig_100", background="bkg_*", data="data_obs")
    assert [s.name for s in model.channels[0].samples] == ["signal", "bkg_a", "bkg_{b}"]
    assert (model.poi, model.data.tolist()) == ("mu", [48, 11])
    assert model.notes == ("The backgrounds are 'bkg_a', 'bkg_{b}'.",)
    assert [p.constraint for p in model.parameters] == [None] + [Gaussian(1, 0.1)] * 4

    blind = sheltie.load(shapes, signal="sig_62.5", background=["bkg_a", "bkg_{b}"])
    assert (blind.blinded, blind.data.tolist(), len(blind.parameters)) == (True, [50, 10], 3)
    assert "'sig_62.5' in shapes.root has no Sumw2" in blind.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say which .* there are 'sig_100'"),
        ({"signal": "sig100", "background": "bkg_a"}, "did you mean 'sig_100'"),
        ({"signal": "bkg_a", "background": "bkg_a"}, "both signal and background"),
        ({"background": "bkg_a", "data": "data"}, "did you mean 'data_obs'"),
    ],
)
def test_wrong_keys(shapes, options, message):
    with pytest.raises(InputError, match=message):
        sheltie.load(shapes, **options)


def test_signal_points_of_root_files_and_datacards(shapes, monkeypatch):
    (shapes.parent / "card.txt").write_text(CARD)
    monkeypatch.chdir(shapes.parent)
    bare = sheltie.list_signals("shapes.root", signal="sig_*", background="bkg_a", data="data_obs")
    *cards, missing = sheltie.list_signals("card.txt", masses=np.array([62.5, 100.0, 7.0]))
    with pytest.raises(InputError, match="no signal points"):
        sheltie.list_signals("card.txt")
    monkeypatch.chdir(shapes.parent.parent)
    assert [p.coordinates for p in cards] == [{"mass": 62.5}, {"mass": 100}]
    for points in (bare, cards):
        yields = [p.load().channels[0].samples[0].yields.tolist() for p in points]
        assert yields == [[3, 4], [1, 2]]
    with pytest.raises(InputError, match="sig_7"):
        missing.load()
