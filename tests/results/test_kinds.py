"""A result's JSON states its kind, and that of release 0.1.0 is known by its keys.

That release wrote the files in release_0_1_0 for a model of three bins; only the indentation is
removed. Each is named after the verb that gave it. Never write them again.
"""

import json
from pathlib import Path

import pytest

import sheltie
from sheltie.results.kinds import RECORDS, record_from

OLD = sorted((Path(__file__).parent / "release_0_1_0").glob("*.json"))
each_file = pytest.mark.parametrize("path", OLD, ids=lambda path: path.stem)


def verb_of(path):
    return path.name.partition(".")[0]


def without_kinds(content):
    if isinstance(content, dict):
        is_result = "digest" in content
        return {k: without_kinds(v) for k, v in content.items() if not (is_result and k == "kind")}
    return list(map(without_kinds, content)) if isinstance(content, list) else content


def test_each_public_record_has_a_kind_that_names_its_verb():
    public = [getattr(sheltie, name) for name in sheltie.__all__]
    records = {thing for thing in public if hasattr(thing, "to_json")}
    assert records == {*RECORDS.values(), sheltie.SideBySide}
    assert RECORDS.keys() <= set(sheltie.__all__)


@each_file
def test_an_old_result_opens_whole_and_gains_its_kind(path):
    record = sheltie.read_results(path)
    assert type(record) is (sheltie.SideBySide if "both" in path.name else RECORDS[verb_of(path)])
    content = record.to_dict()
    assert content["kind"] == verb_of(path)
    assert without_kinds(content) == without_kinds(json.loads(path.read_text()))
    assert type(record).from_dict(json.loads(path.read_text())) == record


@each_file
def test_a_stated_kind_holds_whatever_other_keys_there_are(path):
    record = sheltie.read_results(path)
    assert record_from({"ratio": 1, "flags": [], **record.to_dict()}) == record


def test_results_within_results_state_their_kind():
    scan, sweep, shifts = (
        sheltie.read_results(OLD[0].with_stem(name)).to_dict()
        for name in ("scan", "sweep", "shifts")
    )
    assert [point["kind"] for point in scan["points"]] == ["limit", "limit"]
    assert [point["kind"] for point in sweep["points"]] == ["compare"]
    assert shifts["leave_one_out"]["kind"] == "leave_one_out"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"kind": "forecast"}, "result.json: .* of the kind 'forecast'; upgrade"),
        ({"kind": ["limit"]}, "result.json: it is damaged"),
        ({"kind": "fit"}, "result.json: it is damaged"),
        ({}, "result.json: it is damaged.*lacks 'kind'"),
    ],
)
def test_a_result_of_no_known_kind_is_refused(tmp_path, content, message):
    (path := tmp_path / "result.json").write_text(json.dumps({"digest": "0", **content}))
    with pytest.raises(sheltie.InputError, match=message):
        sheltie.read_results(path)
