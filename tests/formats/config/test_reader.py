import runpy
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference_configs import write_config
from small_inputs import list_histograms, plain, weighted, write_root

import sheltie
from sheltie import Gaussian, InputError, Lumi, NormFactor, NormSys, Poisson
from sheltie.formats.config import read_config
from sheltie.formats.config.shapes import rate_and_shape

EXAMPLES = Path(__file__).parents[3] / "histograms"
TOP = np.array([40.0, 30, 20, 10])
BASE = {
    "file": "in.root",
    "regions": "[SR]",
    "data": "data",
    "signal": "signal",
    "backgrounds": "[top, fakes]",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    region = {
        "data": plain([45, 33, 21, 15]),
        "signal": weighted([0, 1, 2, 4]),
        "top": weighted(TOP, [4, 5, 4, 5]),
        "top_jes_up": plain([60, 30, 20, 15]),
        "top_jes_down": plain([30, 25, 15, 10]),
        "top_huge": plain(3 * TOP),
        "top_coarse": plain([70, 30], edges=[0, 2, 4]),
        "top_pos": plain([0.1, 0.2, 0.3, 0.4], edges=[0, 10, 20, 30, 40]),
        "top_neg": plain([0.5, 0.5, 0.0, -0.1]),
        "fakes": plain([1.5, 1, 1, 1]),
        "counted": plain([100, 25, 4, 0]),
    }
    write_root(folder / "in.root", {f"{r}/{k}": h for r in ("SR", "NO") for k, h in region.items()})
    for mass, tag in (("0.50", "a"), ("1e3", "b")):
        write_root(folder / f"m{mass}_{tag}.root", {"SR/signal": plain([float(mass)] * 4)})
    return folder


@pytest.fixture
def write(folder):
    def write(**keys):
        lines = [f"{key}: {value}\n" for key, value in (BASE | keys).items() if value is not None]
        (folder / "a.yaml").write_text("".join(lines), encoding="utf-8")
        return folder / "a.yaml"

    return write


@pytest.fixture
def load(write):
    return lambda **keys: sheltie.load(write(**keys))


def on_top(model, region="SR"):
    return [m for m in model.channel(region).samples[1].modifiers if "staterror" not in m.name]


def parameter(model, name):
    return model.parameters[model.index(name)]


def test_rates_normalisations_lumi_and_settings(load):
    model = load(
        regions="[SR, NO]",
        lumi="2%",
        normalisations="{k: {samples: 't*', regions: NO}}",
        systematics="{a: 1e-3, b: [{rate: {up: 10%, down: -0.5}, regions: SR}, "
        "{rate: {down: -0.25}, regions: NO, samples: [top]}]}",
        parameters="{k: {init: 2, bounds: [-.inf, 5]}, 'staterror_SR[1]': {fixed: yes}}",
    )
    common = [Lumi(0.02), NormSys("a", 1.001, 0.999)]
    assert on_top(model) == [*common, NormSys("b", 1.1, 0.5)]
    assert on_top(model, "NO") == [NormFactor("k"), *common, NormSys("b", 1.25, 0.75)]
    assert (parameter(model, "k").init, parameter(model, "k").bounds) == (2, (-np.inf, 5))
    assert [parameter(model, f"staterror_SR[{b}]").fixed for b in (0, 1)] == [False, True]


def test_shapes_are_split_into_rate_and_shape(load):
    rate, shape = on_top(load(systematics="{jes: {shape: '{systematic}', samples: top}}"))
    assert rate == NormSys("jes", 1.25, 0.8)
    assert_allclose([shape.up, shape.down], [[48, 24, 16, 12], [37.5, 31.25, 18.75, 12.5]])
    rate, shape = on_top(
        load(
            systematics="{jes: {shape: {up: jes_up}, samples: top}}",
            interpolation="{normsys: code1, histosys: code0}",
        )
    )
    assert rate == NormSys("jes", 1.25, 0.75, interpolation="code1")
    assert (shape.down.tolist(), shape.interpolation) == ([32, 36, 24, 8], "code0")


def test_a_rate_that_cannot_be_mirrored_stays_in_the_morph(load):
    model = load(systematics="{x: {shape: {up: huge}, samples: top}}")
    (shape,) = on_top(model)
    assert_allclose([shape.up, shape.down], [3 * TOP, -TOP])
    assert any("not split" in note for note in model.notes)


@given(st.lists(st.tuples(*[st.floats(0.1, 1e4)] * 3), min_size=2, max_size=6))
def test_rate_times_shape_is_the_template(rows):
    nominal, up, down = np.array(rows).T
    codes = {"normsys": "code4", "histosys": "code4p"}
    rate, shape = rate_and_shape("x", nominal, {"up": up, "down": down}, codes)
    assert_allclose([rate.up * shape.up, rate.down * shape.down], [up, down])
    assert_allclose([shape.up.sum(), shape.down.sum()], nominal.sum())


def test_collie_keeps_templates_whole_and_merges_fractions_as_yields(load):
    model = load(
        interpolation="collie",
        regions="{SR: {rebin: 2}}",
        systematics="{flat: 100%, jes: {shape: jes, samples: top}, "
        "f: {fractions: {up: pos, down: neg}, samples: top}}",
        parameters="{flat: {floated: true}}",
    )
    flat, jes, fractions = on_top(model)
    assert flat == NormSys("flat", 2, 0, interpolation="collie")
    assert (jes.up.tolist(), jes.interpolation) == ([90, 35], "collie")
    assert_allclose([fractions.up, fractions.down], [[80, 40], [35, 31]])
    assert parameter(model, "flat").floated


def test_template_statistics(load):
    model = load(backgrounds="{top: {scale: 2}, fakes: }")
    assert parameter(model, "staterror_SR[0]").constraint == Gaussian(1, 0.05)
    assert parameter(model, "staterror_SR_signal[0]").fixed
    assert "'SR/fakes' in in.root has no Sumw2" in model.notes[0]
    model = load(template_statistics="{constraint: Poisson, treatment: smeared, samples: top}")
    first = model.parameters[1]
    assert isinstance(first.constraint, Poisson)
    assert (first.constraint.tau, first.smeared) == (pytest.approx(400), True)
    model = load(template_statistics="ignored")
    assert ([p.name for p in model.parameters if p.is_fitted], model.notes) == (["mu"], ())


@pytest.mark.parametrize(
    ("options", "edges", "top", "variances"),
    [
        ("rebin: 2", [0, 2, 4], [70, 30], [9, 9]),
        ("rebin: [1, 2, 4]", [1, 2, 4], [30, 30], [5, 9]),
        ("range: [1, 3]", [1, 2, 3], [30, 20], [5, 4]),
        ("range: [1, .inf], rebin: 3", [1, 4], [60], [14]),
    ],
)
def test_rebinning_and_ranges(load, options, edges, top, variances):
    channel = load(regions=f"{{SR: {{{options}}}}}").channel("SR")
    assert (channel.edges.tolist(), channel.samples[1].yields.tolist()) == (edges, top)
    assert_allclose(channel.samples[1].modifiers[0].errors ** 2, variances)


def test_one_file_per_mass(write):
    path = write(
        signal="{file: 'm{mass}_*.root', path: signal, default: 1000, "
        "points: [{mass: [0.50, 7]}, {mass: 1e3, name: heavy, scale: 2}]}"
    )
    light, missing, heavy = sheltie.list_signals(path)
    assert (light.name, light.coordinates) == ("signal_0.50", {"mass": 0.5})
    with pytest.raises(InputError, match="must match one file, but matches 0"):
        missing.load()
    assert [p.load().channels[0].samples[0].yields[0] for p in (light, heavy)] == [0.5, 2000]
    assert sheltie.load(path).digest == heavy.load().digest


def test_several_signal_samples_no_signal_and_another_poi(load, write):
    model = load(signal="{samples: {ggH: signal, VBF: fakes}}", backgrounds="top", poi="r")
    assert [NormFactor("r") in s.modifiers for s in model.channels[0].samples] == [1, 1, 0]
    assert load(signal=None).poi is None
    assert sheltie.load(write(normalisations="{k: top}"), poi="k").poi == "k"


def test_a_config_as_people_save_it(load, folder):
    clean = load(normalisations="{k: top}", systematics="{é: {rate: 0.05}, b: 0.05}")
    text = (
        "\ufeff---\n# analysis\n\nFile:   in.root  \nREGIONS:\n- SR\ndata: 'data'\nsignal:\n"
        "backgrounds:\n    - top:\n    - fakes\nNormalizations: {k: top}\n"
        "systematics:\n  é: &five {Rate: 5 %}\n  b: {<<: *five}\n...\n\n"
    )
    (folder / "b.YML").write_bytes(text.replace("\n", "\r\n").encode())
    assert sheltie.load(folder / "b.YML").digest == clean.digest


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"systematic": "{}"}, "line 6: unknown key 'systematic' .* did you mean 'systematics'"),
        ({"file": None}, "there is no 'file'"),
        ({"regions": None}, "needs 'regions'"),
        ({"backgrounds": "[top, top]"}, "line 5: 'top' comes twice"),
        ({"backgrounds": "[tpo]"}, "line 5: .*no histogram 'SR/tpo'; did you mean 'SR/top'"),
        ({"backgrounds": "[top_coarse]"}, "'SR/top_coarse' .* has 2 bins .* 'SR/data' .* has 4"),
        ({"backgrounds": "{a: top, b: top}"}, "'a' and 'b' both lead to 'SR/top'"),
        ({"nominal": "'{regoin}/{sample}'"}, "unknown {regoin}; did you mean 'region'"),
        ({"nominal": "{region}/{sample}"}, "line 6: not valid YAML.* needs quotes"),
        ({"nominal": "{sample}"}, "line 6: 'nominal' must be text.* needs quotes"),
        ({"regions": "{SR: {rebin: 3}}"}, "line 2: 4 bins cannot be merged in groups of 3"),
        ({"regions": "{SR: {range: [0.4, 3]}}"}, "0.4 is not a bin edge .* nearest is 0"),
        ({"regions": "{SR: {rebin: [2, 1]}}"}, "rising edges"),
        ({"systematics": "{a: {rate: 0.1, samples: tpo}}"}, "no sample matches 'tpo'"),
        ({"systematics": "{a: {rate: .nan}}"}, "'rate' must be a number"),
        ({"systematics": "{a: 0,05}"}, "needs one of rate, shape or fractions"),
        ({"systematics": "{a: 1.05}"}, "relative changes"),
        ({"systematics": "{a: {shape: jes}}"}, "line 6: .*no histogram 'SR/signal_jes_up'"),
        ({"systematics": "{a: {shape: {up: coarse}, samples: top}}"}, "binnings differ"),
        ({"systematics": "{a: [0.1, 0.2]}"}, "'a' twice"),
        ({"parameters": "{nu: {fixed: true}}"}, "line 6: no parameter matches 'nu'"),
        ({"lumi": "140"}, "a relative uncertainty"),
        ({"interpolation": "linear"}, "histfactory or collie"),
        ({"signal": "{path: signal, points: {m: [1, 2]}}"}, "same histograms; use {m}"),
        ({"signal": "{points: {m: [1, 2]}}"}, "choose one of its 2 signals"),
        ({"signal": "{points: {m: [1, 2]}, default: 3}"}, "line 4: there is no signal '3'"),
    ],
)
def test_faults_are_named(load, keys, message):
    with pytest.raises(InputError, match=f"a.yaml.*{message}"):
        load(**keys)


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)
NUMBERS = list(range(100))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0 YAML documents"),
        ("a: 1\n---\nb: 2", "2 YAML documents"),
        ("file: a\n\nfile: b", "line 3: the key 'file' comes twice; it is also on line 1"),
        ("file: !!python/name:os.getcwd", "tags"),
        ("file: &a [*a]", "unknown alias"),
        ("file:\n\t- a", "line 2: .*indent with spaces"),
        ("file: \0", "control character"),
        ("regions: [SR,", "not valid YAML"),
        ("[" * 30, "nested more than 20"),
        ("{a: " * 100_000, "nest"),
        (ALIAS_BOMB, "more than 500,000 values"),
        ("#" * 5_000_000, "larger than the limit of 4 MB"),
        (
            f"file: a\nregions: SR\nsignal: {{points: {{a: &n {NUMBERS}, b: *n, c: *n}}}}",
            "more than 100,000 signal points",
        ),
    ],
    ids=lambda text: ascii(text[:16]),
)
def test_unsafe_and_broken_yaml(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=f"bad.yaml.*{message}"):
        sheltie.load(tmp_path / "bad.yaml")


