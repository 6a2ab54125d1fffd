"""Reads TAP 12 to 14 line by line: leaf test points, their diagnostics, and whether the plan was kept."""

import re
from collections import deque
from itertools import takewhile
from textwrap import dedent

from test_harness.output import Excerpt, uncoloured
from test_harness.reasons import error_line, is_heading, is_trace, telling_line, tidy
from test_harness.reports import MAX_DEPTH, MAX_TESTS
from test_harness.results import Result, Status

_POINT = re.compile(r"(not )?ok(?:$|\s+(\d+)?\s*(?:-\s+|-$)?(.*))")
_PLAN = re.compile(r"1\.\.(\d{1,18})\s*(?:#.*)?$")
_DIRECTIVE = re.compile(r"(?i)(?:^|\s)#\s*(?:(skip|todo\b)|time=)")
_MESSAGE = re.compile(r"(?m)^([ \t]*)(?:message|error): *(?:[|>][-+\d]*\n\s*)?['\"]?(.*?)['\"]?$")
_VALUE = re.compile(r"(?m)^[ \t]*((?:got|found|actual|expected|wanted): *[^|>\s].*)")
#: What Node says of a test whose suite failed to start, and of a file that crashed.
_CANCELLED, _CRASHED = "test did not finish before its parent and was cancelled", "test failed"
_DIAGNOSTIC_BYTES = 4096
_TALLY = re.compile(r"\d+ subtests? failed")
_COMMENT_LINES = 60
_SURELY_TAP = r"(?:TAP version \d|1\.\.\d|(?:not )?ok \d)"
_BARE_CR = re.compile(rf"{_SURELY_TAP}.*\r{_SURELY_TAP}")
_WIDE = re.compile(rf"\ufffd*{_SURELY_TAP}")


class _Level:
    """The points at one indentation: the whole stream, or a subtest whose summary line has yet to come."""

    def __init__(self, indent: int) -> None:
        self.indent = indent
        self.plan: int | None = None
        self.points = 0
        self.results: list[Result] = []

    def broken_plan(self) -> str | None:
        if self.plan is None or self.plan == self.points:
            return None
        return f"planned {self.plan} tests but ran {self.points}"


