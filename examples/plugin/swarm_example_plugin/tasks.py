"""A task source. This one reads a Markdown checklist."""

import re
import shlex
from collections.abc import Iterator

from orchestrator import TaskSourceContext


class Checklist:
    def __init__(self, context: TaskSourceContext) -> None:
        self._file = context.repository / context.options["file"]

    def tasks(self) -> Iterator[dict[str, object]]:
        for mark, name in re.findall(r"^- \[([ x])\] (\S+)", self._file.read_text(encoding="utf-8-sig"), re.MULTILINE):
            yield {"id": name, "verify": f"test -e ./{shlex.quote(name)}", "passes": mark == "x"}
