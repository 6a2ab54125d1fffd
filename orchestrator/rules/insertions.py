"""Resolves a conflict in which both sides only add lines at one place, as in a changelog or a list of imports."""

import re
from collections.abc import Sequence

MARKER_SIZE = 47  # longer than any marker or underline that a file is likely to hold

_CONFLICT = re.compile(
    rb"^<{%d} .*?\n(?P<ours>.*?)^\|{%d} .*?\n(?P<base>.*?)^={%d}\r?\n(?P<theirs>.*?)^>{%d} .*?\n"
    % (4 * (MARKER_SIZE,)),
    re.MULTILINE | re.DOTALL,
)
_IMPORT = re.compile(rb"(?:import|from|(?:pub )?(?:use|mod)|using|require|#include) .*[^({,\\\s]\s*")
_DEFINITION = re.compile(
    rb"\b(?:def|class|fn|func|function|struct|enum|trait|interface|type|const|let|var|static) +(?:mut +)?(\w+)"
    rb"""|^["']?([\w.-]+)["']? *(?:=|:(?!:))"""
)
#: What any two blocks may have in common: brackets, decorators, tags, fences and closing words.
_FRAME = re.compile(rb"\W*(?:end|fi|done|esac)?\W*|(?:@|#\[|```).*|</?[\w:-]+>")


def keep_both(marked: bytes) -> bytes | None:
    """Takes a merge with diff3 markers of `MARKER_SIZE`. None if any of its conflicts needs judgement."""
    hunks = _CONFLICT.findall(marked)
    if any(base or _names(ours.splitlines()) & _names(theirs.splitlines()) for ours, base, theirs in hunks):
        return None
    return _CONFLICT.sub(lambda hunk: _joined(hunk["ours"].splitlines(True), hunk["theirs"].splitlines(True)), marked)


def _names(lines: Sequence[bytes]) -> set[bytes]:
    """What the outermost lines define or say. Two sides that share one have done the same thing twice."""
    depth = min((_indent(line) for line in lines if line.strip()), default=0)
    outermost = (line.strip() for line in lines if _indent(line) == depth)
    return {_name(line) for line in outermost if not _FRAME.fullmatch(line)}


def _name(line: bytes) -> bytes:
    found = _DEFINITION.search(line)
    return found[1] or found[2] if found else line


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _joined(ours: list[bytes], theirs: list[bytes]) -> bytes:
    """What landed first comes first, but sorted imports stay sorted, or a linter would refuse them."""
    both = ours + theirs
    are_imports = all(map(_IMPORT.fullmatch, both)) and len({line.split()[0] for line in both}) == 1
    return b"".join(sorted(both) if are_imports and (ours, theirs) == (sorted(ours), sorted(theirs)) else both)
