"""The `while` loop."""

from wisp.grammar import statement
from wisp.hints import Code, Scopes
from wisp.parser import Parser
from wisp.runtime import Scope, loop
from wisp.values import truthy


@statement("while")
def while_loop(parser: Parser) -> Code:
    condition = parser.expression()
    body = parser.block("loop")

    def rounds(scope: Scope) -> Scopes:
        while truthy(condition(scope)):
            yield Scope(scope)

    return lambda scope: loop(body, rounds(scope))
