"""Compares a case's output with what was expected, and words the first difference."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

from test_harness.config import Comparison
from test_harness.json_text import JsonError, read_json
from test_harness.output import EXCERPT_BYTES, Excerpt, clip
from test_harness.reasons import error_line, why_it_ended
from test_harness.suites.case import Case, CaseFailure

_SHOWN = 60
_DIFF_LINES = 400
_ABSENT = object()
_UNDECODED = re.compile("[\udc80-\udcff]")


def room_needed(expected: bytes | None, how: Comparison | str) -> int:
    """How much output could still be right. Past that it is counted, and not kept."""
    if expected is None:
        return EXCERPT_BYTES
    if how in (Comparison.TEXT, Comparison.BYTES):
        return 2 * len(expected) + 4 * EXCERPT_BYTES
    return 16 * len(expected) + (1 << 20)


def difference(case: Case, expected: bytes, stdout: Excerpt) -> str | None:
    how, actual = case.rules.compare, bytes(stdout.head)
    if not stdout.is_whole:
        return f"printed {stdout.size} bytes, expected {len(expected)}"
    if isinstance(how, str):
        return _by_command(case, how, expected, actual)
    if how is Comparison.JSON:
        return _as_json(expected, actual)
    if expected == actual:
        return None
    if how is Comparison.BYTES:
        offset = _shared(expected, actual)
        return f"byte {offset}: expected {expected[offset : offset + 16]!r}, got {actual[offset : offset + 16]!r}"
    return _as_text(expected, actual)


def unified_diff(expected: bytes, stdout: Excerpt, how: Comparison | str) -> str:
    """A diff of the stretch where the outputs first part."""
    import difflib

    wanted, got = _lines(expected), _lines(bytes(stdout.head))
    if how is Comparison.JSON:
        with suppress(ValueError, RecursionError):
            wanted, got = (
                json.dumps(json.loads(side), indent=1, sort_keys=True).split("\n") for side in (expected, stdout.head)
            )
    start = max(0, _shared(wanted, got) - 3)
    stretch = slice(start, start + _DIFF_LINES)
    origin = f" from line {start + 1}" if start else ""
    diff = difflib.unified_diff(wanted[stretch], got[stretch], f"expected{origin}", f"stdout{origin}", lineterm="")
    return clip("\n".join(diff), 2 * EXCERPT_BYTES)


def _shared(left: Sequence[object], right: Sequence[object]) -> int:
    """The length of their common start."""
    return next((index for index, (a, b) in enumerate(zip_longest(left, right)) if a != b), len(left))


def _lines(output: bytes) -> list[str]:
    """Text is the same whatever its line endings, byte order mark and final newlines."""
    text = output.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n").rstrip("\n")
    return text.split("\n") if text else []


def _as_text(expected: bytes, actual: bytes) -> str | None:
    for number, (wanted, got) in enumerate(zip_longest(_lines(expected), _lines(actual)), start=1):
        if wanted == got:
            continue
        if got and not error_line(wanted or "") and (complaint := error_line(got)):
            return complaint
        start = max(0, _shared(wanted or "", got or "") - _SHOWN // 2)
        spell = _speller(wanted, got)
        # The cause goes first, since a reason is cut at its end.
        is_misread = got and _UNDECODED.search(wanted or "") and not _UNDECODED.search(got)
        cause = "the expected output is not UTF-8; " if is_misread else ""
        return f"{cause}line {number}: expected {_quote(wanted, start, spell)}, got {_quote(got, start, spell)}"
    return None


def _speller(wanted: object, got: object) -> Callable[[str], str]:
    """Texts that look alike are spelled out."""
    are_texts = isinstance(wanted, str) and isinstance(got, str)
    return ascii if are_texts and normalize("NFC", str(wanted)) == normalize("NFC", str(got)) else repr


def _quote(line: str | None, start: int, spell: Callable[[str], str]) -> str:
    if line is None:
        return "the end of the output"
    shown = ("…" if start else "") + line[start : start + _SHOWN] + ("…" if len(line) > start + _SHOWN else "")
    # Reasons are folded to single spaces, which would hide a difference in spacing.
    return spell(shown).replace("  ", " \\x20")


def _as_json(expected: bytes, actual: bytes) -> str | None:
    try:
        wanted = read_json(expected, unique_keys=False)
    except JsonError as error:
        raise CaseFailure(f"its expected output is not JSON: {error}") from None
    try:
        return _json_difference(wanted, read_json(actual, unique_keys=False))
    except JsonError as error:
        return f"the output is not JSON: {error}"


def _json_difference(expected: object, actual: object) -> str | None:
    waiting = [("$", expected, actual)]
    while waiting:
        path, wanted, got = waiting.pop()
        if isinstance(wanted, dict) and isinstance(got, dict):
            pairs = [(f"{path}.{key}", wanted.get(key, _ABSENT), got.get(key, _ABSENT)) for key in {**wanted, **got}]
        elif isinstance(wanted, list) and isinstance(got, list):
            pairs = [(f"{path}[{i}]", *pair) for i, pair in enumerate(zip_longest(wanted, got, fillvalue=_ABSENT))]
        elif (wanted == got and isinstance(wanted, bool) == isinstance(got, bool)) or (wanted != wanted and got != got):
            continue
        else:
            place, spell = clip(path, _SHOWN, tail=_SHOWN // 2), _speller(wanted, got)
            return f"at {place!r}: expected {_json_value(wanted, spell)}, got {_json_value(got, spell)}"
        waiting += reversed(pairs)
    return None


def _json_value(value: object, spell: Callable[[str], str]) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    if isinstance(value, str):
        return _quote(value, 0, spell)
    return "nothing" if value is _ABSENT else json.dumps(value)


def _by_command(case: Case, command: str, expected: bytes, actual: bytes) -> str | None:
    output = Excerpt()
    with case.folder() as folder:
        Path(folder, "expected").write_bytes(expected)
        Path(folder, "actual").write_bytes(actual)
        end, stderr = case.run(command, output, expected=f"{folder}/expected", actual=f"{folder}/actual")
    return None if end.ok else f"differs: {why_it_ended(end, (stderr + output.text()).replace(f'{folder}/', ''))}"
