"""Makes a failed result of each file that a tool finds fault with."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from hashlib import blake2b

from test_harness.causes import signature
from test_harness.config import Suite
from test_harness.diagnostics.imports import depths
from test_harness.diagnostics.places import Places
from test_harness.diagnostics.reading import Message
from test_harness.diagnostics.reports import read_output
from test_harness.files import read_regular
from test_harness.output import clip, one_line
from test_harness.results import Diagnostic, FileCheck, Result, Status

MESSAGE_BYTES = 300
SOURCE_BYTES = 8 << 20  # a larger file is not read for its imports and its lines

#: After one of these, a tool says no more of the file.
_GIVES_UP = re.compile(
    r"fatal error|too many errors|\[syntax\]|invalid-syntax|SyntaxError|Parsing error|\b(?:E0001|E999|TS1[01]\d\d)\b"
)
_NUMBER = re.compile(r"\d+")

Said = dict[str, list[Diagnostic]]


def by_path(messages: Iterable[Message], known: Iterable[str] = ()) -> Said:
    """Each once, though a compiler repeats what it finds in a header. Paths outside the project are absolute."""
    places, said = Places(known), defaultdict[str, set[Diagnostic]](set)
    for message in messages:
        if path := places.of(message.path, message.folder):
            said[path].add(Diagnostic(message.line, message.column, clip(one_line(message.text), MESSAGE_BYTES)))
    return {path: sorted(found) for path, found in said.items()}


def failures(suite: Suite, said: Mapping[str, list[Diagnostic]], others: Collection[str] = ()) -> list[Result]:
    """The `others` are read too, for what they import."""
    sources = {path: _source(path) for path in (*said, *others)} if said else {}
    depth = depths(sources)
    return [_failure(suite, path, found, sources[path].split("\n"), depth[path]) for path, found in said.items()]


def build_errors(suite: Suite, output: str) -> list[Result]:
    """Warnings are left out, since an incremental build does not repeat them."""
    errors = (message for message in read_output(output).messages if not message.text.startswith("warning"))
    return failures(suite, {path: found for path, found in by_path(errors).items() if not os.path.isabs(path)})


def _failure(suite: Suite, path: str, found: list[Diagnostic], lines: list[str], depth: int) -> Result:
    marked = tuple(
        Diagnostic(line, column, text, _mark(text, lines[line - 1 : line])) for line, column, text, _ in found
    )
    first, more = found[0], f" (and {len(found) - 1} more)" if len(found) > 1 else ""
    return Result(
        f"{suite.name}::{path}",
        Status.FAILED,
        reason=f"line {first.line}: {first.message}{more}" if first.line else f"{first.message}{more}",
        detail="\n".join(f"{path}:{line}:{column}: {text}" for line, column, text, _ in found),
        file=path,
        cause=signature(first.message),
        check=FileCheck(marked, any(_GIVES_UP.search(said.message) for said in found), depth),
    )


def _mark(message: str, code: list[str]) -> str:
    text = _NUMBER.sub("0", message) + "".join(code).strip()
    return blake2b(text.encode(errors="replace"), digest_size=4).hexdigest()


def _source(path: str) -> str:
    return read_regular(path).decode(errors="replace") if os.path.getsize(path) <= SOURCE_BYTES else ""
