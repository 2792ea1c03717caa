import csv
import html
import io
import math
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheltie.display.latex import ACCENTS, CONVERTED, OWN_COMMANDS
from sheltie.display.table import Formatted, Measured, Table, number


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (2.3421, 0.0153, "2.342 ± 0.015"),
        (2.3421, 0.0996, "2.34 ± 0.10"),
        (12345.6, 234.5, "12346 ± 234"),
        (-0.0001, 0.5, "0.00 ± 0.50"),
        (6.106e-6, 2.1e-7, "6.11e-06 ± 0.21e-06"),
        (1.0, 1e-17, "1.000 ± 0"),
        (0.0, 0.0, "0 ± 0"),
        (2.0, math.nan, "2.000"),
        (None, None, "n/a"),
    ],
)
def test_a_value_is_rounded_to_two_digits_of_its_error(value, error, text):
    assert str(Measured(value, error)) == text


@given(st.floats(), st.floats(min_value=0))
def test_any_numbers_can_be_shown(value, error):
    table = Table("", ["x", "y"], [[Measured(value, error), value]])
    assert table.text() and table.html() and table.csv() and table.latex()


def test_numbers_at_the_ends_of_the_range():
    assert str(Measured(0.0, 5e-324)).startswith("0") and number(5e-324) == "4.941e-324"


@given(st.floats(-1e300, 1e300))
def test_a_number_keeps_four_digits(value):
    assert float(number(value)) == pytest.approx(value, rel=5.1e-4, abs=1e-320)


def test_text_aligns_errors_and_wide_letters():
    rows = [["信号", Measured(2.3421, 0.0153), 3], ["b", Measured(1.5, 0.25), None]]
    assert Table("Title", ["", "toys", "n"], rows, ["End."]).text().splitlines() == [
        "Title",
        "       toys            n",
        "信号   2.342 ± 0.015   3",
        "b      1.50  ± 0.25    n/a",
        "End.",
    ]


@given(st.text())
def test_any_text_stays_in_its_cell(text):
    table = Table("t" + text, ["a", "b"], [[text, 1.5]])
    assert len(table.text().splitlines()) == 3 and "\x1b" not in table.text()
    assert [len(row) for row in csv.reader(io.StringIO(table.csv()))] == [2, 2]
    assert table.html().count("<") == Table("t", ["a", "b"], [["", 1.5]]).html().count("<")
    assert len(re.findall(r"(?<!\\)&", table.latex().splitlines()[5])) == 1


def test_html_shows_markup_as_text():
    name = "<script>&amp;"
    shown = Table(name, [name], [[name]], [name]).html()
    assert "<script>" not in shown and html.unescape(shown).count(name) == 4


def test_csv_keeps_all_digits_and_runs_no_formula():
    rows = [["=1+1", Measured(1 / 3, 0.1)], ["b", -2.5], ["c", math.nan]]
    expected = f"name,x,x_error\n'=1+1,{1 / 3},0.1\nb,-2.5,\nc,,\n"
    assert Table("", ["name", "x"], rows).csv() == expected


def test_latex():
    rows = [[r"[a]_b & \c 5% ±1σ", Measured(-6.1e-6, 2e-7)]]
    assert Table("", ["", ""], rows).latex().splitlines()[5] == (
        r"{[}a{]}\_b \& \textbackslash{}c 5\% \ensuremath{\pm}1\ensuremath{\sigma} & "
        r"$-6.10 \times 10^{-6} \pm 0.20 \times 10^{-6}$ \\"
    )


def test_a_formatted_number_is_still_a_number():
    table = Table("", ["pull", "end"], [[Formatted(-1 / 3, "+.2f"), -math.inf]])
    assert table.text().splitlines()[1] == "-0.33   -inf"
    assert table.csv() == f"pull,end\n{-1 / 3},-inf\n"
    assert table.latex().splitlines()[5] == r"$-0.33$ & $-\infty$ \\"


NOTATION = {
    "tt̄ ẽ χ̃₁⁰": r"t\={t} \~{e} \ensuremath{\tilde{\chi}}\ensuremath{_1}\ensuremath{^0}",
    "Z′→ℓ⁺": r"Z\ensuremath{'}\ensuremath{\to}\ensuremath{\ell}\ensuremath{^+}",
    "fb⁻¹ Ω Α": r"fb\ensuremath{^-}\ensuremath{^1} \ensuremath{\Omega} A",
    "~a^b|c": r"\textasciitilde{}a\textasciicircum{}b\textbar{}c",
    'a--b "c" !`': r'a-{}-b \texttt{"}c\texttt{"} !\textasciigrave{}',
    "Ze\u0301ro": "Zéro",
    "Győr Szűcs": "Győr Szűcs",
}


@pytest.mark.parametrize(("text", "latex"), NOTATION.items())
def test_the_notation_of_physics_becomes_latex(text, latex):
    assert Table("", [""], [[text]]).latex().splitlines()[5] == latex + r" \\"


def test_what_would_need_a_package_is_left_as_it_is():
    assert Table("", [""], [["фон 信号 ℒ ≲"]]).latex().splitlines()[5] == r"фон 信号 ℒ ≲ \\"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(tmp_path):
    converted = CONVERTED.findall("".join(map(chr, range(0x3000))))
    # Unicode leaves some places in these ranges empty.
    assigned = [character for character in converted if character.isprintable()]
    marked = [letter + mark for letter in "tBχνΛΑℓ" for mark in ACCENTS]
    texts = [*NOTATION, *OWN_COMMANDS, *assigned, *marked, "".join(map(chr, range(128)))]
    table = Table("50%\n", ["", ""], [[text, Measured(-6.1e-6, 2e-7)] for text in texts], ["\n}"])
    document = r"\documentclass{article}\begin{document}" + table.latex() + r"\end{document}"
    (tmp_path / "table.tex").write_text(document, encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, check=True)


def test_libraries_are_loaded_only_to_show_a_table():
    script = (
        "import sys; from sheltie.display.table import Table;"
        "print('rich' in sys.modules); Table('', ['σ'], []).text();"
        "print('pylatexenc' in sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert shown.stdout.split() == ["False", "False"]
