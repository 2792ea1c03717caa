import hist
import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose

import sheltie
from sheltie import Gaussian, InputError, NormFactor, NormSys, Poisson, Uniform

TOP = """\
<!DOCTYPE Combination SYSTEM 'HistFactorySchema.dtd'>
<Combination OutputFilePrefix="out">
  <Input>./config/sr.xml</Input>
  <Measurement Name="first" Lumi="2" LumiRelErr="0.1">
    <POI>mu</POI>
    <!-- settings -->
  </Measurement>
  <Measurement Name="second" Lumi="1" LumiRelErr="0"><POI>mu</POI></Measurement>
</Combination>
"""
CHANNEL = """\
<Channel Name="sr" InputFile="./data/h.root" HistoPath="sr">
  <Data HistoName="data"/>
  <!-- config -->
  <Sample Name="sig" HistoName="sig">
    <NormFactor Name="mu" Val="1" Low="0" High="3"/>
  </Sample>
  <Sample Name="bkg" HistoName="bkg" NormalizeByTheory="False">
    <StatError Activate="True"/>
    <OverallSys Name="jes" High="1.1" Low="0.8"/>
    <HistoSys Name="jes" HistoNameHigh="up" HistoNameLow="down" HistoPathLow=""/>
    <!-- more -->
  </Sample>
</Channel>
"""
HISTOGRAMS = {
    "sr/data": [110, 20],
    "sr/sig": [1, 3],
    "sr/bkg": [50, 10],
    "sr/up": [55, 12],
    "down": [46, 9],
    "sr/relative": [0.1, 0.5],
}


@pytest.fixture
def load(tmp_path):
    """Loads the model after replacing text in its two files. Every bin has an error of 1."""

    def load(edits=(), shape=(2,), **options):
        for folder in ("config", "data"):
            (tmp_path / folder).mkdir(exist_ok=True)
        with uproot.recreate(tmp_path / "data/h.root") as file:
            for key, values in HISTOGRAMS.items():
                histogram = hist.Hist(
                    *(hist.axis.Regular(n, 0, 1) for n in shape), storage="weight"
                )
                histogram.view().value, histogram.view().variance = np.resize(values, shape), 1
                file[key] = histogram
        for name, text in (("top", TOP), ("sr", CHANNEL)):
            for old, new in dict(edits).items():
                text = text.replace(old, new)
            (tmp_path / f"config/{name}.xml").write_text(text, encoding="utf-8", newline="")
        return sheltie.load(tmp_path / "config/top.xml", **options)

    return load


def by_name(model):
    return {parameter.name: parameter for parameter in model.parameters}


def test_the_model_has_roots_names_and_defaults(load):
    model = load()
    signal, background = model.channels[0].samples
    parameters = by_name(model)
    assert list(parameters) == ["mu", "Lumi", "alpha_jes", "gamma_stat_sr[0]", "gamma_stat_sr[1]"]
    assert_allclose([signal.yields, background.yields], [[2, 6], [100, 20]])
    assert background.modifiers[0] == NormSys("alpha_jes", 1.1, 0.8)
    assert_allclose(
        [background.modifiers[1].up, background.modifiers[1].down], [[110, 24], [92, 18]]
    )
    assert parameters["Lumi"].constraint == Gaussian(1, 0.1)
    assert parameters["mu"].bounds == (0, 3)
    assert parameters["gamma_stat_sr[0]"].fixed  # its error of 2% is below the default threshold
    free = parameters["gamma_stat_sr[1]"]
    assert isinstance(free.constraint, Poisson) and not free.fixed
    assert (free.constraint.tau, free.bounds[1]) == pytest.approx((100, np.inf))


def test_stat_error_config_and_relative_errors(load):
    config = '<StatErrorConfig RelErrorThreshold="0" ConstraintType="Gaussian"/>'
    first = by_name(load({"<!-- config -->": config}))["gamma_stat_sr[0]"]
    assert (first.fixed, first.constraint) == (False, Gaussian(1, 0.02))
    external = {"<!-- config -->": config, '"True"/>': '"True" HistoName="relative"/>'}
    assert by_name(load(external))["gamma_stat_sr[1]"].constraint == Gaussian(1, 0.5)


@pytest.mark.parametrize(
    ("attribute", "constraint"),
    [("", Gaussian(1, 0.5)), ('ConstraintType="Poisson"', Poisson(4, 4))],
)
def test_shape_sys_is_gaussian_unless_told(load, attribute, constraint):
    model = load({"<!-- more -->": f'<ShapeSys Name="s" HistoName="relative" {attribute}/>'})
    assert by_name(model)["gamma_s[1]"].constraint == constraint


def test_measurement_settings(load):
    settings = """<ParamSetting Const="True" Val="2.2">Lumi</ParamSetting>
        <ParamSetting Const="True">gamma_stat_sr_bin_1 alpha_gone</ParamSetting>
        <ConstraintTerm Type="Uniform" RelativeUncertainty="1">jes</ConstraintTerm>"""
    model = load({"<!-- settings -->": settings})
    parameters = by_name(model)
    assert (parameters["Lumi"].fixed, parameters["Lumi"].init) == (True, 1.1)
    assert parameters["gamma_stat_sr[1]"].fixed
    assert parameters["alpha_jes"].constraint == Uniform()
    assert any("alpha_gone" in note for note in model.notes)


