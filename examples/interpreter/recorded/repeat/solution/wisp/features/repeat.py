"""The `repeat` loop."""

from wisp.grammar import statement
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import Scope, loop
from wisp.values import expect


@statement("repeat")
def repeat(parser: Parser) -> Code:
    count = parser.expression()
    body = parser.block("loop")
    return lambda scope: loop(body, (Scope(scope) for _ in range(expect(count(scope), "repeat count", int))))
