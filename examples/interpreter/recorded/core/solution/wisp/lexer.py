"""Splits source text into tokens. Features add words and symbols with `reserve`, and literals with `reader`."""

from wisp.errors import WispError
from wisp.hints import Action, Value

DIGITS = "0123456789"
LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

Lexeme = tuple[str, Value, int]  # A token's kind, its value, and the offset after it.

RESERVED: set[str] = set()
READERS: dict[str, list[Action]] = {}


class Token:
    """A reserved word or symbol is its own kind. Other kinds are in capitals: NAME, LITERAL, NEWLINE, END."""

    def __init__(self, kind: str, value: Value, text: str, line: int) -> None:
        self.kind = kind
        self.value = value
        self.text = text
        self.line = line

    def __str__(self) -> str:
        return {"NEWLINE": "end of line", "END": "end of file"}.get(self.kind, f"'{self.text}'")


def reserve(*spellings: str) -> None:
    RESERVED.update(spelling for spelling in spellings if not spelling.isupper())


def reader(first_characters: str) -> Action:
    """Register `read(source, start) -> Lexeme | None`. The longest lexeme wins, so order never matters."""

    def register(read: Action) -> Action:
        for character in first_characters:
            READERS.setdefault(character, []).append(read)
        return read

    return register


def skip(source: str, position: int, characters: str) -> int:
    while position < len(source) and source[position] in characters:
        position += 1
    return position


def tokenize(source: str, line: int) -> list[Token]:
    tokens = []
    start = 0
    while start < len(source):
        try:
            kind, value, end = _longest_lexeme(source, start)
        except WispError as error:
            raise WispError(error.value, line) from None
        if kind != "SPACE":
            tokens.append(Token(kind, value, source[start:end], line))
        line += source.count("\n", start, end)
        start = end
    return [*tokens, Token("END", None, "", tokens[-1].line if tokens else line)]


def _longest_lexeme(source: str, start: int) -> Lexeme:
    readers = READERS.get(source[start], [_read_symbol])
    lexemes: list[Lexeme] = [lexeme for read in readers if (lexeme := read(source, start))]
    if not lexemes:
        raise WispError(f"unexpected character '{source[start]}'")
    return max(lexemes, key=lambda lexeme: lexeme[2])


def _read_symbol(source: str, start: int) -> Lexeme | None:
    for length in (3, 2, 1):
        if (symbol := source[start : start + length]) in RESERVED:
            return symbol, None, start + len(symbol)
    return None


@reader(LETTERS)
def _read_word(source: str, start: int) -> Lexeme:
    end = skip(source, start, LETTERS + DIGITS)
    word = source[start:end]
    return word if word in RESERVED else "NAME", None, end


@reader(" \t\n")
def _read_blank(source: str, start: int) -> Lexeme:
    return "NEWLINE" if source[start] == "\n" else "SPACE", None, start + 1
