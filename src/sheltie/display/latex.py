"""Text and numbers as LaTeX that needs no package."""

import re
import unicodedata
from functools import cache

lazy from pylatexenc import latexencode

# The characters to take from pylatexenc, many of whose other commands need a package: ASCII,
# Greek, raised and lowered ones, and symbols. LaTeX reads accented Latin letters by itself.
CONVERTED = re.compile(r"[ -~Ά-ΏΑ-ώϑϕϖϱϵ⁰-ₓₕ-ₜℓℏ℃±∓−∗⋅√∞∂∇∆∑∏∫∝∈∉∩∪⊕⊗⊙⊥∥≠≡≤≥≪≫≈≃∼⟨⟩↔⇒⇐⇔]")
OWN_COMMANDS = frozendict(
    {
        # After \\ these would start an argument.
        **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
        # LaTeX would print other signs for these.
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r'\texttt{"}',
        # Notation, which pylatexenc sets as text.
        "′": r"\ensuremath{'}",
        "→": r"\ensuremath{\to}",
        **{raised: rf"\ensuremath{{^{digit}}}" for digit, raised in enumerate("¹²³", 1)},
    }
)
# The marks of antiparticles, superpartners and estimates: their commands in text and in formulae.
ACCENTS = frozendict(
    {
        "\N{COMBINING MACRON}": (r"\=", r"\bar"),
        "\N{COMBINING OVERLINE}": (r"\=", r"\bar"),
        "\N{COMBINING TILDE}": (r"\~", r"\tilde"),
        "\N{COMBINING CIRCUMFLEX ACCENT}": (r"\^", r"\hat"),
    }
)


def latex_text(text: str) -> str:
    """`text` as LaTeX that prints it. Other scripts than Latin and Greek are left as they are."""
    characters = re.findall(r".[\u0300-\u036f]*", text)  # each with any marks that follow it
    # Equal hyphens or quotes would join into one.
    return re.sub(r"([-'])(?=\1)", r"\1{}", "".join(map(_character, characters)))


def latex_number(text: str) -> str:
    """A number such as ``6.1e-06 ± 0.2e-06`` as a formula."""
    powers = re.sub(r"e([-+]\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", text)
    return "$" + powers.replace("±", r"\pm").replace("inf", r"\infty") + "$"


def _character(character: str) -> str:
    encode = _encoder().unicode_to_latex
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if not (letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS):
        return encode(character)
    (in_text, in_math), base = ACCENTS[marks[0]], encode(letter)
    if base.startswith(r"\ensuremath"):
        return rf"\ensuremath{{{in_math}{base.removeprefix(r'\ensuremath')}}}"
    return f"{in_text}{{{base}}}"


@cache
def _encoder() -> latexencode.UnicodeToLatexEncoder:
    known = latexencode.get_builtin_uni2latex_dict()
    commands = {code: command for code, command in known.items() if CONVERTED.match(chr(code))}
    commands |= {ord(character): command for character, command in OWN_COMMANDS.items()}
    rule = latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, commands)
    return latexencode.UnicodeToLatexEncoder(
        conversion_rules=[rule],
        replacement_latex_protection="braces-after-macro",
        unknown_char_warning=False,
    )
