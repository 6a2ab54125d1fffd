"""Float literals."""

from wisp.lexer import DIGITS, Lexeme, reader, skip


@reader(DIGITS)
def read_float(source: str, start: int) -> Lexeme | None:
    whole = skip(source, start, DIGITS)
    end = skip_part(source, whole, ".")
    end = skip_part(source, end, "e", "e+", "e-")
    return ("LITERAL", float(source[start:end]), end) if end > whole else None


def skip_part(source: str, position: int, *markers: str) -> int:
    """Skip one of the markers and the digits after it, if both are there."""
    for marker in markers:
        digits = position + len(marker)
        if source[position:digits].lower() == marker and (end := skip(source, digits, DIGITS)) > digits:
            return end
    return position
