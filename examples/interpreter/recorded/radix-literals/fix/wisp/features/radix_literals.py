"""Hexadecimal, octal and binary integers."""

from wisp.errors import WispError
from wisp.lexer import DIGITS, LETTERS, Lexeme, reader, skip


@reader("0")
def read_radix(source: str, start: int) -> Lexeme | None:
    if not source.startswith(("0x", "0o", "0b"), start):
        return None
    end = skip(source, start, LETTERS + DIGITS)
    try:
        return "LITERAL", int(source[start:end], 0), end
    except ValueError:
        raise WispError(f"bad number '{source[start:end]}'") from None
