"""Strings with expressions in them."""

from wisp.errors import WispError
from wisp.features.strings import read_string
from wisp.grammar import prefix
from wisp.hints import Code
from wisp.lexer import Lexeme, reader
from wisp.parser import Parser
from wisp.values import show


@reader("$")
def read_template(source: str, start: int) -> Lexeme | None:
    if not source.startswith('$"', start):
        return None
    _, text, end = read_string(source, start + 1)
    return "TEMPLATE", text, end


@prefix("TEMPLATE")
def template(parser: Parser) -> Code:
    head, *chunks = parser.last.value.split("{")
    holes = [parse_hole(chunk, parser.last.line) for chunk in chunks]
    return lambda scope: head + "".join(show(code(scope)) + text for code, text in holes)


def parse_hole(chunk: str, line: int) -> tuple[Code, str]:
    """Split `expression} text` into its code and its text."""
    source, brace, text = chunk.partition("}")
    if not brace:
        raise WispError("unclosed '{' in string", line)
    parser = Parser(source + brace, line)
    code = parser.expression()
    parser.require("}")
    return code, text
