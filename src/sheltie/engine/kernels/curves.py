"""The functions of one variable from which yields are made, each with two derivatives."""

from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, where
from sheltie.model import Array


@inlined
def rounded_abs(theta: Lanes, width: float) -> tuple[Lanes, Lanes, Lanes]:
    """θ h(θ/width), with h(x) = (15x − 10x³ + 3x⁵)/8 for |x| < 1 and sign(x) beyond."""
    x = min(max(theta * (1 / width), -1.0), 1.0)
    square = x * x
    return (
        theta * x * (15 / 8 + square * (-10 / 8 + square * (3 / 8))),
        x * (30 / 8 + square * (-40 / 8 + square * (18 / 8))),
        (30 / 8 + square * (-120 / 8 + square * (90 / 8))) * (1 / width),
    )


@inlined
def collie_even(theta: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """4θ² / (1 + 3|θ|)."""
    damping = 1.0 / (1.0 + 3.0 * abs(theta))
    return (
        4.0 * theta * theta * damping,
        4.0 * theta * damping * (1.0 + damping),
        8.0 * damping * damping * damping,
    )


@inlined
def code4_polynomial(theta: Lanes, a: Array) -> tuple[Lanes, Lanes, Lanes]:
    """1 + Σ aₖ θᵏ for k = 1 … 6, where aₖ is ``a[k - 1]``."""
    slope = a[5] * theta + a[4]
    value = slope * theta + a[3]
    half_bend = a[5] * theta + slope
    slope = half_bend * theta + value
    half_bend += a[5] * theta
    for k in (2, 1):
        value = value * theta + a[k]
        half_bend = half_bend * theta + slope
        slope = slope * theta + value
    value = value * theta + a[0]
    return value * theta + 1.0, slope * theta + value, 2.0 * (half_bend * theta + slope)


@inlined
def soft_floor(x: Lanes, epsilon: float) -> tuple[Lanes, Lanes, Lanes]:
    """max(x, 0) without its kink: x for x ≥ 0, and εx/(ε − x), which tends to −ε, below."""
    inverse = 1.0 / (epsilon - min(x, 0.0))
    damping = where(x < 0.0, epsilon * inverse, 1.0)
    return x * damping, damping * damping, where(x < 0.0, 2.0 * damping * damping * inverse, 0.0)
