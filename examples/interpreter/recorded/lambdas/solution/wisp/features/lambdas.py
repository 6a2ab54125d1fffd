"""Anonymous functions."""

from wisp.grammar import prefix
from wisp.hints import Code, Value
from wisp.lexer import reserve
from wisp.parser import Parser
from wisp.runtime import Scope
from wisp.values import Function

reserve("->")


@prefix("\\")
def lambda_expression(parser: Parser) -> Code:
    parameters = parser.items(parser.name, "->")
    body = parser.expression()

    def close_over(scope: Scope) -> Function:
        def run(*arguments: Value) -> Value:
            return body(Scope(scope, dict(zip(parameters, arguments, strict=True))))

        return Function("lambda", len(parameters), run)

    return close_over
