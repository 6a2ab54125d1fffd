"""The rules under `expect: {comment: …}`, which say what a case's comments mean."""

from __future__ import annotations

import re
from typing import NamedTuple

from test_harness.config_nodes import Node

#: In expected standard error, it stands for any text, over any number of lines.
ANY_TEXT = "{...}"

_EFFECTS = ("stdout", "stderr", "exit")


class CommentRule(NamedTuple):
    """What a line that matches adds to the expectation. In each template, `{1}` is a group and `{line}` its number."""

    match: re.Pattern[str]
    stdout: str | None = None
    stderr: str | None = None
    exit: str | None = None


def parse_rules(node: Node) -> tuple[CommentRule, ...]:
    """From a list of rules, or from a marker for each effect."""
    if not node.value:
        raise node.error('give a marker, such as "// expect:", or at least one rule')
    if isinstance(node.value, list):
        return tuple(_rule(Node(entry, (*node.path, index))) for index, entry in enumerate(node.value))
    markers = {effect: child.text() for effect, child in node.mapping("", _EFFECTS).items()}
    if len(set(markers.values())) < len(markers):
        raise node.error("give each of these a marker of its own")
    longest_first = sorted(markers.items(), key=lambda entry: -len(entry[1]))  # one may start another
    return tuple(CommentRule(re.compile(f"{re.escape(text)} ?(.*)"), **{key: "{1}"}) for key, text in longest_first)


def _rule(node: Node) -> CommentRule:
    keys = node.mapping("{match: '// error: (.*)', stderr: '{1}', exit: 1}", ("match", *_EFFECTS))
    if "match" not in keys or len(keys) < 2:
        raise node.error("a rule needs `match:`, and at least one of stdout, stderr and exit")
    try:
        pattern = re.compile(keys["match"].text())
    except (re.error, RecursionError, OverflowError) as error:
        raise keys["match"].error(f"is not a regular expression: {error}") from None
    return CommentRule(pattern, **{key: _template(keys[key], key, pattern.groups) for key in _EFFECTS if key in keys})


def _template(node: Node, effect: str, groups: int) -> str:
    if not isinstance(node.value, str) and type(node.value) is not int:
        raise node.error(f"must be text, not {node.value!r}; put it in quotes")
    text = str(node.value)
    for number in re.findall(r"\{(\d{1,9})\}", text):
        if not 1 <= int(number) <= groups:
            raise node.error(f"`match` has no group {number}; put brackets round the text to take, as in (.*)")
    if effect != "stderr" and ANY_TEXT in text:
        raise node.error(f"{ANY_TEXT} works only under stderr")
    if (
        effect == "exit"
        and not re.fullmatch(r"\{\d+\}", text)
        and not (re.fullmatch(r"\d{1,3}", text) and int(text) < 256)
    ):
        raise node.error(f"{node.value!r} is not an exit status; use 0 to 255, or a group such as '{{1}}'")
    return text
