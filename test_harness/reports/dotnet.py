"""Reads the XML of .NET's runners: TRX, NUnit 2 and 3, and xUnit.net."""

import re
from collections import defaultdict

from test_harness.output import Excerpt
from test_harness.reasons import tidy
from test_harness.reports.junit import Namer, reason_of, seconds_in
from test_harness.reports.xml_stream import XmlReader
from test_harness.results import Case, Result, Status

#: Every format's words for an outcome. Any other is a failure.
_STATUSES = {
    **dict.fromkeys(("pass", "passed", "success", "warning", "completed", "passedbutrunaborted"), Status.PASSED),
    **dict.fromkeys(("skip", "skipped", "ignored", "inconclusive", "notexecuted", "notrun", "pending"), Status.SKIPPED),
}
#: The elements whose text is kept, and what it is to the test around them.
_TEXTS = {
    **dict.fromkeys(("Message", "message", "Text"), "message"),
    **dict.fromkeys(("StackTrace", "stack-trace"), "trace"),
    **dict.fromkeys(("StdOut", "StdErr", "output"), "output"),
}


class _Element:
    """A test or a group of them."""

    def __init__(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag
        self.attributes = attributes
        self.texts: defaultdict[str, Excerpt] = defaultdict(Excerpt)
        self.holds_tests = self.holds_failure = False

    def __getitem__(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def text(self, kind: str) -> str:
        return self.texts[kind].text().strip() if kind in self.texts else ""


class _Reader(XmlReader):
    #: The elements that `close` hears of.
    tags: tuple[str, ...] = ()

    def __init__(self, namer: Namer) -> None:
        super().__init__()
        self.open: list[_Element] = []
        self._namer = namer
        self._collecting: Excerpt | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.descend()
        if tag in self.tags:
            self.open.append(_Element(tag, attributes))
        elif tag in _TEXTS and self.open:
            texts = self.open[-1].texts
            # NUnit 3 repeats the failure under each of its assertions.
            self._collecting = None if _TEXTS[tag] in texts and _TEXTS[tag] != "output" else texts[_TEXTS[tag]]

    def text(self, text: str) -> None:
        if self._collecting:
            self._collecting.write(text.encode())

    def end(self, tag: str) -> None:
        self.depth -= 1
        self._collecting = None
        if tag in self.tags:
            self.close(self.open.pop())

    def close(self, element: _Element) -> None:
        raise NotImplementedError

    def outcome(self, element: _Element, word: str, seconds: float) -> Result:
        """A result that has yet to be named."""
        self.count_test()
        status = _STATUSES.get(word.strip().lower(), Status.FAILED)
        for around in self.open:
            around.holds_tests = True
            around.holds_failure |= status is Status.FAILED
        if status is not Status.FAILED:
            return Result("", status, seconds)
        message, trace, output = map(element.text, ("message", "trace", "output"))
        reason = reason_of(message, trace, output) or f"its outcome is {word or 'missing'}"
        return Result("", status, seconds, reason, "\n".join(filter(None, (message, trace, output))))

    def add(self, result: Result, classname: str, name: str, file: str = "") -> None:
        case = Case("", classname, name.removeprefix(f"{classname}."), file or None, is_final=True)
        test, source = self._namer(case)
        self.results.append(result._replace(id=test, file=source, case=case._replace(file=source)))


class _Trx(_Reader):
    tags = ("TestRun", "UnitTestResult", "TestResult", "UnitTest", "TestMethod", "ResultSummary", "RunInfo")

    def __init__(self, namer: Namer) -> None:
        super().__init__(namer)
        #: A test's class is given apart from its result, and often after it.
        self._waiting: list[tuple[str, str, Result]] = []
        self._classes: dict[str, str] = {}
        self._complaint = self._summary = ""

    def close(self, element: _Element) -> None:
        if element.tag.endswith("TestResult"):
            self._close_result(element)
        elif element.tag == "TestMethod" and self.open:
            self._classes[self.open[-1]["id"]] = element["className"].partition(", ")[0]  # the assembly may follow
        elif element.tag == "RunInfo" and element["outcome"] == "Error":
            self._complaint = tidy(element.text("message"))
            if re.match(r"The active test run was aborted|Aborting test run", self._complaint, re.IGNORECASE):
                self.suite_error = self._complaint
        elif element.tag == "ResultSummary":
            self._summary = element["outcome"]
        elif element.tag == "TestRun":
            is_unexplained = self._summary in ("Failed", "Error") and not element.holds_failure
            if is_unexplained or self._summary in ("Aborted", "Timeout"):
                self.suite_error = self.suite_error or self._complaint or f"the run's outcome is {self._summary}"
            for test, name, result in self._waiting:
                self.add(result, self._classes.get(test, ""), name)

    def _close_result(self, element: _Element) -> None:
        parts = reversed(element["duration"].split(":")[-3:])
        seconds = sum(seconds_in(part) * 60**place for place, part in enumerate(parts))
        result = self.outcome(element, element["outcome"], seconds)
        # A data-driven test holds a result for each row.
        if not element.holds_tests or (result.status is Status.FAILED and not element.holds_failure):
            test = next((around["testId"] for around in self.open if around["testId"]), element["testId"])
            self._waiting.append((test, element["testName"], result))


class _NUnit(_Reader):
    tags = ("test-run", "test-suite", "test-case")

    def close(self, element: _Element) -> None:
        word, seconds = self._word(element), seconds_in(element["duration"] or element["time"])
        name = element["fullname"] or element["name"]
        if element.tag == "test-case":
            fixture = self.open[-1]["name"] if self.open else ""
            classname = name.removesuffix(f".{element['name']}") if element["fullname"] else name
            if classname == name:  # NUnit 2 gives only the dotted name
                classname = name.partition("(")[0].rpartition(".")[0] or fixture
            self.add(self.outcome(element, word, seconds), classname, name)
        elif word and word.lower() not in _STATUSES:
            if element.tag == "test-run" or element["type"] == "Assembly":  # whose name is a path on one machine
                if not element.holds_failure or word == "Cancelled":
                    self.suite_error = self.suite_error or tidy(element.text("message")) or f"its outcome is {word}"
            elif not element.holds_failure or element["site"] == "TearDown":
                self.add(self.outcome(element, word, 0.0)._replace(blocking=True), "", name)

    def _word(self, element: _Element) -> str:
        if element["label"] in ("Invalid", "Cancelled"):
            return element["label"]
        if element["result"]:
            return element["result"].partition(":")[0].partition("(")[0]  # Unity writes Failed(Child)
        if element["executed"].lower() == "false":
            return "Skipped"
        if element.tag == "test-case" and element["executed"] and not element["success"]:
            return "Failure" if element.texts else "Success"
        return {"true": "Success", "false": "Failure"}.get(element["success"].lower(), "")


class _XUnit(_Reader):
    tags = ("test", "error")

    def close(self, element: _Element) -> None:
        if element.tag == "error":
            self.suite_error = tidy(f"{element['type']} {element['name']}: {element.text('message')}")
        else:
            result = self.outcome(element, element["result"], seconds_in(element["time"]))
            self.add(result, element["type"], element["name"], element["source-file"])


#: By the root element.
READERS: dict[str, type[_Reader]] = {
    "TestRun": _Trx,
    **dict.fromkeys(("test-run", "test-results", "test-suite"), _NUnit),
    **dict.fromkeys(("assemblies", "assembly"), _XUnit),
}
