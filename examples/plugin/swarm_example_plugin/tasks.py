"""A task source. This one reads a Markdown checklist."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path


class Checklist:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._file = Path(options["file"])

    def tasks(self) -> Iterator[dict[str, object]]:
        for mark, name in re.findall(r"^- \[([ x])\] (\S+)", self._file.read_text(encoding="utf-8-sig"), re.MULTILINE):
            yield {"id": name, "verify": f"test -e ./{shlex.quote(name)}", "passes": mark == "x"}
