"""Arithmetic on numbers."""

from wisp.errors import WispError
from wisp.grammar import Power, binary, prefix
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import overload
from wisp.values import NUMBERS, expect


def divisor(number: float) -> float:
    if number == 0:
        raise WispError("division by zero")
    return number


for symbol, power, action in (
    ("+", Power.SUM, lambda a, b: a + b),
    ("-", Power.SUM, lambda a, b: a - b),
    ("*", Power.PRODUCT, lambda a, b: a * b),
    ("/", Power.PRODUCT, lambda a, b: a / divisor(b)),
    ("//", Power.PRODUCT, lambda a, b: a // divisor(b)),
    ("%", Power.PRODUCT, lambda a, b: a % divisor(b)),
):
    binary(symbol, power)
    overload(symbol, NUMBERS, NUMBERS, action)


@prefix("-")
def negate(parser: Parser) -> Code:
    operand = parser.expression(Power.UNARY)
    return lambda scope: -expect(operand(scope), "operand of -", *NUMBERS)
