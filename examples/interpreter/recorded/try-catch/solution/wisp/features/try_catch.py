"""The `try` statement."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code
from wisp.lexer import reserve
from wisp.parser import Parser
from wisp.runtime import Scope

reserve("catch")


@statement("try")
def try_statement(parser: Parser) -> Code:
    body = parser.block()
    parser.require("catch")
    name = parser.name()
    handler = parser.block()

    def run(scope: Scope) -> None:
        try:
            body(Scope(scope))
        except WispError as error:
            handler(Scope(scope, {name: error.value}))

    return run
