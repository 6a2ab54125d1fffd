"""Equality and ordering."""

from wisp.grammar import Power, binary
from wisp.runtime import overload
from wisp.values import NUMBERS, TYPE_NAMES, equal

EVERY_TYPE = tuple(TYPE_NAMES)

binary("==", Power.COMPARE)
binary("!=", Power.COMPARE)
overload("==", EVERY_TYPE, EVERY_TYPE, equal)
overload("!=", EVERY_TYPE, EVERY_TYPE, lambda a, b: not equal(a, b))

for symbol, action in (
    ("<", lambda a, b: a < b),
    ("<=", lambda a, b: a <= b),
    (">", lambda a, b: a > b),
    (">=", lambda a, b: a >= b),
):
    binary(symbol, Power.COMPARE)
    overload(symbol, NUMBERS, NUMBERS, action)
    overload(symbol, (str,), (str,), action)
