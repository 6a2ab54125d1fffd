"""Function calls, and the first two functions of the prelude."""

from wisp.errors import WispError
from wisp.grammar import Power, infix
from wisp.hints import Code, Value
from wisp.natives import natives
from wisp.parser import Parser
from wisp.runtime import PRELUDE
from wisp.values import Function, type_name


def call(function: Value, arguments: list[Value]) -> Value:
    if not isinstance(function, Function):
        raise WispError(f"cannot call {type_name(function)}")
    return function(*arguments)


@infix("(", Power.POSTFIX)
def call_expression(parser: Parser, callee: Code) -> Code:
    arguments = parser.items(parser.expression, ")")
    return lambda scope: call(callee(scope), [argument(scope) for argument in arguments])


def type_(value: Value) -> str:
    return type_name(value)


def len_(value: str | list[Value] | dict[Value, Value] | range) -> int:
    return len(value)


PRELUDE.names |= natives(type_, len_)