@settings(max_examples=200)
@given(st.integers(110, 840), st.integers(0, 30), st.text("{}[]:,*&-% \n0a", max_size=3))
def test_any_edit_is_read_or_refused_with_the_file_name(start, length, insert):
    text = (EXAMPLES / "search.yaml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edited.yaml"
        path.write_text(text[:start] + insert + text[start + length :])
        try:
            assert read_config(path).samples
        except InputError as error:
            assert str(error).startswith(str(path))


def test_the_examples_come_from_their_script(tmp_path):
    runpy.run_path(str(EXAMPLES / "make_histograms.py"))["main"](tmp_path)
    assert (tmp_path / "theory.csv").read_text() == (EXAMPLES / "theory.csv").read_text()
    for name in ("search.root", "grid.root", "burns_fisher.root"):
        made, kept = list_histograms(tmp_path / name), list_histograms(EXAMPLES / name)
        assert made.keys() == kept.keys()
        for key in made:
            assert_allclose(made[key].values, kept[key].values)


def test_the_examples_load():
    assert sheltie.load(EXAMPLES / "search.yaml").notes == ()
    assert [p.load().n_bins for p in sheltie.list_signals(EXAMPLES / "search.yaml")] == [15] * 8
    points = sheltie.list_signals(EXAMPLES / "grid.yaml")
    assert len(points) == 63
    for point in points:
        r_squared = (point.coordinates["m1"] / 850) ** 2 + (point.coordinates["m2"] / 450) ** 2
        exact_limit = -np.log(0.05) / point.load().channels[0].samples[0].yields[0]
        assert exact_limit == pytest.approx(np.exp(r_squared - 1))


def test_collies_input_gives_its_statistic_without_systematics(corpus, tmp_path):
    model = sheltie.load(write_config("collie-microboone", corpus, tmp_path))
    signal, *backgrounds = (sample.yields for sample in model.channels[0].samples)
    statistic = 2 * np.sum(signal - model.data * np.log1p(signal / sum(backgrounds)))
    assert statistic == pytest.approx(71.46985, abs=1e-4)  # from Collie's own output
    assert sum(p.is_fitted for p in model.parameters) == 8
    assert [p.name for p in model.parameters if p.floated] == ["dirtnorm"]


def test_public_files_with_one_mass_each(corpus, tmp_path):
    points = sheltie.list_signals(write_config("collie-hnl-histograms", corpus, tmp_path))
    assert len({point.load().digest for point in points}) == 11
    assert "not whole numbers" in points[0].load().notes[0]


def test_cabinetrys_tutorial(corpus, tmp_path):
    model = sheltie.load(write_config("cabinetry-tutorial", corpus, tmp_path))
    assert (model.poi, len(model.parameters)) == ("Signal_norm", 8)
    assert model.data.tolist() == [112, 112, 124, 66]
    _, rate, shape, *_ = model.channels[0].samples[1].modifiers
    assert_allclose(rate.up * shape.up, [53.8525, 85.0383, 90.7588, 78.1446], rtol=1e-5)
    assert rate.up + rate.down == pytest.approx(2)


def test_a_config_of_cabinetry_is_refused_by_name(tmp_path):
    (path := tmp_path / "config.yml").write_text("General: {POI: mu}\nRegions: []\nSamples: []\n")
    with pytest.raises(sheltie.InputError, match="a config of cabinetry"):
        sheltie.load(path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"regions": "[A, B]", "nominal": "SR/{sample}"}, "'A' and 'B' both lead to .*'SR/data'"),
        ({"regions": "{A: SR, B: {path: SR, range: [3, 4]}}"}, "same bins of 'SR/data'"),
        ({"regions": "{A: SR, B: SR}", "data": None}, "same bins of 'SR/signal'"),
        (
            {"variation": "SR/top_{variation}", "systematics": "{jes: {shape: jes}}"},
            "on 'SR/signal' .* on 'SR/top' .* both lead to 'SR/top_jes_up'",
        ),
        (
            {
                "regions": "[SR, NO]",
                "variation": "SR/{sample}_{variation}",
                "systematics": "{jes: {shape: jes, samples: top}}",
            },
            "on 'SR/top' .* on 'NO/top' .* both lead to",
        ),
        (
            {"variation": "SR/top_jes_up", "systematics": "{jes: {shape: jes, samples: top}}"},
            "'jes_up' of 'jes' .* 'jes_down' of 'jes' .* both lead to",
        ),
        (
            {"systematics": "{a: &a {shape: jes, samples: top}, b: *a}"},
            "of 'a' .* of 'b' .* both lead to",
        ),
        ({"normalisations": "{mu: top}"}, "line 6: 'mu' is the parameter of interest"),
        ({"poi": "k", "normalisations": "{k: signal}"}, "'k' is the parameter of interest"),
    ],
)
def test_nothing_is_counted_twice(load, keys, message):
    with pytest.raises(InputError, match=message):
        load(**keys)


