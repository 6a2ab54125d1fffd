"""What a tool's output comes to, in whichever form it was."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Message(NamedTuple):
    #: As the tool wrote it.
    path: str
    line: int
    column: int
    text: str
    #: Where the tool said that it was working.
    folder: str = ""


@dataclass
class Reading:
    messages: list[Message] = field(default_factory=list)
    #: The tool's own words for not having checked everything.
    stop: str | None = None
