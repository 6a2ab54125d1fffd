"""Map literals."""

from wisp.grammar import prefix
from wisp.hints import Code
from wisp.lexer import reserve
from wisp.parser import Parser
from wisp.values import map_key

reserve(":")


@prefix("{")
def map_literal(parser: Parser) -> Code:
    def entry() -> tuple[Code, Code]:
        key = parser.expression()
        parser.require(":")
        return key, parser.expression()

    entries = parser.items(entry, "}")
    return lambda scope: {map_key(key(scope)): value(scope) for key, value in entries}