def test_regions_may_share_out_the_bins_of_one_histogram(load):
    model = load(
        regions="{low: {path: SR, range: [0, 3]}, high: {path: SR, range: [3, 4]}}",
        systematics="{a: {shape: jes, samples: top, regions: low}, "
        "b: {shape: jes, samples: top, regions: high}}",
    )
    assert model.data.tolist() == [45, 33, 21, 15]
    assert on_top(model, "high") == [NormSys("b", 1.5, 1.0)]


@pytest.mark.parametrize(
    ("sides", "meaning", "written", "factors"),
    [
        ("{up: 1.05, down: 0.95}", "factors", "{up: +5%, down: -5%}", (1.05, 0.95)),
        ("{up: 0.9, down: 1.2}", "factors", "{up: -10%, down: +20%}", (0.9, 1.2)),
        ("{up: 6%, down: 4%}", "a rise and a fall", "{up: +6%, down: -4%}", (1.06, 0.96)),
        ("{up: +6%, down: 4%}", "two rises", "{up: +6%, down: +4%}", (1.06, 1.04)),
    ],
)
def test_an_ambiguous_rate_is_refused_with_what_to_write(load, sides, meaning, written, factors):
    with pytest.raises(InputError, match="line 6: the rate of 'x' is ambiguous") as refusal:
        load(systematics=f"{{x: {{rate: {sides}}}}}")
    assert f"for {meaning} write {written}" in str(refusal.value)
    (rate,) = on_top(load(systematics=f"{{x: {{rate: {written}}}}}"))
    assert (rate.up, rate.down) == pytest.approx(factors)


def test_a_single_rate_that_looks_like_a_factor_gets_a_note(load):
    assert "as a factor, write -5%." in load(systematics="{x: {rate: {down: 0.95}}}").notes[0]
    assert load(systematics="{x: 95%}").notes == load().notes


def test_whole_numbers_without_sumw2_have_poisson_errors(load):
    model = load(backgrounds="{counted: {scale: 10}}")
    assert_allclose(model.channels[0].samples[1].modifiers[0].errors, [100, 50, 20, 0])
    assert "its errors are √N" in model.notes[0]


def test_a_glob_for_backgrounds_says_what_it_found_and_spares_the_data(folder):
    path = folder / "in.root"
    model = sheltie.load(path, background="SR/top_jes*", data="SR/data")
    assert model.notes[0] == "The backgrounds are 'SR/top_jes_up', 'SR/top_jes_down'."
    with pytest.raises(InputError, match="also matches the data, 'SR/data'"):
        sheltie.load(path, background="SR/*a*a", data="SR/data")
    assert sheltie.load(path, background="SR/top", data="SR/top").data.tolist() == TOP.tolist()
