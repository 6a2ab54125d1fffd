"""The `print` statement."""

from wisp.grammar import statement
from wisp.hints import Code
from wisp.parser import Parser
from wisp.values import show


@statement("print")
def print_statement(parser: Parser) -> Code:
    values = [] if parser.at_statement_end() else [parser.expression()]
    while parser.accept(","):
        values.append(parser.expression())
    return lambda scope: print(*[show(value(scope)) for value in values])
