import json
import subprocess
import sys

import numpy as np
import pyhf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_inputs import modifier, sample, workspace, write_json

import sheltie
from sheltie import Gaussian, InputError, Poisson

TOP = "channels/0/samples/1"
PARAMETERS = "measurements/0/config/parameters"


def edited(path, value):
    """The small workspace with `value` at `path`. A last step of - appends, and ... deletes."""
    spec = parent = workspace()
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in steps:
        parent = parent[step]
    if last == "-":
        parent.append(value)
    elif value is ...:
        del parent[last]
    else:
        parent[last] = value
    return spec


def assert_same_as_pyhf(model, spec):
    reference = pyhf.Workspace(spec, validate=False)
    pdf = reference.model(poi_name=None, validate=False)
    config = pdf.config
    assert sorted(p.name for p in model.parameters) == sorted(config.par_names)
    assert model.data.tolist() == reference.data(pdf, include_auxdata=False)
    by_name = {p.name: p for p in model.parameters}
    ours = [by_name[name] for name in config.par_names]
    assert [p.init for p in ours] == config.suggested_init()
    entries = reference["measurements"][0]["config"]["parameters"]
    stated = {model.poi, *(entry["name"] for entry in entries if "bounds" in entry)}
    for p, (low, high) in zip(ours, config.suggested_bounds(), strict=True):
        opened = (low if low >= 0 else -np.inf, np.inf)
        assert p.bounds == ((low, high) if p.group in stated else opened)
    assert [p.fixed for p in ours] == config.suggested_fixed()
    for name in config.par_order:
        theirs, members = config.param_set(name), ours[config.par_slice(name)]
        found = [p.constraint for p in members]
        if not theirs.constrained:
            assert found == [None] * len(found)
        elif theirs.pdf_type == "poisson":
            pairs = [(c.count, c.tau) for c in found]
            np.testing.assert_allclose(pairs, np.c_[theirs.auxdata, theirs.factors], rtol=1e-12)
        else:
            pairs = [(c.centre, c.sigma) for c in found]
            np.testing.assert_allclose(pairs, np.c_[theirs.auxdata, theirs.width()], rtol=1e-12)


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "mu", "inits": [2.0], "bounds": [[-1, 30]]},
        {"name": "jes", "auxdata": [0.5], "inits": [0.25], "fixed": True},
        {"name": "stat", "sigmas": [0.1, 0.2, 0.3, 0.4], "fixed": False},
        {"name": "stat", "auxdata": [1.1, 1.2, 1.3, 1.4]},
        {"name": "closure", "auxdata": [3.0, 4.0]},
        {"name": "closure", "factors": [5.0, 6.0], "bounds": [[0.5, 2], [0.1, 3]]},
        {"name": "free", "inits": [0.5, 2.0], "fixed": True},
    ],
)
def test_parameters_and_settings_equal_pyhfs(entry):
    spec = edited(f"{PARAMETERS}/-", entry)
    assert_same_as_pyhf(sheltie.load(spec), spec)


def test_modifiers_keep_their_sides_and_take_the_chosen_codes():
    rate, shape, _ = sheltie.load(workspace()).channel("sr").samples[1].modifiers
    assert (rate.up, rate.down, rate.interpolation) == (1.1, 0.8, "code4")
    assert (shape.up.tolist(), shape.down.tolist()) == ([22, 9], [19, 12])
    model = sheltie.load(workspace(), interpolation={"normsys": "code1"})
    rate, shape, _ = model.channel("sr").samples[1].modifiers
    assert (rate.interpolation, shape.interpolation) == ("code1", "code4p")
    with pytest.raises(InputError, match="code2"):
        sheltie.load(workspace(), interpolation={"histosys": "code2"})


def test_all_kinds_of_source_give_one_model(tmp_path):
    text = json.dumps(workspace(), indent="\t", sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "Saved.JSON").write_bytes(f"\ufeff\n{text}\n\n".encode())
    sources = [
        str(write_json(tmp_path / "a.json", workspace())),
        tmp_path / "Saved.JSON",
        pyhf.Workspace(workspace()),
        edited(f"{TOP}/data", np.array([20, 10])),
        edited("observations/-", {"name": "removed", "data": [1]}),
    ]
    assert {sheltie.load(s).digest for s in sources} == {sheltie.load(workspace()).digest}


def test_no_heavy_library_is_imported(tmp_path):
    script = "import sys, sheltie; sheltie.load(sys.argv[1]); print(*sys.modules)"
    path = write_json(tmp_path / "a.json", workspace())
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert not {"pyhf", "pydantic", "jsonschema", "uproot", "yaml", "scipy"} & set(modules)


def test_measurements_and_the_parameter_of_interest():
    spec = workspace()
    first = spec["measurements"][0]["config"]
    spec["measurements"].append({"name": "other", "config": {**first, "poi": "absent"}})
    assert "the first is used" in sheltie.load(spec).notes[0]
    assert sheltie.load(spec, measurement="other").poi is None
    assert sheltie.load(spec, measurement="other", poi="mu").poi == "mu"
    with pytest.raises(InputError, match="did you mean 'other'"):
        sheltie.load(spec, measurement="othr")
    with pytest.raises(InputError, match="did you mean 'mu'"):
        sheltie.load(spec, poi="Mu")


def test_quirks_of_published_files():
    model = sheltie.load(edited(f"{PARAMETERS}/-", {"name": "mu_BG", "fixed": True}))
    assert "unused: mu_BG" in model.notes[0]
    model = sheltie.load(edited(f"{PARAMETERS}/-", {"name": "mu", "fixed": True}))
    assert not model.parameters[model.index("mu")].fixed
    assert "freed" in model.notes[0]
    model = sheltie.load(edited(f"{PARAMETERS}/0/sigmas", [0]))
    assert model.parameters[model.index("lumi")].fixed
    assert model.parameters[model.index("closure[0]")].constraint == Poisson(16, 16)


