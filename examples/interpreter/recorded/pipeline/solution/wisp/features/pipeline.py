"""The `|>` operator."""

from wisp.features.calls import call
from wisp.grammar import Power, infix
from wisp.hints import Code, Value
from wisp.parser import Parser
from wisp.runtime import Scope


@infix("|>", Power.PIPE)
def pipeline(parser: Parser, left: Code) -> Code:
    function = parser.expression(Power.PIPE)

    def run(scope: Scope) -> Value:
        argument = left(scope)
        return call(function(scope), [argument])

    return run
