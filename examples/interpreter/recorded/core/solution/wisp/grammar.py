"""The parser's tables, and the decorators with which features fill them."""

from wisp.hints import Action, Code, Value
from wisp.lexer import reserve
from wisp.runtime import operate


class Power:
    """How tightly an operator binds, loosest first."""

    ASSIGN = 10
    PIPE = 20
    TERNARY = 30
    COALESCE = 40
    OR = 50
    AND = 60
    NOT = 70
    COMPARE = 80
    RANGE = 90
    BIT_OR = 100
    BIT_XOR = 110
    BIT_AND = 120
    SHIFT = 130
    SUM = 140
    PRODUCT = 150
    UNARY = 160
    EXPONENT = 170
    POSTFIX = 180


STATEMENTS: dict[str, Action] = {}
PREFIXES: dict[str, Action] = {}
INFIXES: dict[str, Action] = {}
POWERS: dict[str, int] = {}


def statement(keyword: str) -> Action:
    """Register `parse(parser) -> Code` for the statement that starts with this keyword."""
    return _register(STATEMENTS, keyword)


def prefix(kind: str) -> Action:
    """Register `parse(parser) -> Code` for the expression that starts with this kind of token."""
    return _register(PREFIXES, kind)


def infix(symbol: str, power: int) -> Action:
    """Register `parse(parser, left) -> Code` for the symbol that follows an expression."""
    POWERS[symbol] = power
    return _register(INFIXES, symbol)


def binary(symbol: str, power: int, right_power: int | None = None) -> None:
    """Register an operator that evaluates both sides and takes its meanings from `overload`."""

    def parse(parser: Value, left: Code) -> Code:
        right = parser.expression(right_power or power)
        return lambda scope: operate(symbol, left(scope), right(scope))

    infix(symbol, power)(parse)


def _register(table: dict[str, Action], kind: str) -> Action:
    def register(parse: Action) -> Action:
        reserve(kind)
        table[kind] = parse
        return parse

    return register
