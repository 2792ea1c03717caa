import copy
import pickle

import jsonpatch
import pyhf
import pytest
from small_inputs import modifier, sample, workspace, write_json

import sheltie
from sheltie import InputError
from sheltie.formats.json_input import read_json
from sheltie.formats.signals import coordinates_from_names
from sheltie.formats.workspace.patches import Patch


def background():
    spec = workspace()
    del spec["channels"][0]["samples"][0]
    return spec


def adding(events):
    value = sample("signal", [events, 1.0], modifier("normfactor", "mu"))
    return [{"op": "add", "path": "/channels/0/samples/0", "value": value}]


def patchset():
    return {
        "metadata": {
            "digests": {name: pyhf.utils.digest(background(), name) for name in ("sha256", "md5")},
            "labels": ["m1", "m2", "decay"],
        },
        "patches": [
            {"metadata": {"name": f"p{m}", "values": [m, "50", "bb"]}, "patch": adding(m / 100)}
            for m in (200, 300, 400)
        ],
        "version": "1.0.0",
    }


def events(model):
    return model.channel("sr").samples[0].yields[0]


def test_patches_apply_in_order_and_leave_their_inputs_alone(tmp_path):
    spec, first = background(), adding(2.0)
    second = [{"op": "replace", "path": "/channels/0/samples/0/data/0", "value": 7}]
    assert events(sheltie.load(spec, patch=first)) == 2
    assert events(sheltie.load(spec, patch=[first, write_json(tmp_path / "b.json", second)])) == 7
    assert (spec, first) == (background(), adding(2.0))


def test_every_operation_agrees_with_jsonpatch():
    document = {"a": [{"x": [1]}, {"y": [2]}, {"z": [3]}], "b/c": {}}
    operations = [
        {"op": "move", "from": "/a/0", "path": "/a/1/moved"},
        {"op": "copy", "from": "/a/1", "path": "/b~1c/copy"},
        {"op": "add", "path": "/b~1c/copy/moved/x/-", "value": 4},
        {"op": "remove", "path": "/a/0/y/0"},
        {"op": "test", "path": "/a/1/moved/x", "value": [1]},
    ]
    before = copy.deepcopy(document)
    assert Patch("p", operations).apply(document) == jsonpatch.apply_patch(before, operations)
    assert document == before


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ([{"op": "remove", "path": "/channels/7/samples"}], r"1 \(remove /channels/7/samples\)"),
        ([{"op": "add", "path": "channels", "value": 1}], "does not fit"),
        ([{"op": "add", "path": "/version"}], "does not fit"),
        ([{"op": "merge", "path": "/version"}], "does not fit"),
        ([{"op": "test", "path": "/version", "value": 1}], "does not fit"),
        ([{"op": "copy", "path": "/version"}], "does not fit"),
        ([{"op": "copy", "from": "/channels/-", "path": "/a"}], "does not fit"),
        ([{"op": "replace", "path": "", "value": 1}], "must be an object"),
        ([{"op": "add"}], "lacks 'path'"),
        ([{"op": "copy", "from": "/channels", "path": "/channels/-"}] * 60, "copies over 4 MB"),
        (workspace(), "a workspace, not a patch"),
    ],
)
def test_bad_patches(tmp_path, operations, message):
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        sheltie.load(background(), patch=write_json(tmp_path / "bad.json", operations))


def test_a_signal_is_chosen_by_name_or_coordinates():
    assert events(sheltie.load(background(), patch=patchset(), signal="p300")) == 3
    assert events(sheltie.load(background(), patch=patchset(), signal="400, 50")) == 4
    with pytest.raises(InputError, match="choose one of its 3 signals; there are 'p200'"):
        sheltie.load(background(), patch=patchset())
    with pytest.raises(InputError, match="did you mean 'p300'"):
        sheltie.load(background(), patch=patchset(), signal="P300")
    with pytest.raises(InputError, match="'signal' needs a patchset"):
        sheltie.load(background(), patch=adding(1), signal="p300")


def test_a_patchset_for_another_workspace_is_refused():
    with pytest.raises(InputError, match="made for another workspace"):
        sheltie.load(workspace(), patch=patchset(), signal="p300")


def test_points_share_one_parse_and_fail_alone(tmp_path):
    content = patchset()
    content["patches"][1]["patch"] = "nonsense"
    paths = write_json(tmp_path / "b.json", background()), write_json(tmp_path / "p.json", content)
    points = sheltie.list_signals(paths[0], patch=paths[1])
    assert [p.coordinates for p in points] == [{"m1": m, "m2": 50} for m in (200, 300, 400)]
    assert [p.name for p in sheltie.list_signals(paths[0], patch=paths[1], signal="p4*")] == [
        "p400"
    ]
    for path in paths:
        path.unlink()
    assert len(pickle.dumps(points[0])) < 1500
    copies = [pickle.loads(pickle.dumps(point)) for point in points]
    with pytest.raises(InputError, match="patch 'p300'"):
        copies[1].load()
    assert (events(copies[0].load()), events(copies[2].load())) == (2, 4)


def test_a_folder_of_patches(tmp_path):
    source = write_json(tmp_path / "BkgOnly.json", background())
    for mass in (1000, 900):
        write_json(tmp_path / f"patch.stop_{mass}_1.json", adding(mass / 100))
    (tmp_path / "patch.stop_950_1.json").write_text('[{"op"')
    low, broken, high = sheltie.list_signals(source, patch=tmp_path)
    assert (low.name, low.coordinates, events(high.load())) == ("stop_900_1", {"x1": 900}, 10)
    assert sheltie.load(source, patch=tmp_path, signal="900").digest == low.load().digest
    with pytest.raises(InputError, match=r"stop_950_1\.json: line 1"):
        broken.load()


def test_coordinates_from_names():
    assert coordinates_from_names(["C1_m62p5_w1e-3", "C1_m100_w0.1", "odd"]) == {
        "C1_m62p5_w1e-3": {"m": 62.5, "w": 0.001},
        "C1_m100_w0.1": {"m": 100, "w": 0.1},
        "odd": {},
    }


@pytest.mark.parametrize("name", ["atlas-3L-eRJR", "simplified-1Lbb", "simplified-compressed"])
def test_published_patchsets_agree_with_pyhf(corpus, name):
    paths = corpus / name / "BkgOnly.json", corpus / name / "patchset.json"
    spec, reference = read_json(paths[0]), pyhf.PatchSet(read_json(paths[1]))
    for point, patch in zip(sheltie.list_signals(paths[0], patch=paths[1]), reference, strict=True):
        assert point.coordinates == dict(zip(reference.labels, patch.values, strict=True))
        assert point.load().digest == sheltie.load(patch.apply(spec)).digest


@pytest.mark.parametrize("name", ["atlas-sbottom-A", "atlas-sbottom-B"])
def test_published_folders_of_patches(corpus, name):
    points = sheltie.list_signals(corpus / name / "BkgOnly.json", patch=corpus / name)
    assert [point.load().poi for point in points] == ["mu_SIG"] * 6
