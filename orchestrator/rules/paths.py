"""Which files agents may not change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Protection:
    always: Sequence[str]  # exact files or folders, which may not be created either
    patterns: Sequence[str]  # globs; new files that match are welcome

    def covers(self, path: str) -> bool:
        return self._is_fixed(path) or any(_compiled(pattern).fullmatch(path) for pattern in self.patterns)

    def forbids(self, path: str, is_new: bool) -> bool:
        return self._is_fixed(path) if is_new else self.covers(path)

    def _is_fixed(self, path: str) -> bool:
        return any(path == fixed or path.startswith(f"{fixed}/") for fixed in self.always)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """As in .gitignore: a folder covers what is in it, and a name with no slash matches at any depth."""
    glob = pattern.rstrip("/")
    anywhere = "" if "/" in glob else _WILDCARDS["**/"]
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob.removeprefix("./").lstrip("/"))
    return re.compile(anywhere + "".join(_WILDCARDS.get(part, re.escape(part)) for part in parts) + "(?:/.*)?", re.S)