def test_options(load):
    assert any("Others: second" in note for note in load().notes)
    model = load(measurement="second", interpolation={"normsys": "code1"})
    assert "Lumi" not in by_name(model)
    assert model.channels[0].samples[1].modifiers[0].interpolation == "code1"
    with pytest.raises(InputError, match="did you mean 'second'"):
        load(measurement="secnd")


def test_a_function_that_is_a_product(load):
    function = '<Function Name="f" Expression="3*mu/k" Dependents="mu[1,0,5], k[2,1,4]"/>'
    model = load({"<Input>": function + "<Input>", 'NormFactor Name="mu"': 'NormFactor Name="f"'})
    signal = model.channels[0].samples[0]
    assert signal.modifiers[:2] == (NormFactor("mu"), NormFactor("k", power=-1))
    assert_allclose(signal.yields, [6, 18])
    assert (by_name(model)["k"].init, by_name(model)["k"].bounds) == (2, (1, 4))


def test_two_dimensions(load):
    assert list(load(shape=(3, 2)).data) == [110, 20] * 3


def test_a_stale_path_loses_its_leading_folders(load):
    model = load({"./data/": "/old/machine/data/"})
    assert model.digest == load().digest
    assert any("There is no '/old/machine/data/h.root'" in note for note in model.notes)


def test_files_as_people_save_them(load):
    edits = {"\n": "\r\n", "<!DOC": "\ufeff<!DOC", '"True"': '"TRUE"', ">mu<": ">\n mu <"}
    assert load(edits).digest == load().digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "<!-- settings -->",
            '<ConstraintTerm Type="Gamma">jes</ConstraintTerm>',
            "line 6: .*'Gamma'",
        ),
        (
            "<Input>",
            '<Function Name="f" Expression="1-x" Dependents="x[0,1]"/><Input>',
            "line 3: <Fu",
        ),
        ("<!-- more -->", "<HistoFactor/>", "line 11: <HistoFactor> in <Sample> is not supported"),
        ("<!-- more -->", "<Sample>" * 10**5, "line 11: <Sample> in <Sample>"),
        ('High="1.1"', 'Hihg="1.1"', "line 9: Hihg .*did you mean 'High'"),
        ('High="1.1"', 'High="nan"', "line 9: High must be a number"),
        ('High="1.1"', "", "line 9: <OverallSys> needs the attribute High"),
        ('"True"', '"yes"', "line 8: Activate is 'yes'"),
        ('"up"', '"upp"', "line 10: .*did you mean 'sr/up'"),
        ('<Data HistoName="data"/>', "", "line 1: a channel without <Data>"),
        ("h.root", "gone.root", "line 2: cannot find './data/gone.root'"),
        ("</Channel>", "", "line 14: this is not well-formed XML"),
        ("<Input>", "<Input>sr.xml</Input><Input>", "line 3: a second channel"),
        (
            "SYSTEM 'HistFactorySchema.dtd'",
            '[<!ENTITY a "aa"><!ENTITY b "&a;&a;">]',
            "line 1: XML ent",
        ),
    ],
    ids=range(14),
)
def test_refusals_name_the_line(load, old, new, message):
    with pytest.raises(InputError, match=rf"\.xml, {message}"):
        load({old: new})


def test_of_several_cycles_the_one_that_root_reads_is_taken(load, tmp_path):
    load()
    with uproot.update(tmp_path / "data/h.root") as file:
        file["sr/data"] = (np.array([7.0, 7.0]), np.linspace(0, 1, 3))
    model = sheltie.load(tmp_path / "config/top.xml")
    assert model.data.tolist() == [110, 20]
    assert any("'sr/data;1'" in note for note in model.notes)


def test_a_lumi_without_error_scales_by_its_set_value(load):
    edits = {'"0"><POI>': '"0"><ParamSetting Val="1.3" Const="True">Lumi</ParamSetting><POI>'}
    signal, background = load(edits, measurement="second").channels[0].samples
    assert_allclose([signal.yields, background.yields], [[1.3, 3.9], [50, 10]])


def test_the_channel_whose_name_sorts_first_declares_a_factor(load, tmp_path):
    load()
    control = CHANNEL.replace('Name="sr"', 'Name="cr"').replace('High="3"', 'High="7"')
    (tmp_path / "config/cr.xml").write_text(control)
    model = load({"</Input>": "</Input><Input>cr.xml</Input>"})
    assert (list(model.slices), by_name(model)["mu"].bounds) == (["sr", "cr"], (0, 7))


@pytest.mark.parametrize("name", ["gamma_stat_sr", "gamma_s", "gamma_f"])
def test_a_setting_for_all_bins_is_passed_over(load, name):
    more = {"<!-- more -->": '<ShapeSys Name="s" HistoName="relative"/><ShapeFactor Name="f"/>'}
    model = load(more | {"<!-- settings -->": f'<ParamSetting Const="True">{name}</ParamSetting>'})
    assert model.parameters == load(more).parameters
    assert by_name(model)[f"{name}[1]"].bounds[1] == np.inf
    assert f"{name}_bin_0" in " ".join(model.notes)
