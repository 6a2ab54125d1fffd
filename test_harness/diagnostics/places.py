"""Finds the project's file that a tool means by a path."""

import os
from collections import defaultdict
from collections.abc import Iterable


class Places:
    """Paths are from the current folder, which is the project's root."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._root = os.path.realpath(".")
        self._found: dict[tuple[str, str], str | None] = {}
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in known:
            self._by_name[os.path.basename(path)].append(path)

    def of(self, path: str, folder: str = "") -> str | None:
        """A file outside the project keeps its full path. None if there is no such file."""
        if (path, folder) not in self._found:
            self._found[path, folder] = self._find(path, folder)
        return self._found[path, folder]

    def _find(self, path: str, folder: str) -> str | None:
        if "\0" in path + folder:
            return None
        for full in (os.path.join(folder, path), path):
            if os.path.isfile(full):
                parent, name = os.path.split(os.path.normpath(full))
                return os.path.join(os.path.realpath(parent), name).removeprefix(self._root + os.sep)
        # The tool ran in a folder that it did not name.
        ending = "/" + os.path.normpath(path).replace("../", "")
        fitting = [known for known in self._by_name[os.path.basename(path)] if known.endswith(ending)]
        return fitting[0] if len(fitting) == 1 else None
