"""Groups failures that differ only in names, numbers and paths.

A failure's cause depends on nothing but that failure, so its id outlives the fixing of its siblings.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from test_harness.results import Result

_QUOTED = r"""(?<!\w)[bru]?(?:'(?:\\.|[^'\\])*(?:'|$)|"(?:\\.|[^"\\])*(?:"|$))|`[^`']*[`']|\u2018[^\u2019]*\u2019"""
_COMPARISON = r"(?i)\b(?:assert\w*|expected|got|want)\b|[=!]="
#: Applied in order, after quotations are dealt with.
_MASKS = (
    r"[\w.@+~-]*(?:[/\\][\w.@+~-]+)+",  # paths
    r"\b0x[0-9a-fA-F]+\b|(?<![\w.])[-+]?\d[\w.]*",  # numbers
    r"(?:(?<=variable )|(?<=function )|(?<=symbol )|(?<=identifier )|(?<=label )|(?<=name ))\w+$",
    r"(?<=undefined: )\w+|(?<== )(?:True|False|None|true|false|nil|null)\b|(?<=assert )None\b",
    # Words that look like identifiers or file names, apart from the kinds of error.
    r"(?<![\w.$])(?![\w.$]*(?:Error|Exception|Sanitizer)\b|(?:E|TS|CS)\d{4}\b|SIG)"
    r"(?:[\w$]+(?:(?:\.|::)[\w$]+)+|\w*(?:[_\d]|[a-z][A-Z])\w*|\w+(?=\())",
    r"[\[({<]*_(?:[\s,:.…\[\](){}<>]*_)*[\])}>,.…]*|\[\]|\{\}",  # collections of any of these, whatever their length
)


class Cause(NamedTuple):
    id: str
    reason: str
    tests: list[str]


def group(failures: Iterable[Result]) -> list[Cause]:
    """The causes in order of first appearance, each worded as its first failure is."""
    causes: dict[str, Cause] = {}
    for failure in failures:
        key = failure.cause or signature(failure.reason)
        if key not in causes:
            digest = blake2b(key.encode(errors="backslashreplace"), digest_size=4).hexdigest()
            causes[key] = Cause(digest, failure.reason, [])
        causes[key].tests.append(failure.id)
    return list(causes.values())


def signature(reason: str) -> str:
    """The reason with its names, numbers and paths masked."""
    # Most floods of failures differ in numbers alone, so levelling those first lets the cache answer.
    return _mask(re.sub(r"\b\d+\b", "0", reason))


@lru_cache(maxsize=1024)
def _mask(reason: str) -> str:
    # A quotation of several words is a message, which tells causes apart, unless it is one side of a comparison.
    compares = re.search(_COMPARISON, re.sub(_QUOTED, "", reason))
    masked = re.sub(_QUOTED, lambda quoted: "_" if compares or " " not in quoted[0] else quoted[0], reason)
    for mask in _MASKS:
        masked = re.sub(mask, "_", masked)
    return masked