def test_names_that_look_alike_get_a_note():
    model = sheltie.load(edited(f"{TOP}/modifiers/0/name", "JES "))
    assert model.notes == ("'JES ' and 'jes' look alike, but are separate parameters.",)


def test_statistical_error_on_a_negative_sample_is_kept():
    negative = sample("interference", [-40.0, 1.0], modifier("staterror", "mc", [16.0, 0.0]))
    model = sheltie.load(edited("channels/1/samples/-", negative))
    assert model.parameters[model.index("mc[0]")].constraint == Gaussian(1, 0.4)
    assert "pyhf differs" in model.notes[0]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("channels/1/samples/0/data", [100, 0], "channel 'cr', bin 1 .* has data"),
        ("channels/0/samples/2/name", "top", "channel 'sr' has two samples called 'top'"),
        (f"{TOP}/modifiers/0/data/lo", 0, "'jes' on sample 'top' .* must be positive"),
        (PARAMETERS, [], "lacks the settings auxdata, sigmas, inits, bounds for 'lumi'"),
        (f"{PARAMETERS}/0/sigmas", ..., "lacks the settings sigmas for 'lumi'"),
        ("version", "2.0.0", "'version' must be '1.0.0'"),
        ("observations", ..., "lacks 'observations'"),
        ("observations/0/name", "SR", "no entry in 'observations'; did you mean 'SR'"),
        ("observations/1/name", "sr", "two observations called 'sr'"),
        ("observations/0/data", [-1, 2], "the data are -1 in bin 0"),
        (f"{TOP}/modifers", [], "sample 'top': .* unknown key 'modifers'; did you mean"),
        (f"{TOP}/data", ["20", 10], "must be a number, not '20'"),
        (f"{TOP}/data", [True, 10], "must be a number, not True"),
        (f"{TOP}/data", [[20, 10]], "must be a number"),
        (f"{TOP}/data", [float("nan"), 10], "are nan in bin 0"),
        (f"{TOP}/data", [10**400, 10], "must be numbers"),
        (f"{TOP}/data", [20], "have 1 bins"),
        (f"{TOP}/name", "\x1b[31m", "printable"),
        (f"{TOP}/modifiers/0/type", "normSys", "not supported; did you mean 'normsys'"),
        (f"{TOP}/modifiers/0/data/hi", float("inf"), "must be positive"),
        (f"{TOP}/modifiers/-", modifier("normfactor", "k", 2), "must be null"),
        (f"{TOP}/modifiers/-", modifier("normfactor", "idle"), "cannot share a parameter"),
        (f"{TOP}/modifiers/-", modifier("lumi", "L"), "must be called 'lumi'"),
        ("channels/0/samples/0/modifiers/-", modifier("normfactor", "mu"), "two normfactors"),
        (f"{PARAMETERS}/-", {"name": "lumi"}, "two settings"),
        (f"{PARAMETERS}/-", {"name": "jes", "sigmas": [2]}, "has no 'sigmas'"),
        (f"{PARAMETERS}/-", {"name": "stat", "inits": [1]}, "1 entries, not 4"),
        (f"{PARAMETERS}/-", {"name": "mu", "bounds": [0, 5]}, "must be a list"),
        (f"{PARAMETERS}/-", {"name": "mu", "fixed": "true"}, "true or false"),
    ],
)
def test_faults_are_named(tmp_path, path, value, message):
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        sheltie.load(write_json(tmp_path / "bad.json", edited(path, value)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends too early"),
        (json.dumps(workspace(), indent=1)[:300], r"line \d+, column \d+"),
        ('{"name": "a", "data": 1, "data": 2}', "named 'a' has two keys called 'data'"),
        ("[" * 200_000, "nested too deeply"),
        ("9" * 100_000, "too many digits"),
        ("[]", "this is a patch"),
        ("null", "must be an object"),
    ],
    ids=lambda text: text[:16],
)
def test_bad_json(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        sheltie.load(tmp_path / "bad.json")


def places(node, path=""):
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield f"{path}{key}"
            yield from places(child, f"{path}{key}/")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
VALUES = st.just(...) | SCALARS | st.lists(SCALARS, max_size=3) | st.just({})


@settings(max_examples=300)
@given(st.sampled_from(list(places(workspace()))), VALUES)
def test_any_edit_gives_a_sound_model_or_an_input_error(path, value):
    try:
        model = sheltie.load(edited(path, value))
    except InputError as error:
        assert str(error).startswith("the workspace")
    else:
        assert all(np.isfinite(s.yields).all() for c in model.channels for s in c.samples)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("data_in_empty_bin", "channel 'sr', bin 2"),
        ("duplicate_sample_name", "'sr' has two samples called 'diboson'"),
        ("normsys_down_zero", "'fake_rate' on sample 'fakes'.* must be positive"),
        ("lumi_without_settings", "auxdata, sigmas, inits, bounds for 'lumi'"),
    ],
)
def test_reference_cases_that_are_errors(reference_data, case, message):
    with pytest.raises(InputError, match=message):
        sheltie.load(reference_data / "cases" / f"{case}.json")


def test_every_published_workspace_has_pyhfs_parameters(corpus):
    specs = {path: json.loads(path.read_text()) for path in corpus.rglob("*.json")}
    specs = {path: spec for path, spec in specs.items() if "observations" in spec}
    assert len(specs) >= 20
    for path, spec in specs.items():
        assert_same_as_pyhf(sheltie.load(path), spec)
