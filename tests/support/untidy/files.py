"""The files that untidy agents work on, and how a commit reads in those terms."""

import subprocess
from typing import NamedTuple

LOCKS, POISON = "current_tasks/", "poison"


class File(NamedTuple):
    """Four things that can change apart. A file in src/ is known by its first line, so it can be renamed."""

    path: str
    mode: str
    top: str
    bottom: str = ""


class Tree(NamedTuple):
    files: dict  # name to File
    locks: dict  # task to the lock's text


def text_of(name, file):
    """Most of it never changes, so git sees every rename, and merges an edit of the top with one of the bottom."""
    if not file.path.startswith("src/"):
        return file.top
    return "\n".join([name, file.top, *(f"{name}, line {n} of {name}" for n in range(8)), file.bottom, ""])


class Trees:
    """Reads each commit and each blob once."""

    def __init__(self, environment):
        self.known, self._texts, self._environment = {}, {}, environment

    def read(self, folder, commit):
        if commit not in self.known:
            tree = self.known[commit] = Tree({}, {})
            for line in self._git(folder, "ls-tree", "-r", commit).splitlines():
                mode, _, blob, path = line.split()
                if blob not in self._texts:
                    self._texts[blob] = self._git(folder, "cat-file", "blob", blob)
                text = self._texts[blob]
                if path.startswith(LOCKS) and path.endswith(".txt"):
                    tree.locks[path.removeprefix(LOCKS).removesuffix(".txt")] = text
                elif path.startswith("src/"):
                    name, top, *_, bottom = text.splitlines()
                    file = File(path, mode, top, bottom)
                    is_odd = name in tree.files or text != text_of(name, file)  # a second copy, or conflict markers
                    tree.files[path if is_odd else name] = File(path, mode, text) if is_odd else file
                else:
                    tree.files[path] = File(path, mode, text)
        return self.known[commit]

    def _git(self, folder, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=folder, env=self._environment, text=True)
