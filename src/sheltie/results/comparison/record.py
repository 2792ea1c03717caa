"""The ratio of asymptotic to toy limits, and the verdict on it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from sheltie.display.table import Cell, Measured, Table
from sheltie.results.comparison.side_by_side import SideBySide
from sheltie.results.limit.record import Limit
from sheltie.results.record import or_dash, plain

type Verdict = Literal["agree", "undecided", "disagree"]

TOLERANCE = 0.05  # on the observed and median limits
BAND_TOLERANCE = 0.10  # on the band's edges, which toys give half as precisely
FINEST_PRECISION = 5e-4  # that is advised; it takes 400 times the toys of the default
MEDIAN = 2  # its place among the five expected limits


def judge(ratio: float, error: float, tolerance: float = TOLERANCE) -> Verdict:
    """Whether |ratio − 1| is within `tolerance`, or beyond it, by twice the `error`."""
    if abs(ratio - 1) + 2 * error <= tolerance:
        return "agree"
    return "disagree" if abs(ratio - 1) - 2 * error > tolerance else "undecided"


@dataclass(frozen=True)
class Ratio:
    """Asymptotic / toy limits, with their Monte Carlo errors and the verdict on each.

    A ratio and its error are None where a method has no limit. The verdict is then ``agree`` if
    neither has one, and ``disagree`` if only one has. The observed verdict is None if blinded.
    """

    observed: float | None
    observed_error: float | None
    observed_verdict: Verdict | None
    expected: tuple[float | None, ...]
    expected_error: tuple[float | None, ...]
    expected_verdict: tuple[Verdict, ...]


class _Pair(NamedTuple):
    """One limit by both methods."""

    asymptotic: float
    toys: float
    toy_error: float
    tolerance: float = TOLERANCE

    def judged(self) -> tuple[float | None, float | None, Verdict]:
        """The ratio, its error and the verdict."""
        if math.inf in (self.asymptotic, self.toys):
            return None, None, "agree" if self.asymptotic == self.toys else "disagree"
        ratio = self.asymptotic / self.toys
        error = ratio * self.toy_error / self.toys
        return ratio, error, judge(ratio, error, self.tolerance)


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(SideBySide[Limit]):
    """The `asymptotic` and the `toys` limits, their `ratio`, and the `verdict` with `advice`."""

    kind = "compare"

    @property
    def ratio(self) -> Ratio:
        """r = asymptotic / toys for each limit, with the error r × toy error / toy limit."""
        pair = self._observed_pair()
        ratio, error, verdict = pair.judged() if pair else (None, None, None)
        ratios, errors, verdicts = zip(*map(_Pair.judged, self._expected_pairs()), strict=True)
        return Ratio(ratio, error, verdict, ratios, errors, verdicts)

    @property
    def verdict(self) -> Verdict:
        """The worse of the verdicts on the observed and the median limit."""
        return self._headline()[1].judged()[2]

    @property
    def advice(self) -> str:
        """The verdict in words, with what to do about it."""
        if self.verdict == "agree":
            return self._advice_on_agreement()
        name, pair = self._headline()
        ratio, error, _ = pair.judged()
        if pair.toys == math.inf:
            return f"The toys give no {name} limit, so do not quote the asymptotic one."
        if ratio is None:
            return f"The asymptotics give no {name} limit, but the toys do. Quote the toy limit."
        gap = abs(ratio - 1)
        if self.verdict == "disagree":
            side = "strong" if ratio < 1 else "weak"
            return f"The asymptotic {name} limit is {gap:.0%} too {side}. Quote the toy limit."
        # Twice the error must fit between the gap and the tolerance, with some room to spare.
        deciding = abs(gap - TOLERANCE) / (3 * ratio)
        remedy = (
            f"A precision of {deciding:.1g} should decide it"
            if deciding > FINEST_PRECISION
            else "It is too near that line for more toys to decide"
        )
        return (
            f"The asymptotic {name} limit differs by {gap:.1%} ± {error:.1%}, which may or "
            f"may not be within {TOLERANCE:.0%}. {remedy}; the toy limit is safe to quote."
        )

    def _advice_on_agreement(self) -> str:
        pairs = self._headline_pairs()
        missing = [name for name, pair in pairs.items() if pair.toys == math.inf]
        sentences = [f"Neither method gives any {' or '.join(missing)} limit."] * bool(missing)
        if len(missing) < len(pairs):
            subject = "Otherwise they" if missing else "The methods"
            sentences.append(
                f"{subject} agree within {TOLERANCE:.0%}, so either limit can be quoted."
            )
        edges = [pair.judged() for pair in self._expected_pairs()]
        if ratios := [ratio for ratio, _, verdict in edges if verdict == "disagree"]:
            reason = (
                "only one method has a limit at an edge"
                if None in ratios
                else f"an edge differs by over {BAND_TOLERANCE:.0%}"
            )
            sentences.append(f"Take the band from the toys: {reason}.")
        return " ".join(sentences)

    def _observed_pair(self) -> _Pair | None:
        asymptotic = self.asymptotic.observed
        toys, error = self.toys.observed, self.toys.observed_error
        if asymptotic is None or toys is None or error is None:
            return None
        return _Pair(asymptotic, toys, error)

    def _expected_pairs(self) -> list[_Pair]:
        columns = self.asymptotic.expected, self.toys.expected, self.toys.expected_error or ()
        return [
            _Pair(asymptotic, toys, error, TOLERANCE if k == MEDIAN else BAND_TOLERANCE)
            for k, (asymptotic, toys, error) in enumerate(zip(*columns, strict=True))
        ]

    def _headline_pairs(self) -> dict[str, _Pair]:
        pairs = {"observed": self._observed_pair(), "median": self._expected_pairs()[MEDIAN]}
        return {name: pair for name, pair in pairs.items() if pair}

    def _headline(self) -> tuple[str, _Pair]:
        """The limit that sets the verdict, with its name."""
        severity = ("agree", "undecided", "disagree")
        pairs = self._headline_pairs().items()
        return max(pairs, key=lambda named: severity.index(named[1].judged()[2]))

    def to_dict(self) -> dict[str, Any]:
        ratio = plain(self.ratio)
        if ratio["observed_verdict"] is None:
            ratio = {key: value for key, value in ratio.items() if key.startswith("expected")}
        verdict = {"ratio": ratio, "verdict": self.verdict, "advice": self.advice}
        return {**super().to_dict(), "kind": self.kind, **verdict}

    def tables(self) -> list[Table]:
        (table,), ratio = super().tables(), self.ratio
        values = [ratio.observed, *ratio.expected]
        errors = [ratio.observed_error, *ratio.expected_error]
        ratios = map(or_dash, map(Measured, values, errors, strict=True))
        added: list[tuple[Cell, Cell]] = list(
            zip(ratios, [ratio.observed_verdict, *ratio.expected_verdict], strict=True)
        )
        # A blinded table lacks the first row.
        rows = [
            [*row, *more] for row, more in zip(table.rows, added[-len(table.rows) :], strict=True)
        ]
        header = [*table.header, "asymptotic / toys", "verdict"]
        return [replace(table, header=header, rows=rows, footer=[*table.footer, self.advice])]
