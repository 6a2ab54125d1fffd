"""The conditional operator."""

from wisp.grammar import Power, infix
from wisp.hints import Code
from wisp.lexer import reserve
from wisp.parser import Parser
from wisp.values import truthy

reserve(":")


@infix("?", Power.TERNARY)
def conditional(parser: Parser, condition: Code) -> Code:
    then = parser.expression()
    parser.require(":")
    otherwise = parser.expression(Power.PIPE)
    return lambda scope: (then if truthy(condition(scope)) else otherwise)(scope)
