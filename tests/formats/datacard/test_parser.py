from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sheltie import InputError
from sheltie.formats.datacard.builder import build_model
from sheltie.formats.datacard.parser import parse_card

PATH = Path("card.txt")
HEADER = """\
imax 1
jmax 1
kmax *
bin sr
observation 5
bin sr sr
process sig bkg
process 0 1
rate 2 4
"""
FULL = (
    HEADER
    + """\
lumi lnN 1.1 0.9/1.2 a comment
flat lnU - 2
side gmN 8 - 0.5
a rateParam sr bkg 2 [0,10]
b rateParam * s* (@0*@0/2.) a
a param 2 0.3
all group = lumi flat
all group += a
* autoMCStats 0
"""
)


@st.composite
def tables(draw):
    """Observations, columns and lnN rows that make a valid card."""
    names = st.from_regex(r"[A-Za-z][A-Za-z0-9_é]{1,6}", fullmatch=True)
    channels, processes = (draw(st.lists(names, min_size=1, max_size=3, unique=True)) for _ in "cp")
    kappas = st.floats(0.01, 100)
    observations = {channel: float(draw(st.integers(0, 10**6))) for channel in channels}
    columns = [(c, p, i, draw(kappas)) for c in channels for i, p in enumerate(processes)]
    columns = draw(st.permutations(columns))
    entries = st.dictionaries(st.integers(0, len(columns) - 1), kappas | st.tuples(kappas, kappas))
    return observations, columns, draw(st.dictionaries(names, entries, max_size=4))


def words_of(table, nothing="-", ids_first=False):
    observations, columns, rows = table
    channels, names, ids, rates = zip(*columns, strict=True)

    def entry(value):
        return "/".join(map(str, value)) if isinstance(value, tuple) else value

    return [
        ["imax", len(observations)],
        ["jmax", len(set(names)) - 1],
        ["kmax", len(rows)],
        ["bin", *observations],
        ["observation", *observations.values()],
        ["bin", *channels],
        *(["process", *row] for row in ((ids, names) if ids_first else (names, ids))),
        ["rate", *rates],
        *(
            [name, "lnN", *(entry(entries.get(i, nothing)) for i in range(len(columns)))]
            for name, entries in rows.items()
        ),
    ]


