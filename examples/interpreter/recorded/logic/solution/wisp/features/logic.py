"""The short-circuit operators and `not`."""

from wisp.grammar import Power, infix, prefix
from wisp.hints import Code
from wisp.parser import Parser
from wisp.values import truthy


@infix("and", Power.AND)
def conjunction(parser: Parser, left: Code) -> Code:
    right = parser.expression(Power.AND)
    return lambda scope: right(scope) if truthy(value := left(scope)) else value


@infix("or", Power.OR)
def disjunction(parser: Parser, left: Code) -> Code:
    right = parser.expression(Power.OR)
    return lambda scope: value if truthy(value := left(scope)) else right(scope)


@prefix("not")
def negation(parser: Parser) -> Code:
    operand = parser.expression(Power.NOT)
    return lambda scope: not truthy(operand(scope))
