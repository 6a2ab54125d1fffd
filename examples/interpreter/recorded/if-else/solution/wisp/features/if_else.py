"""The `if` statement."""

from wisp.grammar import statement
from wisp.hints import Code
from wisp.lexer import reserve
from wisp.parser import Parser
from wisp.runtime import Scope, sequence
from wisp.values import truthy

reserve("else")


@statement("if")
def if_statement(parser: Parser) -> Code:
    condition = parser.expression()
    then = parser.block()
    otherwise = sequence([])
    if parser.accept("else"):
        otherwise = if_statement(parser) if parser.accept("if") else parser.block()
    return lambda scope: (then if truthy(condition(scope)) else otherwise)(Scope(scope))
