"""`+=` and its relatives."""

from wisp.features.variables import assignable
from wisp.grammar import Power, infix
from wisp.hints import Code, Value
from wisp.parser import Parser
from wisp.runtime import Scope, operate


def compound_assignment(parser: Parser, left: Code) -> Code:
    symbol = parser.last.kind.removesuffix("=")
    place = assignable(parser, left)
    value = parser.expression()

    def run(scope: Scope) -> Value:
        container, key = place.locate(scope)
        return place.write(container, key, operate(symbol, place.read(container, key), value(scope)))

    return run


for spelling in ("+=", "-=", "*=", "/=", "//=", "%="):
    infix(spelling, Power.ASSIGN)(compound_assignment)
