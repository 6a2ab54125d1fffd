"""The `??` operator."""

from wisp.grammar import Power, infix
from wisp.hints import Code
from wisp.parser import Parser


@infix("??", Power.COALESCE)
def coalesce(parser: Parser, left: Code) -> Code:
    fallback = parser.expression(Power.COALESCE)
    return lambda scope: fallback(scope) if (value := left(scope)) is None else value
