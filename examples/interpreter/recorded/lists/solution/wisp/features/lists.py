"""List literals."""

from wisp.grammar import prefix
from wisp.hints import Code
from wisp.lexer import reserve
from wisp.parser import Parser

reserve("]")


@prefix("[")
def list_literal(parser: Parser) -> Code:
    items = parser.items(parser.expression, "]")
    return lambda scope: [item(scope) for item in items]
