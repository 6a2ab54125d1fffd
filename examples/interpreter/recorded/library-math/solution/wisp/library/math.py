"""Functions on numbers."""

import math

from wisp.errors import WispError
from wisp.natives import natives


def abs_(x: int | float) -> float:
    return abs(x)


def min_(a: int | float, b: int | float) -> float:
    return min(a, b)


def max_(a: int | float, b: int | float) -> float:
    return max(a, b)


def floor(x: int | float) -> int:
    return math.floor(x)


def ceil(x: int | float) -> int:
    return math.ceil(x)


def sin(x: int | float) -> float:
    return math.sin(x)


def cos(x: int | float) -> float:
    return math.cos(x)


def sqrt(x: int | float) -> float:
    if x < 0:
        raise WispError("square root of a negative number")
    return math.sqrt(x)


def gcd(a: int, b: int) -> int:
    return math.gcd(a, b)


EXPORTS = {"pi": math.pi} | natives(abs_, min_, max_, floor, ceil, sin, cos, sqrt, gcd)
