"""The `assert` statement."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import Scope
from wisp.values import truthy


@statement("assert")
def assertion(parser: Parser) -> Code:
    condition = parser.expression()
    message = parser.expression() if parser.accept(",") else None

    def run(scope: Scope) -> None:
        if not truthy(condition(scope)):
            raise WispError(message(scope) if message else "assertion failed")

    return run
