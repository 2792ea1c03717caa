"""exp, log and dot products on `Lanes`. The system's libm handles one number at a time."""

import math

from sheltie.engine.backend.jit import inlined
from sheltie.engine.backend.lanes import Lanes, from_exponent, rough_ratio, to_exponent
from sheltie.model import Array

# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
LN2_HIGH = 0.693145751953125
LN2_LOW = 1.42860682030941723212e-6
EXPONENT_BIAS = 2.0**52 + 1023  # adding it rounds to a whole number, held in the lowest bits
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))


@inlined
def horner(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    """The polynomial with an even number of `coefficients`, listed from the highest power down.

    It takes two at a time, which halves the chain of steps that wait for each other.
    """
    total, square = coefficients[0] * x + coefficients[1], x * x
    for k in range(2, len(coefficients), 2):
        total = total * square + (coefficients[k] * x + coefficients[k + 1])
    return total


@inlined
def exp(x: Lanes) -> Lanes:
    """2^k exp(r), where x = k ln 2 + r with |r| ≤ ln 2 / 2. It saturates at x = ±700."""
    x = min(max(x, -700.0), 700.0)
    biased = x * (1 / math.log(2)) + EXPONENT_BIAS
    k = biased - EXPONENT_BIAS
    return to_exponent(biased) * horner(EXP_SERIES, x - k * LN2_HIGH - k * LN2_LOW)


@inlined
def log_ratio(a: Lanes, b: Lanes) -> Lanes:
    """ln(a/b) = k ln 2 + 2 atanh(z), with z = (a − 2^k b)/(a + 2^k b) and k such that |z| ≤ 1/5.

    The ratio is never rounded, so the result keeps its relative accuracy where a is near b.
    """
    biased = from_exponent(rough_ratio(a, b))
    scaled = b * to_exponent(biased)
    z = (a - scaled) / (a + scaled)
    return (biased - EXPONENT_BIAS) * math.log(2) + z * horner(ATANH_SERIES, z * z)


@inlined
def dot(a: Array, b: Array, n: int) -> Lanes:
    """Σ a[i] b[i] over i < n, in four partial sums so that the additions overlap."""
    first = second = third = fourth = 0.0
    for i in range(n >> 2):
        first += a[4 * i] * b[4 * i]
        second += a[4 * i + 1] * b[4 * i + 1]
        third += a[4 * i + 2] * b[4 * i + 2]
        fourth += a[4 * i + 3] * b[4 * i + 3]
    for i in range(n & ~3, n):
        first += a[i] * b[i]
    return (first + second) + (third + fourth)
