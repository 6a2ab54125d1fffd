"""Reads JUnit XML as a stream, counting test cases and believing no header."""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from test_harness.output import EXCERPT_BYTES, Excerpt
from test_harness.reasons import error_line, is_heading, is_trace, telling_line, tidy
from test_harness.reports import MAX_DEPTH as MAX_DEPTH
from test_harness.reports import MAX_TESTS
from test_harness.reports.xml_stream import XmlReader, read_xml
from test_harness.results import Case, Result, Status
from test_harness.results import SuiteFailure as SuiteFailure

_EMPTY_MESSAGES = ("", "failed", "failure", "error", "test failure", "collection failure")
_NODES_MESSAGE = re.compile(r"(?s)\s*\[?Error \[ERR_TEST_FAILURE\]: (.*?)(?:\] \{|\n +at )")

#: Gives a case its id and its source file.
Namer = Callable[[Case], tuple[str, str | None]]


def read_junit(file: BinaryIO, namer: Namer) -> Iterator[Result]:
    """The results in a report. A skipped one carries its message as its reason."""
    return read_xml(file, _Reader(namer))


class _OpenCase:
    def __init__(self, attributes: dict[str, str]) -> None:
        self.attributes = attributes
        self.status = Status.SKIPPED if attributes.get("status") in ("notrun", "disabled") else Status.PASSED
        self.message = ""
        self.is_todo = False
        self.trace: Excerpt | None = None
        self.output: Excerpt | None = None


class _Reader(XmlReader):
    def __init__(self, namer: Namer) -> None:
        super().__init__()
        self._namer = namer
        self._suites = [Case("", "", "", None)]  # what each open suite says of the cases in it
        self._cases: list[_OpenCase] = []
        self._collecting: Excerpt | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.descend()
        if tag == "testcase":
            self.count_test(MAX_TESTS)
            self._cases.append(_OpenCase(attributes))
        elif tag == "testsuite":
            outer, name = self._suites[-1], attributes.get("name", "")
            path = (*outer.suites, name) if name else outer.suites
            self._suites.append(Case(name, "", "", None, path, attributes.get("hostname", outer.host)))
        elif self._cases:
            self._start_within(self._cases[-1], tag, attributes)
        elif tag in ("failure", "error"):
            self.suite_error = attributes.get("message", tag)

    def _start_within(self, case: _OpenCase, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("failure", "error"):
            if case.status is not Status.FAILED and not case.is_todo:
                case.status, case.message = Status.FAILED, attributes.get("message", "")[:EXCERPT_BYTES]
            if case.trace:
                case.trace.write(b"\n")
            self._collecting = case.trace = case.trace or Excerpt()
        elif tag == "skipped":
            message = attributes.get("message", "")[:EXCERPT_BYTES]
            case.is_todo |= attributes.get("type", message).lower().startswith("todo")
            if case.is_todo or case.status is not Status.FAILED:
                case.status, case.message = Status.SKIPPED, message
        elif tag in ("system-out", "system-err"):
            self._collecting = case.output = case.output or Excerpt()

    def text(self, text: str) -> None:
        if self._collecting:
            self._collecting.write(text.encode())

    def end(self, tag: str) -> None:
        self.depth -= 1
        self._collecting = None
        if tag == "testsuite":
            self._suites.pop()
        elif tag == "testcase":
            self.results.append(self._result(self._cases.pop()))

    def _result(self, case: _OpenCase) -> Result:
        get = case.attributes.get
        around = self._suites[-1]
        named = Case(around.suite, get("classname", ""), get("name", ""), get("file"), around.suites, around.host)
        test, file = self._namer(named)
        if file and named.file and file != named.file:
            named = named._replace(file=file)
        seconds = seconds_in(get("time", "0"))
        if case.status is not Status.FAILED:
            return Result(test, case.status, seconds, case.message, file=file, case=named)
        named = named._replace(is_final="failure" in case.attributes)  # only Node writes that attribute
        trace, output = (excerpt.text() if excerpt else "" for excerpt in (case.trace, case.output))
        detail = "\n".join(filter(None, ["" if case.message in trace else case.message, trace, output]))
        message = "" if trace.strip() and _only_names(case.message, named.name) else case.message
        if whole := _NODES_MESSAGE.match(trace):  # Node 20 drops the line breaks from the attribute
            message = whole[1]
        return Result(test, case.status, seconds, reason_of(message, trace, output), detail, file, case=named)


def _only_names(message: str, name: str) -> bool:
    """Playwright's message is the test's place and title."""
    place, _, title = message.partition(" ")
    return message == name or (bool(title) and name.endswith(title) and place.rpartition(":")[2].isdigit())


def reason_of(message: str, trace: str, output: str) -> str:
    """The line that says why a test failed, from what a runner reports of it."""
    first, *rest = message.strip().split("\n")
    is_empty = first.lower().rstrip(":.") in _EMPTY_MESSAGES
    if is_empty or is_heading(first):
        found = (find(text) for find in (error_line, telling_line) for text in (trace, output))
        below = telling_line("\n".join(rest) if is_empty else message) if rest else None
        return below or next(filter(None, found), "" if is_empty else tidy(first))
    if is_trace(message):
        return error_line(message) or tidy(first)
    # pytest's first line is the whole point; other runners spread "expected" and "actual" over a few.
    return tidy(" ".join([first, *rest]) if len(rest) < 3 and "assert" not in first.lower() else first)


def seconds_in(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        return 0.0
    return seconds if 0 <= seconds < 1e7 else 0.0
