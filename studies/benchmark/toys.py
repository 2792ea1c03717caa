"""Toys per CPU-second: q̃ at the observed asymptotic limit, half of the toys with a signal."""

import math
import os
from statistics import geometric_mean

from scipy.stats import fisher_exact

import sheltie

from . import models, peers, timing

# What Numba may use on a processor with AVX2 and nothing newer.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
REFERENCE_TOYS = 2000  # for each hypothesis
FEWEST_TOYS = 20  # for each hypothesis; with fewer, any tail would be compatible
PRECISION = 0.01
RATIO, EXACT_RATIO = "times faster", "times faster than any on the exact model"
LIMIT_SECONDS = "the strongest's seconds for the observed limit"


def plain_test(model: sheltie.Model, mu: float, n: int) -> sheltie.HypothesisTest:
    return sheltie.test(model, sheltie.Toys(n_toys=n, seed=1, workers=1), mu=mu)


def toys_per_second(model: sheltie.Model, mu: float, budget: float) -> float:
    """Without the fits to the data, which on a large model take as long as hundreds of toys."""

    def seconds(n: int) -> float:
        return timing.cpu_seconds(lambda: plain_test(model, mu, n), budget / 8)

    plain_test(model, mu, 100)
    n, set_up = 256, seconds(1)
    while (spent := seconds(n) - set_up) < max(budget / 2, set_up):
        n *= 3
    return 2 * n / spent


def without_avx512(model: sheltie.Model, mu: float, budget: float) -> float:
    os.environ.update(AVX2)
    try:
        return timing.apart(600, toys_per_second, model, mu, budget)
    finally:
        for name in AVX2:
            del os.environ[name]


def agreement(found: dict, reference: sheltie.HypothesisTest) -> list[str]:
    """What of a rival's result agrees with ours: its observed "statistic", and its "tails"."""

    def is_compatible(hypothesis: str, p: float) -> bool:
        n, tail, ours = found[hypothesis], found[f"{hypothesis}_tail"], round(p * REFERENCE_TOYS)
        table = [[tail, n - tail], [ours, REFERENCE_TOYS - ours]]
        return n >= FEWEST_TOYS and fisher_exact(table).pvalue > 0.001

    checks = {
        "statistic": math.isclose(
            found["statistic"], reference.statistic, rel_tol=0.01, abs_tol=0.01
        ),
        "tails": math.isfinite(found["statistic"])
        and is_compatible("signal", reference.clsb)
        and is_compatible("background", reference.clb),
    }
    return [name for name, agrees in checks.items() if agrees]


def rate_of(found: dict) -> float:
    """A toy whose fit failed costs its time, and does not count."""
    n_toys = found["signal"] + found["background"] + found.get("fits_to_data", 0) / 2
    return n_toys / found["seconds"]


def plain_toys_for_limit(reference: sheltie.HypothesisTest, slope: float) -> float:
    """The fewest plain toys that give the observed limit to `PRECISION`, if all are thrown at it.

    With n and m toys of the two hypotheses, the variance of ln CLs is a²/n + b²/m, where
    a² = (1 − CLs+b) / CLs+b and b² = (1 − CLb) / CLb. At the best split it is (a + b)² / (n + m).
    The limit's relative error is that of CLs over the `slope` d ln CLs / d ln μ.
    """
    spread = sum(math.sqrt((1 - p) / p) for p in (0.05 * reference.clb, reference.clb))
    return (spread / (slope * PRECISION)) ** 2


def slope_of_cls(model: sheltie.Model, mu: float) -> float:
    low, high = (sheltie.test(model, sheltie.Asymptotic(), mu=mu * f).cls for f in (0.99, 1.01))
    return math.log(high / low) / math.log(1.01 / 0.99)


def beside_the_strongest(own: float, rates: dict[str, float], needed: float) -> dict:
    """The ratios to the fastest of the `rates` that count, and its time for `needed` toys."""
    strongest = max(rates, key=rates.get)
    row = {"strongest": strongest, RATIO: own / rates[strongest]}
    if exact := [rate for name, rate in rates.items() if not peers.RIVALS[name].is_approximate]:
        row[EXACT_RATIO] = own / max(exact)
    row["plain toys for the observed limit"] = round(needed)
    return row | {LIMIT_SECONDS: needed / rates[strongest]}


def rows(options):
    rivals, summaries = peers.installed(options), []
    for name, model in models.chosen(options):
        limit = sheltie.limit(model, sheltie.Asymptotic())
        mu, own = limit.observed, toys_per_second(model, limit.observed, options.budget)
        reference = plain_test(model, mu, REFERENCE_TOYS)
        row = {"model": name, "bins": model.n_bins, "parameters": len(model.parameters)}
        row |= {"sheltie": own, "statistic": reference.statistic}
        if options.avx2:
            row["with AVX2"] = without_avx512(model, mu, options.budget)
        yield row
        problem, rates = peers.problem_for(model, limit), {}
        for rival in rivals if problem else ():
            patience = options.budget + options.patience / (6 if rival.is_untuned else 1)
            fewest = FEWEST_TOYS if rival.is_approximate else 0
            found = rival.run(
                "toys", patience, problem, mu=mu, budget=options.budget, fewest=fewest
            )
            if isinstance(found, str):
                yield {"model": name, rival.name: found}
                continue
            agrees = agreement(found, reference)
            if agrees and rate_of(found):
                rates[rival.name] = rate_of(found)
            yield {
                "model": name,
                rival.name: rate_of(found),
                "statistic": found["statistic"],
                "fitted": found["signal"] + found["background"],
                "failed": found["failed"],
                "agrees in": " and ".join(agrees) or "nothing",
            }
        if rates:
            needed = plain_toys_for_limit(reference, slope_of_cls(model, mu))
            summaries.append(beside_the_strongest(own, rates, needed))
            yield {"model": name, **summaries[-1]}
    for key in (RATIO, EXACT_RATIO, LIMIT_SECONDS):
        if values := [summary[key] for summary in summaries if key in summary]:
            yield {"geometric mean over models": len(values), key: geometric_mean(values)}
