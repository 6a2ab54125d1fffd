"""A task list's text, which can be edited and saved with the encoding and byte order mark that it had."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from orchestrator.config.task_list.fields import Mistake

MAX_BYTES = 32 * 1024**2
_BOM = "\ufeff"


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Source:
    text: str
    encoding: str
    bom: str

    @classmethod
    def of(cls, content: bytes) -> "Source":
        if len(content) > MAX_BYTES:
            raise Mistake(f"the file is larger than {MAX_BYTES // 1024**2} MB. Split the work into several runs.")
        encoding = json.detect_encoding(content).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):
            encoding += "-le" if content.startswith(b"\xff") else "-be"
        try:
            text = content.decode(encoding, "surrogatepass")
        except UnicodeDecodeError:
            raise Mistake("it is not UTF-8 text. Save it as UTF-8.") from None
        if not text.removeprefix(_BOM).strip():
            raise Mistake("it is empty. For a list with no tasks, write `[]`.")
        return cls(text.removeprefix(_BOM), encoding, _BOM if text.startswith(_BOM) else "")

    @property
    def content(self) -> bytes:
        return (self.bom + self.text).encode(self.encoding, "surrogatepass")

    def edited(self, edits: Iterable[Edit]) -> "Source":
        pieces, position = [], 0
        for edit in sorted(set(edits)):
            pieces += [self.text[position : edit.start], edit.text]
            position = edit.end
        return replace(self, text="".join([*pieces, self.text[position:]]))
