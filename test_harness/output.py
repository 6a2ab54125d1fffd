"""Takes in a command's output, however much there is, in bounded memory."""

import re
from collections.abc import Callable

EXCERPT_BYTES = 16 << 10
LINE_BYTES = 64 << 10

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


class Excerpt:
    """The start and the end of a stream."""

    def __init__(self, head: int = EXCERPT_BYTES, tail: int = EXCERPT_BYTES) -> None:
        self.head = bytearray()
        self.size = 0
        self._tail = b""
        self._head_limit = head
        self._tail_limit = tail

    @property
    def is_whole(self) -> bool:
        """Whether `head` holds everything."""
        return self.size == len(self.head)

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self._head_limit - len(self.head)
        self.head += chunk[:room]
        if len(chunk) > room:
            self._tail = (self._tail + chunk[room:][-self._tail_limit :])[-self._tail_limit :]

    def write_line(self, line: str) -> None:
        self.write(line.encode(errors="replace") + b"\n")

    def text(self) -> str:
        missing = self.size - len(self.head) - len(self._tail)
        gap = f"\n[{missing:,} bytes left out]\n".encode() if missing else b""
        return (self.head + gap + self._tail).decode(errors="replace")


class Lines:
    """Cuts a stream into lines for a reader, dropping what passes `LINE_BYTES` in any one."""

    def __init__(self, read: Callable[[str], None]) -> None:
        self._read = read
        self._partial = b""

    def write(self, chunk: bytes) -> None:
        complete, newline, partial = (self._partial + chunk).rpartition(b"\n")
        self._partial = partial[:LINE_BYTES]
        if newline:
            for line in complete.decode("utf-8-sig", errors="replace").split("\n"):
                self._read(line.rstrip("\r"))

    def close(self) -> None:
        if self._partial:
            self.write(b"\n")


def uncoloured(text: str) -> str:
    return _ESCAPE.sub("", text)


def plain(text: str) -> str:
    """The text without colours, or anything else that could steer a terminal. Tabs and newlines stay."""
    return _CONTROL.sub("", uncoloured(text))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def clip(text: str, limit: int, gap: str = "…", tail: int = 0) -> str:
    """At most `limit` bytes of the text: its start, `gap`, and its last `tail` bytes."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    head = data[: max(0, limit - tail - len(gap.encode()))]
    return head.decode(errors="ignore") + gap + data[len(data) - tail :].decode(errors="ignore")