@given(tables(), st.data())
def test_a_card_gives_back_its_table_however_it_is_laid_out(table, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    end = pick("\n", "\r\n", "\r")
    text = pick("", "Rate limits for Z′" + end, "Combination of a.txt b.txt" + end)
    for number, words in enumerate(words_of(table, pick("-", "0", "--", "–"), pick(False, True))):
        keyword = int(number > 8)
        words[keyword] = pick(str, str.upper, str.title)(words[keyword])
        text += pick("", " ", "\t") + pick(" ", "   ", "\t", "\u00a0").join(map(str, words))
        text += pick("", " ", " # rate 3", "#") + end + pick("", end, "-----" + end, "# x" + end)
    card = parse_card(text, PATH)

    observations, columns, rows = table
    assert card.observations == observations
    assert [(c.channel, c.process, c.is_signal, c.rate) for c in card.columns] == [
        (channel, process, number <= 0, rate) for channel, process, number, rate in columns
    ]
    assert {nuisance.name: nuisance.entries for nuisance in card.nuisances} == rows


@given(tables(), st.data())
def test_a_card_cut_between_words_is_refused(table, data):
    text = "\n".join(" ".join(map(str, words)) for words in words_of(table))
    cut = data.draw(st.sampled_from([i for i, letter in enumerate(text) if letter.isspace()]))
    with pytest.raises(InputError, match=r"^card\.txt"):
        parse_card(text[:cut], PATH)


ODD = [
    "",
    "nan",
    "inf",
    "-1",
    "0",
    "1e308",
    "1e-320",
    "*",
    "[",
    "[1,0]",
    "1/0",
    "@9",
    "r",
    "\0",
    "\n",
]


@settings(max_examples=400)
@given(st.data())
def test_a_damaged_card_gives_a_model_or_an_error_that_names_the_file(data):
    lines = [line.split() for line in FULL.splitlines()]
    words = st.sampled_from(ODD) | st.sampled_from(FULL.split()) | st.text(max_size=5)
    for _ in range(data.draw(st.integers(1, 2))):
        line = data.draw(st.sampled_from(lines))
        line[data.draw(st.integers(0, len(line) - 1))] = data.draw(words)
    try:
        model = build_model([parse_card("\n".join(map(" ".join, lines)), PATH)], None)
    except InputError as error:
        assert str(error).startswith("card.txt")
    else:
        assert model.n_bins == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x shapeN 1 1", "'shapeN' is not supported"),
        ("x gmM 0.1 -", "'gmM' is not supported"),
        ("x flatParam", "'flatParam' is not supported"),
        ("x extArg 1", "'extArg' is not supported"),
        ("nuisance edit drop * * x", "'nuisance edit' is not supported"),
        ("x[nofloat] lnN 1.1 -", r"\[nofloat\] is not supported"),
        ("x lnM 1.1 -", "unknown kind.*did you mean 'ln"),
        ("x lnN 1.1", "1 entries for 2 columns"),
        ("x lnN 1.1 - 1.2", "3 entries for 2 columns"),
        ("x lnN 1,1 -", "'sig' in 'sr'.*decimal mark"),
        ("x lnN nan -", "must be a number"),
        ("x lnN -1.1 -", "negative"),
        ("x lnN 0/1.1 -", "must be positive"),
        ("x shape 0.9/1.1 -", "cannot be asymmetric"),
        ("x gmN 2.5 - 1", "whole number"),
        ("r lnN 1.1 -", "signal strength"),
        ("x rateParam sr bgk 1", "'bgk' matches nothing; did you mean 'bkg'"),
        ("x rateParam sr bkg 7 [0,5]", "outside the range"),
        ("x rateParam sr bkg f.root:w", "RooWorkspace"),
        ("x rateParam sr bkg (@0+@1) a,b", r"formula '\(@0\+@1\)' is not supported"),
        ("x param 1 -0.1/+0.2", "asymmetric width"),
        ("x param 1 0", "must be positive"),
        ("g group += x", "no group 'g'"),
        ("cr autoMCStats 0", "matches nothing"),
        ("sr autoMCStats 0 0 3", "hist-mode"),
        ("lumi", "expected"),
        ("x\0 lnN 1.1 -", "control character"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(line, message):
    with pytest.raises(InputError, match=rf"^card\.txt, line 11: .*{message}"):
        parse_card(f"{HEADER}\n{line}\n", PATH)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("imax 1", "imax 2", "line 1: imax is 2"),
        ("kmax *", "kmax 1", "line 3: kmax is 1, but the card has 0"),
        ("observation 5", "observation 5 6", "line 5: 2 observations"),
        ("observation 5", "observation -5", "line 5: .*negative"),
        ("observation 5", "obsevation 5", "line 5: .*did you mean 'observation'"),
        ("bin sr sr", "bin sr sR", "line 6: line 4 has no channel 'sR'"),
        ("process sig bkg", "process sig sig", "line 7: .*two columns"),
        ("process 0 1", "process 0 x", "line 8: .*whole numbers"),
        ("rate 2 4", "rate 2", "line 9: 1 entries"),
        ("kmax *", "shapes * * f.root w:$PROCESS", "line 3: .*parametric"),
        ("kmax *", "shapes * * f.csv $CHANNEL:$PROCESS:nominal,sum_w", "line 3: .*table"),
    ],
)
def test_a_bad_header_is_refused_with_its_line(old, new, message):
    with pytest.raises(InputError, match=rf"^card\.txt, {message}"):
        parse_card(HEADER.replace(old, new), PATH)


def test_free_text_among_the_keywords_gets_a_note():
    card = parse_card(HEADER.replace("bin sr\n", "one channel only\nbin sr\n"), PATH)
    assert card.notes == ["card.txt, line 4: free text among the keywords is skipped."]
