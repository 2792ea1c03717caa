"""Toy and asymptotic results side by side, and the verdict on limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

lazy from matplotlib.figure import Figure

from sheltie.report.table import Cell, Table
from sheltie.results.hypotheses import HypothesisTest, Sigma, Significance
from sheltie.results.limits import Limit
from sheltie.results.record import MethodRecord, Record, plain, with_errors

type Verdict = Literal["agree", "undecided", "disagree"]

TOLERANCE = 0.05  # on the observed and median limits
BAND_TOLERANCE = 0.10
MEDIAN = 2


def judge(ratio: float, error: float, tolerance: float = TOLERANCE) -> Verdict:
    """Whether |ratio − 1| is within `tolerance`, or beyond it, by twice the `error`."""
    if abs(ratio - 1) + 2 * error <= tolerance:
        return "agree"
    return "disagree" if abs(ratio - 1) - 2 * error > tolerance else "undecided"


def method_record(numbers: Mapping[str, Any]) -> type[MethodRecord]:
    """The kind of record that has these `numbers` in JSON, under ``asymptotic`` or ``toys``."""
    marks = {"curve": Limit, "expected_p": Significance, "asimov": Sigma}
    return next((kind for key, kind in marks.items() if key in numbers), HypothesisTest)


@dataclass(frozen=True)
class Ratio:
    """Asymptotic / toy limits, with their Monte Carlo errors and the verdict on each."""

    observed: float | None
    observed_error: float | None
    observed_verdict: Verdict | None
    expected: tuple[float, ...]
    expected_error: tuple[float, ...]
    expected_verdict: tuple[Verdict, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class SideBySide[Result: MethodRecord](Record):
    """The answers of both methods to one question."""

    asymptotic: Result
    toys: Result

    @classmethod
    def of(cls, asymptotic: Result, toys: Result) -> Self:
        """The two results as one record, with the settings of the toys and the notes of both."""
        notes = tuple(dict.fromkeys([*asymptotic.notes, *toys.notes]))
        return cls(
            digest=toys.digest,
            settings=toys.settings,
            notes=notes,
            asymptotic=asymptotic,
            toys=toys,
        )

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict()
        return {**content, **{key: content[key][key] for key in ("asymptotic", "toys")}}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        kind: Any = method_record(content["toys"])
        return cls.of(kind.from_dict({**content, "toys": None}), kind.from_dict(content))

    def tables(self) -> list[Table]:
        return [self.toys._table_of([self.toys, self.asymptotic])]

    def _draw(self) -> Figure:
        return self.toys._figure_of([self.toys, self.asymptotic])


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(SideBySide[Limit]):
    """The `asymptotic` and the `toys` limits, their `ratio`, and the `verdict` with `advice`."""

    @property
    def ratio(self) -> Ratio:
        """r = asymptotic / toys for each limit, with the error r × toy error / toy limit."""
        asymptotic, toys = self.asymptotic, self.toys
        ratios = [a / t for a, t in zip(asymptotic.expected, toys.expected, strict=True)]
        errors = [
            r * e / t
            for r, e, t in zip(ratios, toys.expected_error or (), toys.expected, strict=True)
        ]
        verdicts = [
            judge(r, e, TOLERANCE if k == MEDIAN else BAND_TOLERANCE)
            for k, (r, e) in enumerate(zip(ratios, errors, strict=True))
        ]
        expected = (tuple(ratios), tuple(errors), tuple(verdicts))
        if asymptotic.observed is None or toys.observed is None or toys.observed_error is None:
            return Ratio(None, None, None, *expected)
        ratio = asymptotic.observed / toys.observed
        error = ratio * toys.observed_error / toys.observed
        return Ratio(ratio, error, judge(ratio, error), *expected)

    @property
    def verdict(self) -> Verdict:
        """The worse of the verdicts on the observed and the median limit."""
        return judge(*self._headline()[1:])

    @property
    def advice(self) -> str:
        """The verdict in words, with what to do about it."""
        name, ratio, error = self._headline()
        gap = abs(ratio - 1)
        if self.verdict == "disagree":
            side = "strong" if ratio < 1 else "weak"
            return f"The asymptotic {name} limit is {gap:.0%} too {side}. Quote the toy limit."
        if self.verdict == "undecided":
            # Twice the error must fit between the gap and the tolerance, with some room to spare.
            deciding = abs(gap - TOLERANCE) / (3 * ratio)
            remedy = (
                f"A precision of {deciding:.1g} should decide it"
                if deciding > 5e-4
                else "It is too near that line for more toys to decide"
            )
            return (
                f"The asymptotic {name} limit differs by {gap:.1%} ± {error:.1%}, which may or "
                f"may not be within {TOLERANCE:.0%}. {remedy}; the toy limit is safe to quote."
            )
        agreed = f"The methods agree within {TOLERANCE:.0%}, so either limit can be quoted."
        if "disagree" in self.ratio.expected_verdict:
            reason = f"an edge differs by over {BAND_TOLERANCE:.0%}"
            return f"{agreed} Take the band from the toys: {reason}."
        return agreed

    def _headline(self) -> tuple[str, float, float]:
        """The name, ratio and error of the limit that sets the verdict."""
        ratio = self.ratio
        candidates = [("median", ratio.expected[MEDIAN], ratio.expected_error[MEDIAN])]
        if ratio.observed is not None and ratio.observed_error is not None:
            candidates.insert(0, ("observed", ratio.observed, ratio.observed_error))
        severity = ("agree", "undecided", "disagree")
        return max(candidates, key=lambda candidate: severity.index(judge(*candidate[1:])))

    def to_dict(self) -> dict[str, Any]:
        ratio = {key: value for key, value in plain(self.ratio).items() if value is not None}
        return {**super().to_dict(), "ratio": ratio, "verdict": self.verdict, "advice": self.advice}

    def tables(self) -> list[Table]:
        (table,), ratio = super().tables(), self.ratio
        ratios = with_errors([ratio.observed], [ratio.observed_error])
        ratios += with_errors(ratio.expected, ratio.expected_error)
        added: list[tuple[Cell, Cell]] = list(
            zip(ratios, [ratio.observed_verdict, *ratio.expected_verdict], strict=True)
        )
        # A blinded table lacks the first row.
        rows = [
            [*row, *more] for row, more in zip(table.rows, added[-len(table.rows) :], strict=True)
        ]
        header = [*table.header, "asymptotic / toys", "verdict"]
        return [replace(table, header=header, rows=rows, footer=[*table.footer, self.advice])]
