"""The `throw` statement."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import Scope


@statement("throw")
def throw(parser: Parser) -> Code:
    value = parser.expression()

    def run(scope: Scope) -> None:
        raise WispError(value(scope))

    return run
