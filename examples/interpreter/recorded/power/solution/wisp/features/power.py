"""The `**` operator."""

from wisp.errors import WispError
from wisp.grammar import Power, binary
from wisp.hints import Value
from wisp.runtime import overload
from wisp.values import NUMBERS


def power(base: float, exponent: float) -> Value:
    if base == 0 and exponent < 0:
        raise WispError("division by zero")
    if base < 0 and exponent % 1:
        raise WispError("result is not a real number")
    return base**exponent


binary("**", Power.EXPONENT, right_power=Power.UNARY)
overload("**", NUMBERS, NUMBERS, power)
