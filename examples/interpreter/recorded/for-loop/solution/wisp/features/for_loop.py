"""The `for` loop."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code, Value
from wisp.lexer import reserve
from wisp.parser import Parser
from wisp.runtime import Scope, loop
from wisp.values import type_name

reserve("in")


def elements(value: Value) -> Value:
    if isinstance(value, list | dict):
        return list(value)  # A copy, since the body may change the original.
    if isinstance(value, str | range):
        return value
    raise WispError(f"cannot loop over {type_name(value)}")


@statement("for")
def for_loop(parser: Parser) -> Code:
    name = parser.name()
    parser.require("in")
    source = parser.expression()
    body = parser.block("loop")
    return lambda scope: loop(body, (Scope(scope, {name: item}) for item in elements(source(scope))))
