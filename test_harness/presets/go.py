"""Runs `go test`, reading its JSON events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from glob import escape
from typing import Any

from test_harness.files import find_files, read_regular
from test_harness.job import Finished, Job, fit_command_line
from test_harness.output import Excerpt
from test_harness.reasons import error_line, telling_line
from test_harness.results import Result, Status

_STATUSES = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_DETAIL_BYTES = 4096
_FIELDS: dict[str, Any] = {"Action": str, "Package": str, "Test": str, "Output": str, "Elapsed": int | float}


def run(job: Job) -> Iterator[Result]:
    job.build()
    command = job.suite.run or "go test ./..."
    arguments = ["-count=1"]
    if not job.is_whole:
        listing, finished = _go(job, command, ["-list=."])
        if finished.exit.ok:
            tests = listing.listed
            names = "|".join(
                sorted({tests[test] for test in job.choose(tests, have_subtests=True, key=tests.__getitem__)})
            )
            if not names:
                return
            arguments += [f"-run=^({names})$"] if fit_command_line([names]) else []
    events, finished = _go(job, command, arguments)
    results = list(events.results())
    yield from results
    finished.check(any_failed=any(result.status is Status.FAILED for result in results))


def _go(job: Job, command: str, arguments: list[str]) -> tuple["_Events", Finished]:
    events = _Events(job)
    finished = job.run(command, ["-json", *arguments], read=events.read, read_stderr=True)
    return events, finished._replace(output=events.loose.text())


def _event_in(line: str) -> dict[str, Any] | None:
    """None for any other line, such as the JSON that a wrapper around `go test` logs."""
    try:
        event: dict[str, Any] = json.loads(line) if line.startswith("{") else {}
    except (ValueError, RecursionError):
        return None
    is_sound = all(isinstance(event[key], kind) for key, kind in _FIELDS.items() if key in event)
    return event if is_sound and "Action" in event else None


class _Test:
    """A test, or under the empty name a package."""

    def __init__(self) -> None:
        self.status: Status | None = None
        self.seconds = 0.0
        self.output = Excerpt(_DETAIL_BYTES, _DETAIL_BYTES)


class _Events:
    def __init__(self, job: Job) -> None:
        self.loose = Excerpt()
        self._job = job
        self._packages: defaultdict[str, defaultdict[str, _Test]] = defaultdict(lambda: defaultdict(_Test))
        #: The ids and names that `-list` printed.
        self.listed: dict[str, str] = {}
        self._build_output: defaultdict[str, Excerpt] = defaultdict(Excerpt)
        self._building = ""
        self._unbuilt: set[str] = set()

    def read(self, line: str) -> None:
        if (event := _event_in(line)) is None:
            self._read_text(line)
        elif event.get("Action") == "build-output":
            self._read_text(event.get("Output", "").rstrip("\n"))
        elif "Package" in event:
            self._read_event(event)

    def _read_text(self, line: str) -> None:
        """The compiler's messages, and before Go 1.24 the news that a package did not build."""
        self.loose.write_line(line)
        if heading := re.match(r"# +(\S+)", line):
            self._building = heading[1].removesuffix("_test")
        elif broken := re.match(r"FAIL\t(\S+) \[\w+ failed\]", line):
            self._packages[broken[1]][""].status = Status.FAILED
            self._unbuilt.add(broken[1])
        else:
            self._build_output[self._building].write_line(line)

    def _read_event(self, event: dict[str, Any]) -> None:
        package, name, output = event["Package"], event.get("Test", ""), event.get("Output", "")
        test = self._packages[package][name]
        test.output.write(output.encode(errors="replace"))
        if not name and output.endswith(" [build failed]\n"):
            self._unbuilt.add(package)
        if not name and re.fullmatch(r"(?:Test|Example|Fuzz)\w*\n", output):
            self.listed[self._job.qualified(f"{package}::{output.strip()}")] = output.strip()
        if event["Action"] in _STATUSES and test.status is not Status.FAILED:
            test.status, test.seconds = _STATUSES[event["Action"]], event.get("Elapsed", 0.0)

    def results(self) -> Iterator[Result]:
        yield from (files := self._build_errors())
        for package, tests in self._packages.items():
            whole = tests.pop("", _Test())
            results = list(self._test_results(package, tests, whole.output.text()))
            yield from results
            if whole.status is Status.FAILED and all(result.status is not Status.FAILED for result in results):
                # With no messages of its own, a package that did not build has a broken dependency.
                built = self._build_output.get(package, None if tests else self.loose)
                detail = (built.text() if built else "") + whole.output.text()
                reason = telling_line(detail) or ""
                failure = Result(self._job.qualified(package), Status.FAILED, 0.0, reason, detail, blocking=True)
                is_explained = bool(files) and package in self._unbuilt
                yield failure._replace(is_explained=True, cause=files[0].cause) if is_explained else failure

    def _build_errors(self) -> list[Result]:
        if not self._unbuilt:
            return []
        from test_harness.diagnostics.by_file import build_errors

        return build_errors(self._job.suite, "".join(output.text() for output in self._build_output.values()))

    def _test_results(self, package: str, tests: dict[str, _Test], package_output: str) -> Iterator[Result]:
        reasons: dict[str, str] = {}
        # Subtests go first, so that a parent which failed through one can share its cause.
        for name, test in sorted(tests.items(), key=lambda entry: -entry[0].count("/")):
            test_id = self._job.qualified(f"{package}::{name}")
            file = _files_of_tests(package).get(name.partition("/")[0])
            seconds = 0.0 if "/" in name else test.seconds
            if test.status in (Status.PASSED, Status.SKIPPED):
                yield Result(test_id, test.status, seconds, file=file)
                continue
            detail = test.output.text() + ("" if test.status else package_output)
            fallback = telling_line(detail) if test.status else "its package ended during this test"
            reason = error_line(detail) or reasons.get(name) or fallback or ""
            parts = name.split("/")
            for depth in range(1, len(parts)):
                reasons.setdefault("/".join(parts[:depth]), reason)
            yield Result(test_id, Status.FAILED, seconds, reason, detail, file)


@cache
def _files_of_tests(package: str) -> dict[str, str]:
    """Where each test function of a package in the root module is written."""
    declared = [re.search(rb'(?m)^module\s+"?([^\s"]+)', read_regular(path)) for path in find_files(["go.mod"])]
    module = declared[0][1].decode(errors="replace") if declared and declared[0] else None
    if module is None or not f"{package}/".startswith(f"{module}/"):
        return {}
    paths = find_files([f".{escape(package.removeprefix(module))}/*_test.go"])
    functions = re.compile(r"(?m)^func (\w+)\(")
    return {name: path for path in paths for name in functions.findall(read_regular(path).decode(errors="replace"))}
