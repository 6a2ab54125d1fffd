"""Masks the text in a test's name that plainly differs from run to run, such as how long the test took."""

import os
import re
import time
from contextlib import suppress
from datetime import datetime
from functools import cache
from tempfile import gettempdir

from test_harness.ids import UNIT, VARIES

#: A time counts as the run's own if it is this near, which allows for any time zone. Others are a test's data.
_NEAR_SECONDS = 36 * 3600
_SIGNS = (
    rf"(?<=\()\d[\d.]*{UNIT}(?=\)$)|(?<= \[)\d[\d.]*{UNIT}(?=\]$)",
    rf"(?<=took[ _])\d[\d.]*{UNIT}\b|(?<=[ _]in[ _])\d+(?:\.\d+{UNIT}|ms)$",
    r"(?<=[ _]m=\+)\d+\.\d{9}",  # the monotonic clock in Go's times
    r"(?<=[ _]at[ _])0x[\da-fA-F]{8,16}|0x(?:0000)?[57][\da-f]{11}\b|0xc000[\da-f]{6}\b",
    r"(?<=[\w;]@)[\da-f]{6,8}\b(?![.-])",  # Java's default `toString`
    r"(?:(?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=\[::1\]:))[3-6]\d{4}\b",
    r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}",
)
_GENERATED = r"(?:pytest-of-[^/]+/pytest-\d+|tmp\.?\w{6,}|[\w.-]+[-_.]\w{6,10}|[\w.-]*\d{6})(?![\w.-])"
_TIME = r"(?<!\d)(?:(\d{4}-\d\d-\d\d)[T _]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?|([12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?(?!\d))"
#: One of these is in any text that is masked, and in few other names.
_CLUE = re.compile(r"\d ?[nµμum]?s|0x|@|m=\+|\d[-:]\d|:\d{5}|\d{10}|-4[\da-f]{3}-")


def masked(name: str, root: str) -> str:
    """The project's `root` is left out of paths too, since each sandbox has its own."""
    if "/" in name:
        name = _temporary().sub(rf"\1{VARIES}", name.replace(root, "") if len(root) > 1 else name)
    if _CLUE.search(name):
        name = re.sub(_TIME, _mask_if_now, re.sub("|".join(_SIGNS), VARIES, name))
    return name


@cache
def _temporary() -> re.Pattern[str]:
    folders = "|".join(re.escape(os.path.join(folder, "")) for folder in (gettempdir(), "/tmp"))
    return re.compile(rf"(?<![a-zA-Z\d.])({folders}){_GENERATED}")


def _mask_if_now(found: re.Match[str]) -> str:
    with suppress(ValueError, OverflowError):
        seconds = int(found[2]) if found[2] else datetime.fromisoformat(f"{found[1]}T12:00").timestamp()
        if abs(seconds - time.time()) < _NEAR_SECONDS:
            return VARIES
    return found[0]
