"""Tells which files others depend on, from a glance at their import lines. It only orders the work."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

_PYTHON = re.compile(r"(?m)^[ \t]*(?:from (\.*)([\w.]*) import (\([^)]*|.*)|import ([\w., ]+))")
_JAVASCRIPT = re.compile(r"""(?:from|import|require) ?\(?["'](\.[^"'\n]*)""")
_C = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)')
_RUST = re.compile(r"\b(?:crate|super)::((?:\w+::)*\w+)")
_GO = re.compile(r'(?m)^(?:import |\t)(?:[\w.]+ )?"([^"\n]+)"$')
_JVM = re.compile(r"(?m)^import (?:static )?([\w.]+)")
_FOR_A_FOLDER = ("__init__", "index", "mod")


def depths(sources: Mapping[str, str]) -> dict[str, int]:
    """For each file, the longest chain of files that import it. A cycle is cut where it closes."""
    modules = _modules(sources)
    importers: defaultdict[str, set[str]] = defaultdict(set)
    for path, text in sources.items():
        for names in _imports(path, text):
            for imported in next((modules[name] for name in names if name in modules), ()):
                importers[imported].add(path)
    found: dict[str, int] = {}
    entered: set[str] = set()
    stack = sorted(sources, key=lambda path: len(importers[path]))
    while stack:
        if (path := stack[-1]) not in entered:
            entered.add(path)
            stack += sorted(importers[path] - entered)
        elif stack.pop() not in found:
            found[path] = max((found[other] + 1 for other in importers[path] if other in found), default=0)
    return found


def _modules(sources: Mapping[str, str]) -> dict[str, list[str]]:
    """The files under each ending of their paths, as `a/b` and `b` for `src/a/b.py`, if no other has it too."""
    owners: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in sources:
        (module, extension), folder = posixpath.splitext(path), posixpath.dirname(path)
        if extension == ".go" or posixpath.basename(module) in _FOR_A_FOLDER:
            module = folder
        steps = (path if extension.startswith(".h") else module).split("/")
        for ending in ("/" + module, *("/".join(steps[start:]) for start in range(len(steps)))):
            owners[ending][module].append(path)
    return {ending: next(iter(found.values())) for ending, found in owners.items() if len(found) == 1}


def _imports(path: str, text: str) -> Iterator[list[str]]:
    """For each import, the names that it may mean, the likeliest first. One that starts with `/` is from the root."""
    folder, extension = posixpath.dirname(f"/{path}"), posixpath.splitext(path)[1]
    if extension in (".py", ".pyi"):
        for dots, module, members, plain in _PYTHON.findall(text):
            start = posixpath.normpath(folder + "/.." * (len(dots) - 1)) if dots else ""
            base = posixpath.join(start, module.replace(".", "/")).rstrip("/")
            yield from ([f"{base}/{member}", base] for member in re.findall(r"\w+", members))
            yield from ([name.replace(".", "/")] for name in re.findall(r"[\w.]+", plain))
    elif extension in (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".vue", ".svelte"):
        for name in (posixpath.normpath(posixpath.join(folder, name)) for name in _JAVASCRIPT.findall(text)):
            yield [name, posixpath.splitext(name)[0], name.removesuffix("/index")]
    elif extension == ".go":
        for steps in (name.split("/") for name in _GO.findall(text) if "/" in name):
            yield ["/".join(steps[start:]) for start in range(len(steps))]
    elif extension in (".rs", ".java", ".kt"):
        for name in set((_RUST if extension == ".rs" else _JVM).findall(text)):
            steps = re.findall(r"\w+", name)
            yield ["/".join(steps[:end]) for end in range(len(steps), 0, -1)]
    else:
        yield from ([posixpath.normpath(f"{folder}/{name}")[1:], name] for name in _C.findall(text))
