"""Resolves a conflict in which both sides only add lines at one place, as in a changelog or a list of imports."""

import re
from collections.abc import Sequence
from posixpath import splitext

MARKER_SIZE = 47  # longer than any marker or underline that a file is likely to hold

_CONFLICT = re.compile(
    rb"^<{N} .*?\n(?P<ours>.*?)^\|{N} .*?\n(?P<base>.*?)^={N}\r?\n(?P<theirs>.*?)^>{N} .*?\n".replace(
        b"N", b"%d" % MARKER_SIZE
    ),
    re.MULTILINE | re.DOTALL,
)
_IMPORT = re.compile(rb"(?:import|from|(?:pub )?(?:use|mod)|using|require|#include) .*[^({,\\\s]\s*")
_DEFINITION = re.compile(
    rb"\b(?:def|class|fn|func|function|struct|enum|trait|interface|type|const|let|var|static) +(?:mut +)?(\w+)"
    rb"|^from \S+ import (?:\w+ as )?(\w+)$"
    rb"""|^(?:"([^"]+)"|'([^']+)'|([\w.-]+)) *(?:=|:(?!:))"""
)
#: What any two blocks may have in common: brackets, decorators, tags, fences and closing words.
_FRAME = re.compile(rb"\W*(?:end|fi|done|esac)?\W*|(?:@|#\[|```).*|</?[\w:-]+>")
#: A TOML table, a YAML key, a C++ label or an underlined title: the lines after it are its own, at the same depth too.
_SECTION = rb"[ \t]*(?:\[.*\]|[\w.-]+:|\S.*\n[-=~^]{3,})\r?$"
_PROSE = ("", ".md", ".markdown", ".mdx", ".txt")  # where `#` starts a heading, and not a comment


def keep_both(path: str, marked: bytes) -> bytes | None:
    """Takes a merge with diff3 markers of `MARKER_SIZE`. None if any of its conflicts needs judgement."""
    section = re.compile(b"^(?:%s%s)" % (_SECTION, b"|#+ " * (splitext(path)[1].lower() in _PROSE)), re.MULTILINE)
    for ours, base, theirs in _CONFLICT.findall(marked):
        would_be_captured = section.search(ours) and not section.match(theirs.lstrip(b"\r\n"))
        if base or would_be_captured or not _are_siblings(ours.splitlines(), theirs.splitlines()):
            return None
    return _CONFLICT.sub(lambda hunk: _joined(hunk["ours"].splitlines(True), hunk["theirs"].splitlines(True)), marked)


def _are_siblings(ours: Sequence[bytes], theirs: Sequence[bytes]) -> bool:
    """Both start at one depth and never leave the block that they are in, and they do not do the same thing twice."""
    sides = [[line for line in side if line.strip()] for side in (ours, theirs)]
    depths = {depth for side in sides if side for depth in (_indent(side[0]), min(map(_indent, side)))}
    one, other = ({_name(line.strip()) for line in side if _indent(line) in depths} for side in sides)
    return len(depths) <= 1 and all(map(_FRAME.fullmatch, one & other))


def _name(line: bytes) -> bytes:
    """What the line defines, or else the line."""
    found = None if _FRAME.fullmatch(line) else _DEFINITION.search(line)
    return b"defines " + next(filter(None, found.groups())) if found else line


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _joined(ours: list[bytes], theirs: list[bytes]) -> bytes:
    """What landed first comes first, but sorted imports stay sorted, or a linter would refuse them."""
    both = ours + theirs
    are_imports = all(map(_IMPORT.fullmatch, both)) and len({line.split()[0] for line in both}) == 1
    return b"".join(sorted(both) if are_imports and (ours, theirs) == (sorted(ours), sorted(theirs)) else both)
