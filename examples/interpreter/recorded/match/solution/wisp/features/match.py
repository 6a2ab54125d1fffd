"""The `match` expression."""

from wisp.errors import WispError
from wisp.grammar import prefix
from wisp.hints import Code, Value
from wisp.lexer import reserve
from wisp.parser import Parser
from wisp.runtime import Scope
from wisp.values import equal, show

reserve("=>")


@prefix("match")
def match_expression(parser: Parser) -> Code:
    def arm() -> tuple[Code | None, Code]:
        pattern = None if parser.accept("else") else parser.expression()
        parser.require("=>")
        return pattern, parser.expression()

    subject = parser.expression()
    parser.require("{")
    arms = parser.items(arm, "}")

    def run(scope: Scope) -> Value:
        value = subject(scope)
        for pattern, result in arms:
            if pattern is None or equal(value, pattern(scope)):
                return result(scope)
        raise WispError(f"no match for {show(value)}")

    return run
