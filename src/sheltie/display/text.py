"""Numbers as text, and users' text kept as text."""

import math
import unicodedata
from decimal import Decimal
from typing import NamedTuple

MISSING = "n/a"
NO_LIMIT = "no limit"
NO_NUMBER = "-"
_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}  # controls, direction marks, surrogates, line breaks


class Measured(NamedTuple):
    """A value with its error, which prints as ``2.342 ± 0.015``."""

    value: float | None
    error: float | None

    def __str__(self) -> str:
        value, error = self
        if value is None or not math.isfinite(value) or error is None or not math.isfinite(error):
            return number(value)
        if error <= 1e-9 * abs(value):
            return f"{number(value)} ± 0"
        last = _exponent(error, 2) - 1  # the power of ten of the last digit shown
        first = _exponent(max(abs(value), error), 6)
        power = 0 if -4 <= first < 6 else first
        decimals, suffix = max(power - last, 0), f"e{power:+03d}" if power else ""
        scaled = (Decimal(float(x)).scaleb(-power) for x in (value, error))
        return " ± ".join(f"{x:z.{decimals}f}{suffix}" for x in scaled)


class Formatted(NamedTuple):
    """A value that prints by a format of its own, such as ``.2f``."""

    value: float
    spec: str

    def __str__(self) -> str:
        return format(self.value, self.spec)


def number(value: float | None, digits: int = 4) -> str:
    """`value` to so many significant `digits`, or all those before the point up to a million."""
    if value is None or math.isnan(value):
        return MISSING
    if value == 0 or math.isinf(value):
        return f"{value:zg}"
    first = _exponent(value, digits)
    if -4 <= first < 6:
        return f"{value:.{max(digits - 1 - first, 0)}f}"
    return f"{value:.{digits - 1}e}"


def number_or_infinity(value: float, digits: int = 4) -> str:
    """As `number`, with the sign ∞."""
    return number(value, digits).replace("inf", "∞")


def signed(pull: float) -> Formatted:
    """A number of standard deviations, as in ``+1.25``."""
    return Formatted(pull, "+z.2f")


def _exponent(value: float, digits: int) -> int:
    """The power of ten of the first digit, after rounding to `digits`."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def printable(text: str) -> str:
    """`text` on one line, with escape codes and other invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _INVISIBLE else c for c in text)