class TapReader:
    def __init__(self) -> None:
        #: Whether anything was read that only TAP would say. `go test` also starts lines with "ok".
        self.is_tap = False
        self._levels = [_Level(0)]
        #: Why the rest of the stream is not read.
        self._stopped: str | None = None
        #: Reading goes on past a limit, since only a later line may show that this is TAP at all.
        self._excess: str | None = None
        self._points = 0
        self._yaml_indent: int | None = None
        self._point_indent: int | None = None
        self._diagnostics: Excerpt | None = None
        #: The comments since the latest point, and those that led up to it.
        self._comments: deque[str] = deque(maxlen=_COMMENT_LINES)
        self._lead: tuple[str, ...] = ()
        #: Where, among its level's results, the latest point's subtests start. None if it has a result of its own.
        self._subtests_from: int | None = None

    def read(self, line: str) -> None:
        line = (uncoloured(line) if "\x1b" in line else line).rstrip()
        text = line.lstrip()
        if not text or self._stopped is not None:
            return
        # Unnoticed, these would leave the suite to be judged by its exit status alone.
        if "\0" in line[:4] and line.count("\0") >= 4 and _WIDE.match(line.replace("\0", "")):
            self.is_tap, self._stopped = True, "the TAP stream is in UTF-16; write it as UTF-8"
            return
        if "\r" in line and _BARE_CR.match(line):
            self.is_tap, self._stopped = True, "the TAP stream's lines end in CR alone; end them in LF or CRLF"
            return
        indent = len(line) - len(text)
        if self._in_yaml(text, indent):
            if self._diagnostics:
                self._diagnostics.write_line(line)
        elif text[0] == "#":
            if not text.startswith("# Subtest"):
                self._comments.append(text[1:_DIAGNOSTIC_BYTES])
                if self._diagnostics:
                    self._diagnostics.write_line(text[1:])
        elif indent % 4 == 0:
            self._read_statement(text, indent)

    def finish(self) -> tuple[list[Result], str | None]:
        """The results, and what keeps the run from being green even if none of them failed."""
        self._explain_failure()
        top = self._levels[0]
        results = [result for level in self._levels for result in level.results]
        if problem := self._stopped or self._excess:
            return results, tidy(problem)
        if top.plan is None:
            return results, "the TAP stream has no plan (1..N), so it may be cut short"
        return results, top.broken_plan() or ("a subtest never ended" if len(self._levels) > 1 else None)

    def _in_yaml(self, text: str, indent: int) -> bool:
        if self._yaml_indent is not None and indent >= self._yaml_indent:
            if indent == self._yaml_indent and text == "...":
                self._yaml_indent = self._point_indent = None
            return True
        opens = self._point_indent is not None and indent > self._point_indent and text == "---"
        self._yaml_indent = indent if opens else None
        return opens

    def _read_statement(self, text: str, indent: int) -> None:
        if indent > 4 * MAX_DEPTH and (_POINT.match(text) or _PLAN.match(text)):
            self._excess = f"the TAP stream nests subtests more than {MAX_DEPTH} deep"
        elif point := _POINT.match(text):
            self.is_tap |= indent == 0 and bool(point[1] or re.match(r"ok \d+(?:\s|$)", text))
            self._add_point(indent, bool(point[1]), point[3] or "")
        elif plan := _PLAN.match(text):
            self.is_tap |= indent == 0
            self._explain_failure()
            level = self._level(indent)
            level.plan = int(plan[1]) + (level.plan or 0)
        elif text.lower().startswith("bail out!"):
            self.is_tap, self._stopped = True, f"bailed out: {text[len('bail out!') :]}"
        elif text.startswith("TAP version "):
            self.is_tap = True

    def _level(self, indent: int) -> _Level:
        if self._levels[-1].indent == indent:
            return self._levels[-1]
        level = next((level for level in self._levels if level.indent == indent), None)
        if level is None:
            level = _Level(indent)
            self._levels = sorted([*self._levels, level], key=lambda level: level.indent)
        return level

    def _add_point(self, indent: int, failed: bool, description: str) -> None:
        self._points += 1
        if self._points > MAX_TESTS:
            self._excess = f"the TAP stream has more than {MAX_TESTS:,} tests; split the suite"
            return
        self._explain_failure()
        subtests = [level for level in self._levels if level.indent > indent]
        del self._levels[len(self._levels) - len(subtests) :]
        level = self._level(indent)
        level.points += 1
        self._point_indent = indent
        self._lead, self._subtests_from = tuple(self._comments), None
        self._comments.clear()

        status = Status.FAILED if failed else Status.PASSED
        if "#" in description and (directive := _DIRECTIVE.search(description)):
            description = description[: directive.start()]
            if directive[1]:
                status = Status.SKIPPED
        name = description.strip().removeprefix("Subtest: ").replace("\\#", "#") or str(level.points)

        children = [child._replace(id=f"{name}::{child.id}") for sub in subtests for child in sub.results]
        if status is Status.SKIPPED:
            children = [child._replace(status=status) if child.status is Status.FAILED else child for child in children]
        level.results += children
        broken_plan = subtests[0].broken_plan() if subtests else None
        if broken_plan and status is Status.PASSED:
            status = Status.FAILED
        if not children or (status is Status.FAILED and all(child.status is not status for child in children)):
            level.results.append(Result(name, status, reason=broken_plan or ""))
        else:
            self._subtests_from = len(level.results) - len(children)
        if status is Status.FAILED:
            self._diagnostics = Excerpt(_DIAGNOSTIC_BYTES, _DIAGNOSTIC_BYTES)

    def _explain_failure(self) -> None:
        """Give the latest point, if it failed, the diagnostics that followed it."""
        if self._diagnostics is None:
            return
        detail, self._diagnostics = self._diagnostics.text(), None
        results = self._levels[-1].results
        reason = _reason(detail)
        if self._subtests_from is not None:
            for n in range(self._subtests_from, len(results)):
                if results[n].reason == _CANCELLED and reason and not _TALLY.match(reason):
                    results[n] = results[n]._replace(reason=reason, detail=detail)
            return
        if reason == _CRASHED and self._lead:
            lead = dedent("\n".join(self._lead))
            reason, detail = error_line(lead) or reason, f"{lead}\n{detail}"
        failure = results[-1]
        results[-1] = failure._replace(reason=failure.reason or reason or failure.id, detail=detail)


def _reason(diagnostics: str) -> str | None:
    message = _MESSAGE.search(diagnostics)
    if message:
        text = _whole(message, diagnostics)
        if line := telling_line(text) if is_heading(message[2]) else is_trace(text) and error_line(text):
            return line
    if parts := [*([message[2]] if message else ()), *_VALUE.findall(diagnostics)[:2]]:
        return tidy(", ".join(parts))
    return error_line(diagnostics) if diagnostics.lstrip().startswith("---") else telling_line(diagnostics)


def _whole(message: re.Match[str], diagnostics: str) -> str:
    """All the lines of a YAML block, or of a string whose line breaks are escaped."""
    if "\n" not in message[0]:
        return message[2].replace("\\n", "\n")
    rest = diagnostics[message.end() + 1 :].split("\n")
    below = takewhile(lambda line: not line or line.startswith(f"{message[1]} "), rest)
    return dedent("\n".join([message[0].rpartition("\n")[2], *below]))
