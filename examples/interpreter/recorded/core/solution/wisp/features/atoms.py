"""Integers, constants, names and parentheses."""

from wisp.grammar import prefix
from wisp.hints import Code
from wisp.lexer import DIGITS, Lexeme, reader, reserve, skip
from wisp.parser import Parser
from wisp.runtime import Place

reserve(")")


@reader(DIGITS)
def read_integer(source: str, start: int) -> Lexeme:
    end = skip(source, start, DIGITS)
    return "LITERAL", int(source[start:end]), end


@prefix("LITERAL")
def literal(parser: Parser) -> Code:
    value = parser.last.value
    return lambda scope: value


@prefix("true")
@prefix("false")
@prefix("nil")
def constant(parser: Parser) -> Code:
    value = {"true": True, "false": False, "nil": None}[parser.last.kind]
    return lambda scope: value


@prefix("NAME")
def variable(parser: Parser) -> Code:
    name = parser.last.text
    return Place(lambda scope: (scope.holder(name), name))


@prefix("(")
def group(parser: Parser) -> Code:
    inner = parser.expression()
    parser.skip_newlines()
    parser.require(")")
    return inner
