"""The one exception that a Wisp program can throw, catch and die of."""

from wisp.hints import Value


class WispError(Exception):
    def __init__(self, value: Value, line: int | None = None) -> None:
        self.value = value
        self.line = line  # When None, the lexer or the running statement fills it in.
