"""Declaration and assignment."""

from wisp.errors import WispError
from wisp.grammar import Power, infix, statement
from wisp.hints import Code, Value
from wisp.parser import Parser
from wisp.runtime import Place, Scope


@statement("let")
def declaration(parser: Parser) -> Code:
    name = parser.name()
    parser.require("=")
    value = parser.expression()
    return lambda scope: Place.write(scope.names, name, value(scope))


def assignable(parser: Parser, target: Code) -> Place:
    if not isinstance(target, Place):
        raise WispError("cannot assign to this", parser.last.line)
    return target


@infix("=", Power.ASSIGN)
def assignment(parser: Parser, left: Code) -> Code:
    place = assignable(parser, left)
    value = parser.expression()

    def run(scope: Scope) -> Value:
        container, key = place.locate(scope)
        return place.write(container, key, value(scope))

    return run
