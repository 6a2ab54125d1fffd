"""Matches paths against patterns in .gitignore's syntax.

pathspec translates the wildcards. This adds what it does differently from git: bracket expressions, and that nothing
inside a matched folder can be taken back by `!`.
"""

import re
import string
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

_BRACKETS = r"\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\])*+)\]"
_TOKEN = re.compile(rf"\\(?P<escaped>[^/])|(?P<space>\s)|{_BRACKETS}", re.S)
_TRAILING_SPACES = re.compile(r"(\\.)| +\Z", re.S)  # an escaped one stays
_MEMBER = re.compile(r"\[:(?P<name>[^\]]*):\]|\\?+(?P<low>.)(?:-\\?+(?P<high>.))?", re.S)
_GRAPH = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, (*range(32), 127))),
    "digit": string.digits,
    "graph": _GRAPH,
    "lower": string.ascii_lowercase,
    "print": f"{_GRAPH} ",
    "punct": string.punctuation,
    "space": " \t\n\r",
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_SLOT = "\0"  # stands for an escape, a space or a bracket expression while pathspec reads the rest


@dataclass(frozen=True)
class Pattern:
    """Letters match in either case, except in brackets and after `!`. So it matches all that git's would."""

    regex: re.Pattern[str]
    is_negated: bool
    is_for_folders: bool
    steps: tuple[str, ...]  # from the top of the repository, unescaped, with `?` for each bracket expression


def matches(patterns: Sequence[str], path: str) -> bool:
    """As in git, the last pattern that matches decides, and a matched folder settles all that is in it."""
    names, last_first = _composed(path).split("/"), usable(tuple(patterns))[::-1]
    for depth in range(1, len(names) + 1):
        start, is_folder = "/".join(names[:depth]), depth < len(names)
        found = (p for p in last_first if (is_folder or not p.is_for_folders) and p.regex.fullmatch(start))
        if (decisive := next(found, None)) and not decisive.is_negated:
            return True
    return False


def checked(pattern: str) -> str:
    if "\n" in (pattern := pattern.rstrip("\r\n")):
        raise ValueError("this is several lines. Make each pattern an entry of the list")
    if any((token["escaped"] or "").isalnum() for token in _TOKEN.finditer(pattern)):
        raise ValueError("a backslash does not separate folders. Write `/`")
    _parse(pattern)
    return pattern


@cache
def usable(patterns: tuple[str, ...]) -> tuple[Pattern, ...]:
    """Like git, this passes over those that match nothing. Settings are `checked` for them first."""
    found = []
    for pattern in patterns:
        with suppress(ValueError):
            found.append(_parse(pattern))
    return tuple(found)


def _parse(pattern: str) -> Pattern:
    """Raises a ValueError for a pattern that git would silently match to nothing."""
    if pattern.startswith("#"):
        raise ValueError(r"`#` starts a comment, which matches nothing. Write `\#` for the character")
    if _SLOT in pattern:
        raise ValueError("no path holds a NUL character. Remove it")
    slots: list[str] = []
    literals: list[str] = []

    def set_aside(token: re.Match[str]) -> str:
        literal = token["escaped"] or token["space"]
        slots.append(re.escape(literal) if literal else _bracket_expression(token))
        literals.append(literal or "?")
        return _SLOT

    line = _TRAILING_SPACES.sub(r"\1", _composed(pattern).removeprefix("!"))
    glob = re.sub(r"\\/(?!\Z)", "/", _TOKEN.sub(set_aside, line))
    if "[" in glob:
        raise ValueError(r"a `[` is never closed. Add the `]`, or write `\[` for the character")
    if "\\" in glob:
        raise ValueError("it ends in a backslash. Remove that, and separate folders with `/`")
    steps = _steps(glob.removesuffix("/"), is_anchored="/" in line.removesuffix("/"))
    # pathspec's patterns for a final `*` or `**` do not span the whole path.
    last = {"**": ("**", "?*"), "*": ("?*",)}.get(steps[-1], steps[-1:])
    regex, _ = GitIgnoreSpecPattern.pattern_to_regex("/" + "/".join((*steps[:-1], *last)))
    whole = re.sub(_SLOT, lambda _: slots.pop(0), str(regex))
    is_negated = pattern.startswith("!")
    flags = re.DOTALL if is_negated else re.DOTALL | re.IGNORECASE
    plain = tuple(re.sub(_SLOT, lambda _: literals.pop(0), step) for step in steps)
    return Pattern(re.compile(whole, flags), is_negated, glob.endswith("/"), plain)


def _steps(glob: str, is_anchored: bool) -> list[str]:
    """A leading `./` means the top, as people expect, although git matches nothing to it."""
    steps = re.sub(r"^\.?/", "", glob).split("/") if is_anchored else ["**", glob]
    if {"", ".", ".."}.intersection(steps):
        raise ValueError("no path matches this. Write it from the top of the repository, with no `..`, `.` or `//`")
    return [re.sub(r"^\*{2,}$", "**", step) for step in steps]


def _bracket_expression(token: re.Match[str]) -> str:
    members = ""
    for member in _MEMBER.finditer(token["members"]):
        name, low, high = member.groups()
        if name is not None and name not in _CLASSES:
            raise ValueError(f"there is no class `[:{name}:]`. Use one of {', '.join(_CLASSES)}")
        if high and high < low:
            raise ValueError(f"the range `{low}-{high}` is backwards. Write `{high}-{low}`")
        members += re.escape(_CLASSES[name]) if name else "-".join(map(re.escape, filter(None, (low, high))))
    return f"(?!/)(?-i:[{'^' if token['negated'] else ''}{members}])"


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
