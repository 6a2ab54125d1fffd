"""String literals."""

from wisp.errors import WispError
from wisp.lexer import Lexeme, reader

ESCAPES = {"\\": "\\"}


@reader('"')
def read_string(source: str, start: int) -> Lexeme:
    text = ""
    position = start + 1
    while (character := source[position : position + 1]) != '"':
        if character in ("", "\n"):
            raise WispError("unterminated string")
        if character == "\\":
            position += 1
            escape = source[position : position + 1]
            if escape not in ESCAPES:
                raise WispError(f"unknown escape '\\{escape.strip()}'")
            character = ESCAPES[escape]
        text += character
        position += 1
    return "LITERAL", text, position + 1
