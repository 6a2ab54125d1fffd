"""Reads JUnit XML as a stream, counting test cases and believing no header."""

from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple
from xml.parsers import expat

from test_harness.output import EXCERPT_BYTES, Excerpt
from test_harness.reasons import error_line, telling_line, tidy
from test_harness.reports import MAX_DEPTH, MAX_TESTS
from test_harness.results import Result, Status, SuiteFailure

_CHUNK_BYTES = 1 << 18
_TAG_BYTES = 16 << 20
_BAD_CHARACTER = "; look there for a control code, a bare & or <, or text that is not in the declared encoding"
_EMPTY_MESSAGES = ("", "failed", "failure", "error", "test failure", "collection failure")


class Case(NamedTuple):
    """How a report identifies a test."""

    suite: str
    classname: str
    name: str
    file: str | None


#: Gives a case its id and its source file.
Namer = Callable[[Case], tuple[str, str | None]]


def read_junit(file: BinaryIO, namer: Namer) -> Iterator[Result]:
    """The results in a report. A skipped one carries its message as its reason."""
    reader = _Reader(namer)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse_entities
    fed = 0
    try:
        while chunk := file.read(_CHUNK_BYTES):
            parser.Parse(chunk)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > _TAG_BYTES:
                raise SuiteFailure(f"the report has a tag longer than {_TAG_BYTES >> 20} MB")
            yield from reader.take()
        parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        yield from reader.take()
        hint = _BAD_CHARACTER if expat.errors.XML_ERROR_INVALID_TOKEN in str(error) else ""
        raise SuiteFailure(f"the report is cut short or is not XML: {error}{hint}") from None
    yield from reader.take()
    if reader.suite_error is not None:
        raise SuiteFailure(f"the report has an error outside any test: {reader.suite_error}")


def _refuse_entities(*_: object) -> None:
    """Either can make a small file expand without end."""
    raise SuiteFailure("the report declares XML entities or attributes, which JUnit XML never does")


class _OpenCase:
    def __init__(self, attributes: dict[str, str]) -> None:
        self.attributes = attributes
        self.status = Status.SKIPPED if attributes.get("status") in ("notrun", "disabled") else Status.PASSED
        self.message = ""
        self.trace: Excerpt | None = None
        self.output: Excerpt | None = None


class _Reader:
    def __init__(self, namer: Namer) -> None:
        self.suite_error: str | None = None
        self._namer = namer
        self._suites = [""]
        self._cases: list[_OpenCase] = []
        self._collecting: Excerpt | None = None
        self._results: list[Result] = []
        self._depth = self._count = 0

    def take(self) -> list[Result]:
        results, self._results = self._results, []
        return results

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise SuiteFailure(f"the report nests elements more than {MAX_DEPTH} deep")
        if tag == "testcase":
            self._count += 1
            if self._count > MAX_TESTS:
                raise SuiteFailure(f"the report has more than {MAX_TESTS:,} tests; split the suite")
            self._cases.append(_OpenCase(attributes))
        elif tag == "testsuite":
            self._suites.append(attributes.get("name", ""))
        elif self._cases:
            self._start_within(self._cases[-1], tag, attributes)
        elif tag in ("failure", "error"):
            self.suite_error = attributes.get("message", tag)

    def _start_within(self, case: _OpenCase, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("failure", "error"):
            if case.status is not Status.FAILED:
                case.status, case.message = Status.FAILED, attributes.get("message", "")[:EXCERPT_BYTES]
            self._collecting = case.trace = case.trace or Excerpt()
        elif tag == "skipped" and case.status is not Status.FAILED:
            case.status, case.message = Status.SKIPPED, attributes.get("message", "")[:EXCERPT_BYTES]
        elif tag in ("system-out", "system-err"):
            self._collecting = case.output = case.output or Excerpt()

    def text(self, text: str) -> None:
        if self._collecting:
            self._collecting.write(text.encode())

    def end(self, tag: str) -> None:
        self._depth -= 1
        self._collecting = None
        if tag == "testsuite":
            self._suites.pop()
        elif tag == "testcase":
            self._results.append(self._result(self._cases.pop()))

    def _result(self, case: _OpenCase) -> Result:
        get = case.attributes.get
        test, file = self._namer(Case(self._suites[-1], get("classname", ""), get("name", ""), get("file")))
        seconds = _seconds(get("time", "0"))
        if case.status is not Status.FAILED:
            return Result(test, case.status, seconds, case.message, file=file)
        trace, output = (excerpt.text() if excerpt else "" for excerpt in (case.trace, case.output))
        detail = "\n".join(filter(None, ["" if case.message in trace else case.message, trace, output]))
        return Result(test, case.status, seconds, _reason(case.message, trace, output), detail, file)


def _reason(message: str, trace: str, output: str) -> str:
    if message.startswith("thread '"):
        message = ""  # nextest's message says where a panic was, and its trace says what
    if message.strip().lower() in _EMPTY_MESSAGES:
        return error_line(trace) or error_line(output) or telling_line(trace) or telling_line(output) or ""
    first, *rest = message.strip().split("\n")
    # pytest's first line is the whole point; other runners spread "expected" and "actual" over a few.
    return tidy(" ".join([first, *rest]) if len(rest) < 3 and "assert" not in first.lower() else first)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        return 0.0
    return seconds if 0 <= seconds < 1e7 else 0.0
