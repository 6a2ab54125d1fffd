"""Bitwise operators on ints."""

from wisp.errors import WispError
from wisp.grammar import Power, binary, prefix
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import overload
from wisp.values import expect


def distance(bits: int) -> int:
    if bits < 0:
        raise WispError("negative shift")
    return bits


for symbol, power, action in (
    ("|", Power.BIT_OR, lambda a, b: a | b),
    ("^", Power.BIT_XOR, lambda a, b: a ^ b),
    ("&", Power.BIT_AND, lambda a, b: a & b),
    ("<<", Power.SHIFT, lambda a, b: a << distance(b)),
    (">>", Power.SHIFT, lambda a, b: a >> distance(b)),
):
    binary(symbol, power)
    overload(symbol, (int,), (int,), action)


@prefix("~")
def invert(parser: Parser) -> Code:
    operand = parser.expression(Power.UNARY)
    return lambda scope: ~expect(operand(scope), "operand of ~", int)
