"""Text and numbers as LaTeX that needs no package."""

import re
import unicodedata

# The letters that LaTeX has commands for, and those that it leaves to their Latin twins.
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
TWINS = dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX", strict=True))
SCRIPTS = frozendict({"^": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "_": "₀₁₂₃₄₅₆₇₈₉₊₋"})
# The marks of antiparticles, superpartners and estimates: their commands in text and in formulae.
ACCENTS = frozendict(
    {
        "\N{COMBINING MACRON}": (r"\=", r"\bar"),
        "\N{COMBINING OVERLINE}": (r"\=", r"\bar"),
        "\N{COMBINING TILDE}": (r"\~", r"\tilde"),
        "\N{COMBINING CIRCUMFLEX ACCENT}": (r"\^", r"\hat"),
    }
)


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return "\\" + (name.title() if letter.isupper() else name.lower())


MATH = frozendict(
    {
        **{letter: _greek_command(letter) for letter in GREEK},
        **{"ϕ": r"\phi", "ϵ": r"\epsilon", "ς": r"\varsigma", "ℓ": r"\ell", "∞": r"\infty"},
        **{"±": r"\pm", "∓": r"\mp", "−": "-", "√": r"\surd", "→": r"\to", "′": "'"},
        **{"≥": r"\geq", "≤": r"\leq", "≠": r"\neq", "≈": r"\approx", "∼": r"\sim"},
        **{symbol: symbol for symbol in "<>|"},
        **{
            small: mark + plain
            for mark, smalls in SCRIPTS.items()
            for small, plain in zip(smalls, "0123456789+-", strict=True)
        },
    }
)
TEXT = frozendict(
    {
        **TWINS,
        **{symbol: f"${command}$" for symbol, command in MATH.items()},
        **{special: "\\" + special for special in "&%$#_{}"},
        **{symbol: f"{{{symbol}}}" for symbol in "[]*"},  # after \\ these would start an argument
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r'\texttt{"}',
    }
)


def latex_text(text: str) -> str:
    """`text` as LaTeX that prints it. Other scripts than Latin and Greek are left as they are."""
    # Each character with any marks that follow it. Equal hyphens or quotes would join into one.
    characters = re.findall(r".[\u0300-\u036f]*", text)
    return re.sub(r"([-'])(?=\1)", r"\1{}", "".join(map(_character, characters)))


def latex_number(text: str) -> str:
    """A number such as ``6.1e-06 ± 0.2e-06`` as a formula."""
    powers = re.sub(r"e([-+]\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", text)
    return "$" + powers.replace("±", r"\pm").replace("inf", r"\infty") + "$"


def _character(character: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        in_text, in_math = ACCENTS[marks[0]]
        if letter in MATH:
            return f"${in_math}{{{MATH[letter]}}}$"
        return f"{in_text}{{{TWINS.get(letter, letter)}}}"
    return "".join(TEXT.get(c, c) for c in unicodedata.normalize("NFC", character))
