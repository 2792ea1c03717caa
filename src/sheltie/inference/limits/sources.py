"""Where the toys of a limit are thrown."""

import numpy as np
from scipy.special import ndtr

from sheltie.inference.analysis import Analysis
from sheltie.inference.ensemble import Source
from sheltie.inference.laws import score_of
from sheltie.inference.toys.blocks import Mixture
from sheltie.inference.toys.tilting import Ladder, signal_slope
from sheltie.model import Array

# The squared distance between two hypotheses, beyond what the statistic sees of it, at which
# the toys of one stop filling the tail of the other.
POOR_OVERLAP = 4.0
MORE_FOR_NEEDIEST = 3
NEGLIGIBLE = 1e-6  # a weight, as a share of the smallest tail that matters


def limit_mixture(
    analysis: Analysis, alpha: float, quantiles: Array, mus: list[list[float]], neediest: int | None
) -> Mixture:
    """The background, the signal at each target's `mus`, and the tails that decide each limit.

    The targets are the `quantiles` and then the observed limit. Mostly a tilted background fills
    the tail of CLs+b too. Where systematics keep the hypotheses apart, each gets its own tilt.
    """
    background, *signals = analysis.hypotheses([0.0, *sorted({mu for own in mus for mu in own})])
    shares = [(Source(background), 5), *((Source(point), 1) for point in signals)]
    deepest = 0.0
    for target, own in enumerate(mus):
        is_observed = target == len(quantiles)
        profile = analysis.data if is_observed else analysis.asimov(0.0)
        slope = -signal_slope(analysis, profile, own[0])
        signal = analysis.hypotheses(own[:1])
        if is_observed:
            q = profile.values(np.array(own[:1]))[0]
            depth = Ladder(analysis, background, slope).distance_to(q, own[0], 1)
            tail_depth = Ladder(analysis, signal[0], slope).distance_to(q, own[0], 1)
        else:
            depth = -float(score_of(quantiles[target]))
            tail_depth = -float(score_of(alpha * quantiles[target]))

        deepest = max(deepest, tail_depth)
        boost = MORE_FOR_NEEDIEST if target == neediest else 1
        distance = analysis.distances(0.0, signal)[0]
        if distance**2 > (tail_depth - depth) ** 2 + POOR_OVERLAP:
            ladders = [Ladder(analysis, point, slope) for point in analysis.hypotheses(own)]
            shares += [(ladder.source(tail_depth), boost) for ladder in ladders]
        if depth > 0.5:
            shares.append((Ladder(analysis, background, slope).source(depth + 0.2), 3 * boost))
        elif target == neediest and depth < -1.5:  # a high quantile lies in the other tail
            shares.append((Ladder(analysis, background, -slope).source(-depth), 2 * boost))
        elif target == neediest:
            shares[0] = (Source(background), 12)
    return Mixture.of(shares)._replace(negligible=NEGLIGIBLE * float(ndtr(-deepest)))
