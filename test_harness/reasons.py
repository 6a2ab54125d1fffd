"""Picks, from a failure's output, the line that an engineer would read first."""

import re
from functools import cache
from itertools import takewhile

from test_harness.output import clip, one_line, plain
from test_harness.process import Exit

REASON_BYTES = 240

#: Signs of the line that matters, the surest first. The groups of the first match make the reason.
_SIGNS = (
    # Compilers and linkers.
    r"^(error(?:\[\w+\])?: .*)\n +(--> .*)",
    r"^(\S+:\d+(?::\d+)?: (?:fatal )?error\b.*)",
    r"(undefined reference to .*|undefined symbol: .*)",
    r"^(CMake Error.*:)\n +(.*)",
    # Crashes
    r"^[ \t]*thread .* panicked at .*:\n\s*(.+)(?:\n *(left: .*)\n *(right: .*))?",
    r"^thread .*(panicked at .*|has overflowed its stack)",
    r"^[ \t]*(panic: .*?|fatal error: .*?)(?: \[recovered.*\])?$",
    r"ERROR: (\w+Sanitizer: [\w-]+)",
    # Assertions and exceptions
    r"^[ \t]*E {1,3}((?:assert |[\w.]+(?:Error|Exception)\b).*)",
    r"^E +(fixture '.*' not found)",
    r"^(Expected:)$(?=\n(?:    .*\n)+Got\b)",  # doctest
    r"^[ \t]*(Value of: .*)\n +(Actual: .*)",  # GoogleTest
    r"^[ \t]*\+-+\+-+ 1 -+\n(?:[ \t]*\| (?:Traceback .*|  .*)\n)*[ \t]*\| (\S.*)",  # the first of an exception group
    r"\A(?s:.*)^([ \t]*)(?:\S.*: )?Traceback \(most recent call last\):\n(?:\1[ \t].*\n)+\1(\S.*)",
    r"^[ \t]*[\w.$]+(?:Error|Exception)\n(?:[ \t]+(?:at|\.\.\.) .*\n)+[ \t]*Caused by: (.*)",  # Java's bare wrappers
    r"^(\S+\.go:\d+:\d+: .*)",
    r"^[ \t]+Error: +\t(.*)",
    # Go prints `t.Log` just as it prints `t.Error`. Take a line that sounds like a failure, or else the last.
    r"(?i)^[ \t]+(\w+_test\.go:\d+: (?=.*\b(?:got|want|(?:un)?expect|fail|error|mismatch)).*)",
    r"\A(?s:.*)^[ \t]+(\w+_test\.go:\d+:(?: \S.*| ?$))",
    r"^[ \t]*cause: (\w*Error\b.*?: .*)",  # Node wraps what a test throws
    r'^[ \t]*(?:Exception in thread ".*?" |Uncaught )?'
    r"((?:[\w.$]*(?:Error|Exception)(?: \[\w+\])?|error(?:\[\w+\])?):(?: .*|$))",
    r"^[ \t]*● (?!Console$).*\n\n[ \t]*(\S.*)",
    r"(?i)^(.*\b(?:assert(?:ion)?\b.*\bfailed|failed asserting|error:|fatal:|not found$).*)",
)
_HINT = r"(?i)^(.*\b(?:error|fail(?:ed|ure|s)?|expected|cannot|unable|invalid|no module|no such)\b.*)"
#: Lines in which a build tool only announces that something else failed.
_ECHO = re.compile(r"g?make\S*: \*\*\*|error: (?:(?:doc)?test (?:run )?failed|could not compile|\d+ targets? failed)")
#: Lines that say which test failed, or where, and leave it to those below to say why.
_HEADING = (
    r"=== (?:RUN|PAUSE|CONT|NAME)|--- FAIL|FAIL\b\s*$|[●✖✗] |---- .* ----$|failures:$|stack backtrace:$"
    r"|(?:\S.*: |\+ Exception Group )?Traceback \(most recent call last\):|File \".*\", line \d"
    r"|failed on \w+ with \"file .*, line \d|\[gw\d+\] \w+ -- Python"
    r"|thread '.* panicked at \S+$|[\w./\\-]+\.\w+:\d+(?::\d+)?(?:: Failure)?$"
)
_NOISE = re.compile(rf"\s*(?:{_HEADING}|at |[\W_]*$)")
_LINES_BELOW = 3


def is_heading(line: str) -> bool:
    """Whether the line only leads up to an error, as `Traceback…` and `Not equal:` do."""
    return line.rstrip().endswith(":") or bool(_compiled(_HEADING).match(line.strip()[: 2 * REASON_BYTES]))


def is_trace(message: str) -> bool:
    """Whether a message has Java's or Node's stack frames in it, or the listing of a doctest."""
    return bool(_compiled(r"\n[ \t]*at |^\d{3,} +>>> ").search(message))


def error_line(output: str) -> str | None:
    """The line that plainly reports an error, if any does."""
    if not output:
        return None
    text = _readable(output)
    return next((line for sign in _SIGNS if (line := _find(sign, text))), None)


def telling_line(output: str, *, last: bool = False) -> str | None:
    """An error's line, or one that hints at trouble, or failing both the first line (or the last) with words in it."""
    if line := error_line(output):
        return line
    lines = [line for line in _readable(output).split("\n") if not _NOISE.match(line)]
    if not lines:
        return None
    text = "\n".join(lines)
    if not last and lines[0].rstrip().endswith(":"):
        return _find(r"(.*)", text)
    return _find(_HINT, text) or tidy(lines[-1 if last else 0])


def why_it_ended(end: Exit, output: str) -> str:
    """The reason that a command failed, from how it ended and what it printed."""
    if end.timed_out:
        return str(end)
    if end.signal:
        line = error_line(output)
        return tidy(f"{end}: {line}") if line else str(end)
    return telling_line(output, last=True) or str(end)


def tidy(reason: str) -> str:
    return clip(one_line(reason[: 16 * REASON_BYTES]), REASON_BYTES)


def _readable(output: str) -> str:
    """Long lines are cut, since several signs take time that grows with the square of a line's length."""
    return "\n".join(line[: 2 * REASON_BYTES] for line in plain(output).split("\n") if not _ECHO.match(line))


def _find(sign: str, text: str) -> str | None:
    found = _compiled(sign).search(text)
    if not found:
        return None
    line = " ".join(filter(None, found.groups())).strip().replace(" --> ", " at ")
    return tidy(" ".join([line, *_announced(text[found.end() :])]) if line.endswith(":") else line)


def _announced(below: str) -> list[str]:
    """What a line that ends in a colon goes on to say: the next few lines, or of a diff those that differ."""
    lines = [line.strip() for line in below.split("\n", 40)[1:40]]
    lines = list(takewhile(lambda line: not _compiled(rf"{_HEADING}|at |Diff:").match(line), lines))
    lines = [line for line in lines if line and line != "+ actual - expected"]
    return ([line for line in lines if line.startswith(("+ ", "- "))] or lines)[:_LINES_BELOW]


@cache
def _compiled(sign: str) -> re.Pattern[str]:
    """Compiled on first use, since a green run needs none."""
    return re.compile(sign, re.MULTILINE)
