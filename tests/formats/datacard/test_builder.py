import math

import hist
import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import sheltie
from sheltie import Gaussian, InputError, NormFactor, NormSys, Poisson, Uniform

COUNTING = """\
bin sr
observation 5
bin sr sr
process sig bkg
process 0 1
rate 2 4
"""
SHAPES = """\
shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC
shapes sig * shapes.root $CHANNEL/sig$MASS $CHANNEL/sig$MASS_$SYSTEMATIC
bin sr
observation -1
bin sr sr
process sig bkg
process 0 1
rate -1 -1
"""
OPEN = (-math.inf, math.inf)
BACKGROUND = np.array([50.0, 30.0, 20.0])
TEMPLATES = {
    "data_obs": [52, 31, 22],
    "sig125": [1, 2, 3],
    "bkg": BACKGROUND,
    "bkg_aUp": [66, 33, 11],
    "bkg_aDown": [36, 27, 27],
    "bkg_bUp": [52, 28, 20.05],
    "bkg_bDown": [49, 31, 20],
}


@pytest.fixture
def load(tmp_path):
    """Loads cards, beside a file of `TEMPLATES`. A template may be (values, errors)."""

    def load(*texts, mass="125", **templates):
        with uproot.recreate(tmp_path / "shapes.root") as file:
            for name, content in (TEMPLATES | templates).items() if "shapes" in texts[0] else ():
                values, errors = content if isinstance(content, tuple) else (content, 0)
                histogram = hist.Hist.new.Reg(len(values), 0, 1).Weight()
                histogram.view().value, histogram.view().variance = values, np.square(errors)
                file[f"sr/{name}"] = histogram
        paths = [tmp_path / f"card{number}.txt" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return sheltie.load(*paths, mass=mass if "$MASS" in texts[0] else None)

    return load


def parameter(model, name):
    return model.parameters[model.index(name)]


def background(model):
    return model.channels[0].samples[-1]


def test_rate_uncertainties(load):
    model = load(COUNTING + "a lnN 1.25 0.9/1.3\nb lnU - 2\nc gmN 8 - 0.5\nidle lnN 1.0 -")
    assert model.channels[0].samples[0].modifiers == (
        NormFactor("r"),
        NormSys("a", 1.25, 0.8, interpolation="combine"),
    )
    assert background(model).modifiers == (
        NormFactor("c"),
        NormSys("a", 1.3, 0.9, interpolation="combine"),
        NormSys("b", 2, 0.5, interpolation="combine"),
    )
    assert background(model).yields == [0.5]
    assert parameter(model, "a").bounds == OPEN
    assert (parameter(model, "b").constraint, parameter(model, "b").bounds) == (Uniform(), (-1, 1))
    assert (parameter(model, "c").constraint, parameter(model, "c").init) == (Poisson(8, 1), 9)
    assert model.notes == ("Parameters that change no yield are left out: idle.",)


def test_a_rate_of_zero_removes_a_process_unless_it_has_a_gmn(load):
    card = COUNTING.replace("rate 2 4", "rate 2 0")
    assert len(load(card).channels[0].samples) == 1
    assert background(load(card + "c gmN 0 - 0.5")).yields == [0.5]


def test_two_lines_of_one_name_multiply(load):
    (modifier,) = background(load(COUNTING + "a lnN - 1.1\na lnN - 0.9/1.2")).modifiers
    assert (modifier.up, modifier.down) == pytest.approx((1.1 * 1.2, 0.9 / 1.1))


def test_formulas_become_powers_and_a_constant(load):
    model = load(
        COUNTING
        + "f rateParam sr bkg (3*@0/@1) g,b\ng rateParam sr sig pow(@0,2) a\n"
        + "a rateParam sr sig 2 [0, 9]\nb param 5 0.5"
    )
    assert background(model).yields == [12]
    assert background(model).modifiers == (*[NormFactor("a")] * 2, NormFactor("b", power=-1))
    assert (parameter(model, "a").init, parameter(model, "a").bounds) == (2, (0, 9))
    b = parameter(model, "b")
    assert (b.constraint, b.init, b.bounds) == (Gaussian(5, 0.5), 5, OPEN)


CONTROLLED = """\
bin sr cr
observation 3 {observed}
bin sr sr cr cr
process sig top top other
process 0 1 1 2
rate 2.5 1.5 {top} {other}
k rateParam * top 1
"""


def observed_limit(model):
    return sheltie.limit(model, sheltie.Asymptotic()).observed


@pytest.mark.parametrize(
    ("observed", "top", "other", "more"),
    [
        (0, 4, 0, ""),
        (50, 40, 10, ""),  # the signal region has no other background
        (0, 4, 1, "j rateParam cr other 1"),
        (0, 40, 10, "j rateParam cr other 1"),
    ],
)
def test_a_rate_param_cannot_take_a_region_below_zero(load, observed, top, other, more):
    model = load(CONTROLLED.format(observed=observed, top=top, other=other) + more)
    assert parameter(model, "k").bounds == (0, math.inf)


@pytest.mark.parametrize("more", ["", "j rateParam cr other 1"])
def test_an_empty_control_region_gives_the_limit_of_ranges_from_zero(load, more):
    card = CONTROLLED.format(observed=0, top=4, other=2 if more else 0)
    stated = (card + more).replace("top 1\n", "top 1 [0,50]\n").replace("other 1", "other 1 [0,50]")
    assert observed_limit(load(card + more)) == pytest.approx(observed_limit(load(stated)), 1e-5)


def test_a_rate_param_may_be_negative_while_the_total_is_not(load):
    card = COUNTING.replace("observation 5", "observation 30").split("bin sr sr")[0]
    card += "bin sr sr\nprocess top other\nprocess 1 2\nrate 10 40\nk rateParam sr top 1\n"
    model = load(card)
    assert parameter(model, "k").bounds == (-4, math.inf)
    assert sheltie.fit(model, impacts=()).values["k"] == pytest.approx(-1, abs=1e-4)
    assert parameter(load(card + "j rateParam sr other 1"), "k").bounds == OPEN


def test_only_stated_ranges_hold(load):
    model = load(COUNTING + "c gmN 8 - 0.5\nk rateParam sr sig 1 [0.5,3]\nk param 1 0.01")
    assert [parameter(model, name).bounds[1] for name in ("r", "c", "k")] == [math.inf] * 2 + [3]
    # Without signal, θ minimises the deviance of 400 events from 4 × 1.1^θ, plus θ².
    model = load(COUNTING.replace("observation 5", "observation 400") + "a lnN - 1.1")
    theta = brentq(lambda t: (4 * 1.1**t - 400) * math.log(1.1) + t, 0, 60)
    assert sheltie.fit(model, mu=0, impacts=()).values["a"] == pytest.approx(theta, rel=1e-4)


@pytest.mark.parametrize(
    ("first", "start"), [("", 2), ("t rateParam sr bkg 1\n", 3), ("t rateParam * * 1\n", 2)]
)
def test_of_two_declarations_that_of_the_first_named_column_counts(load, first, start):
    model = load(COUNTING + first + "k rateParam sr sig 2 [0,5]\nk rateParam sr bkg 3 [1,9]")
    assert parameter(model, "k").init == start


@pytest.mark.parametrize(
    ("line", "expected"), [("", [37.5, 0, 12.5]), ("sr autoMCStats 0", [45, 0, 15])]
)
def test_a_negative_bin_is_floored_and_rescaled_without_auto_mc_stats(load, line, expected):
    assert_allclose(background(load(SHAPES + line, bkg=[45, -10, 15])).yields, expected)


def test_auto_mc_stats_counts_events_after_the_floor(load):
    # 20 ± 1 and −19 ± 1 are 200 effective events once floored, and otherwise half of one.
    templates = {"data_obs": [20, 40], "bkg": ([20, 5], 1), "sig125": ([-19, 30], 1)}
    model = load(SHAPES + "sr autoMCStats 10 1", **templates)
    assert {p.group for p in model.parameters} == {"r", "prop_binsr"}


def test_a_mass_that_no_line_takes_gets_a_note(tmp_path):
    (tmp_path / "card.txt").write_text(COUNTING)
    assert "mass has no effect" in sheltie.load(tmp_path / "card.txt", mass=125).notes[0]


def test_groups_can_be_fixed(load):
    model = load(COUNTING + "a lnN 1.1 -\nb lnN - 1.1\nc lnN - 1.2\ng group = a\ng group += c")
    assert [p.name for p in model.fix("g").parameters if p.fixed] == ["a", "c"]


def test_cards_share_parameters_but_not_wildcards_or_channels(load):
    control = "bin sr\nobservation 40\nbin sr\nprocess bkg\nprocess 1\nrate 30\n"
    assert load(control).poi is None
    model = load(
        COUNTING + "k rateParam * bkg 1\nown rateParam * * 1\ng group = e",
        control + "k rateParam * bkg 1\nk param 1 0.2\ne lnN 1.1",
    )
    assert [channel.name for channel in model.channels] == ["card0_sr", "card1_sr"]
    assert [m.name for m in model.channels[1].samples[0].modifiers] == ["k", "e"]
    assert parameter(model, "k").constraint == Gaussian(1, 0.2)
    assert model.groups == {"g": ("e",)}


def test_a_shape_is_a_scaled_morph_of_equal_area_and_a_rate_factor(load):
    model = load(SHAPES + "a shape - 0.5\nb shape - 1")
    rate, a, b = background(model).modifiers  # b changes the integral by less than 0.1%
    assert (rate.name, rate.up, rate.down) == ("a", *map(pytest.approx, (1.1**0.5, 0.9**0.5)))
    assert_allclose(a.up, [55, 30, 15])
    assert_allclose(a.down, [45, 30, 25])
    assert (a.width, b.width) == (1, 0.5)
    assert background(model).floor == "renormalise"
    assert parameter(model, "a").bounds == OPEN


def test_hist_mode_2_morphs_the_templates_as_they_are(load):
    sample = background(load(SHAPES + "a shape - 1\nsr autoMCStats -1 0 2"))
    (morph,) = sample.modifiers
    assert_allclose(morph.up, TEMPLATES["bkg_aUp"])
    assert sample.floor == "zero"


def test_an_optional_shape_is_a_lnn_without_templates(load):
    signal, sample = load(SHAPES + "a shape? 0.8/1.1 1").channels[0].samples
    assert signal.modifiers[1] == NormSys("a", 1.1, 0.8, interpolation="combine")
    assert_allclose(sample.modifiers[1].up, [60, 30, 10])


def test_the_stated_rate_counts_except_with_auto_mc_stats(load):
    card = SHAPES.replace("rate -1 -1", "rate -1 100.5")
    assert_allclose(background(load(card)).yields, 1.005 * BACKGROUND)
    assert_allclose(background(load(card + "sr autoMCStats 0")).yields, BACKGROUND)


def test_auto_mc_stats_chooses_a_treatment_for_each_bin(load):
    # The background has 100, 10, 0.25 and 0 effective events, and then no error.
    model = load(
        SHAPES + "sr autoMCStats 10",
        data_obs=[1, 1, 1, 1, 1],
        bkg=([50, 30, 2, -1, 3], [5, 9.4, 4, 1, 0]),
        sig125=([1, 2, 3, 4, 5], [0.5, 0.1, 3, 0, 1]),
    )
    signal, sample = ({m.name: m for m in s.modifiers} for s in model.channels[0].samples)
    assert_allclose(signal["prop_binsr"].errors, [0.5, 0, 0, 0, 0])
    assert_allclose(sample["prop_binsr"].errors, [5, 0, 0, 0, 0])
    assert_allclose(signal["prop_binsr_sig"].errors, [0, 0.1, 0, 0, 0])
    assert_allclose(sample["prop_binsr_bkg"].errors, [0, 0, 4, 1, 0])
    counts = {
        p.name: p.constraint.count
        for p in model.parameters
        if p.is_fitted and isinstance(p.constraint, Poisson)
    }
    assert counts == pytest.approx(
        {"prop_binsr_bkg_poisson[1]": 10, "prop_binsr_sig_poisson[2]": 1}
    )
    assert [p.name for p in model.fix("autoMCStats").parameters if p.is_fitted] == ["r"]


@pytest.mark.parametrize(
    ("lines", "is_whole"),
    [
        ("sr autoMCStats 10", False),
        ("sr autoMCStats 10 1", True),
        ("sr autoMCStats 10 1\nk rateParam sr sig 0.01", False),
    ],
)
def test_effective_events_count_the_signal_on_request_at_its_initial_rate(load, lines, is_whole):
    model = load(SHAPES + lines, data_obs=[5], bkg=([4], [2]), sig125=([20], [1]))
    assert any(p.group == "prop_binsr" for p in model.parameters) == is_whole


def test_the_mass_is_needed_and_may_be_a_float(load):
    assert load(SHAPES, mass="125.0").digest == load(SHAPES).digest
    with pytest.raises(InputError, match=r"line 2: .*--mass"):
        load(SHAPES, mass=None)


def test_an_empty_template_is_left_out_with_a_note(load):
    model = load(SHAPES, sig125=[0, 0, 0])
    assert model.poi is None
    assert "is empty" in model.notes[-1]


@pytest.mark.parametrize(
    ("card", "message"),
    [
        (COUNTING + "a shape 1 -", "line 7: a shape needs histograms"),
        (COUNTING + "a gmN 100 - 0.5", "line 7: N × α"),
        (COUNTING + "a gmN 8 - 0.5\nb gmN 8 - 0.5", "line 8: .*second gmN"),
        (COUNTING + "a lnN 1.1 -\na lnU - 2", "line 8: 'a' is a lnU here, but a lnN in .*line 7"),
        (COUNTING + "a lnN 1.1 -\na param 0 2", "line 8: a param on the lnN"),
        (COUNTING + "a lnN 1.1 -\nf rateParam * * @0 a", "line 8: a formula of the lnN"),
        (COUNTING + "f rateParam * * @0 MH", "line 7: the argument 'MH' is not declared"),
        (COUNTING + "f rateParam * * @0 g\ng rateParam * * @0 f", "line .: .*depends on itself"),
        (COUNTING + "a param 1 1\nf rateParam * * sqrt(@0) a", "line 8: .*whole powers"),
        (COUNTING + "g group = a", "line 7: the member 'a'"),
        (COUNTING.replace("2 4", "2 -1"), "line 6: .*no histogram"),
        (COUNTING.replace("observation 5", "observation -1"), "line 2: .*neither"),
        (SHAPES.replace("-1 -1", "-1 102"), "line 8: the rate of 'bkg' in 'sr' is 102"),
        (SHAPES.replace("observation -1", "observation 100"), "line 4: .*holds 105"),
        (SHAPES + "c shape - 1", "line 9: .*no histogram 'sr/bkg_cUp'; did you mean"),
        (SHAPES.replace("shapes.root", "other.root"), "line 1: .*other.root: cannot read"),
        (SHAPES.replace("sig$MASS ", "sig$WIDTH "), r"line 2: the keyword \$WIDTH"),
        (SHAPES.replace("shapes * *", "shapes data_obs *"), "line 8: no shapes line covers 'bkg'"),
        (SHAPES.replace("sig * shapes.root", "sig * FAKE #"), "line 8: .*the other FAKE"),
    ],
)
def test_errors_name_the_line(load, card, message):
    with pytest.raises(InputError, match=rf"card0\.txt, {message}"):
        load(card)


@pytest.mark.parametrize(
    ("up", "message"), [([1, 2], "binnings differ"), ([0, 0, 0], "must be positive")]
)
def test_a_bad_variation_is_refused(load, up, message):
    with pytest.raises(InputError, match=f"line 9: .*{message}"):
        load(SHAPES + "a shape - 1", bkg_aUp=up)


def test_of_several_cycles_the_one_that_root_reads_is_taken(load, tmp_path):
    load(SHAPES)
    with uproot.update(tmp_path / "shapes.root") as file:
        file["sr/bkg"] = (2 * BACKGROUND, np.linspace(0, 1, 4))
    model = sheltie.load(tmp_path / "card0.txt", mass=125)
    assert_allclose(background(model).yields, BACKGROUND)
    assert "would read the newest: 'sr/bkg;1'." in model.notes[-1]


def test_names_that_differ_in_case_between_cards_get_a_note(load):
    model = load(COUNTING + "jes lnN 1.1 -", COUNTING.replace("sr", "cr") + "JES lnN 1.1 -")
    assert model.notes == ("'jes' and 'JES' look alike, but are separate parameters.",)


def test_a_background_of_one_simulated_event_can_absorb_a_large_excess(load):
    templates = {"data_obs": [15], "sig125": [1], "bkg": ([0.1], [0.1])}
    model = load(SHAPES + "* autoMCStats 10", **templates)
    # Without signal, the factor maximises Pois(15; 0.1 γ) Pois(1; γ).
    factor = (15 + 1) / (0.1 + 1)
    q0 = 2 * (15 * math.log(150 / factor) + 0.1 * factor - 15 - math.log(factor) + factor - 1)
    assert sheltie.significance(model, sheltie.Asymptotic()).z == pytest.approx(q0**0.5, rel=1e-5)


def test_a_shapes_line_for_a_mistyped_name_gets_a_note(load):
    model = load(SHAPES.replace("shapes sig ", "shapes Sig "), sig=[9, 9, 9])
    assert "line 2: the card has no process 'Sig', so the line is not used." in model.notes[0]


@pytest.mark.parametrize("line", ["* autoMCStats 0", "k rateParam * bkg 1", "a lnN 1.1 -"])
def test_a_line_above_the_rates_is_not_taken_for_free_text(load, line):
    for card in (f"{line}\n{COUNTING}", COUNTING.replace("rate", f"{line}\nrate")):
        with pytest.raises(InputError, match="must come below the rate line"):
            load(card)
    assert load(f"Without {line.split()[1]} for now\n{COUNTING}").notes == ()


@pytest.mark.parametrize("ending", ["1 0,5", "1.0 free", "1 0 5"])
def test_a_value_with_more_words_is_not_taken_for_a_constant_formula(load, ending):
    with pytest.raises(InputError, match="line 7: expected a range"):
        load(f"{COUNTING}k rateParam sr bkg {ending}")
    model = load(f"{COUNTING}k rateParam sr bkg 2 * @0 a\na rateParam sr sig 1")
    assert (background(model).yields[0], background(model).modifiers) == (8, (NormFactor("a"),))


@pytest.mark.parametrize(
    "lines", ["k rateParam * bkg 1\nk rateParam sr b* 1", "k lnN - 1.1\nk lnN 1.2 1.1"]
)
def test_a_name_that_acts_twice_on_a_process_gets_a_note(load, lines):
    (note,) = load(COUNTING + lines).notes
    assert "multiply their factors" in note and note.endswith("'k' on 'bkg' in 'sr'.")
