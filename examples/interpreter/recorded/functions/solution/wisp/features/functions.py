"""Named functions and `return`."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code, Value
from wisp.parser import Parser
from wisp.runtime import Place, Scope
from wisp.values import Function


class Return(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


def closure(name: str, parameters: list[str], body: Code, scope: Scope) -> Function:
    def run(*arguments: Value) -> Value:
        try:
            return body(Scope(scope, dict(zip(parameters, arguments, strict=True))))
        except Return as result:
            return result.value

    return Function(name, len(parameters), run)


@statement("fn")
def definition(parser: Parser) -> Code:
    name = parser.name()
    parser.require("(")
    parameters = parser.items(parser.name, ")")
    body = parser.block("function")
    return lambda scope: Place.write(scope.names, name, closure(name, parameters, body, scope))


@statement("return")
def return_statement(parser: Parser) -> Code:
    if "function" not in parser.enclosing:
        raise WispError("return outside a function", parser.last.line)
    value = None if parser.at_statement_end() else parser.expression()

    def run(scope: Scope) -> None:
        raise Return(value(scope) if value else None)

    return run
