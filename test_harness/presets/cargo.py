"""Runs `cargo test`, whose stable libtest has no report, by reading what it prints.

Tests are named as nextest names them, so a project can change runner and keep its ids.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from test_harness.files import READ_LIMIT
from test_harness.job import Finished, Job, fit_command_line
from test_harness.output import Excerpt, plain
from test_harness.reasons import error_line, telling_line
from test_harness.results import Result, Status

_OPTIONS = ["--no-fail-fast", "--color=never", "--message-format=json-render-diagnostics"]
_STATUSES = {"ok": Status.PASSED, "FAILED": Status.FAILED, "ignored": Status.SKIPPED}
_HEADER = re.compile(r" +(?:Running (?:unittests )?.* \((.+)\)|Doc-tests (\S+))$")
_TEST = re.compile(r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (.*)")
_VERDICT = re.compile(r"(ok|FAILED)$|^(ignored)\b")
_DOC_LINE = re.compile(r" ?(?:- )?\(line (\d+)\)$")
_NAMED_KINDS = ("bin", "example", "bench")
_DETAIL_BYTES = 4096


def run(job: Job) -> Iterator[Result]:
    job.build()
    for arguments in _invocations(job):
        transcript, finished = _cargo(job, arguments)
        results = transcript.results()
        yield from results
        if not transcript.built and not finished.exit.ok:
            raise job.build_failure(finished._replace(transcript=transcript.building))
        finished.check(any_failed=any(result.status is Status.FAILED for result in results))


def _invocations(job: Job) -> list[list[str]]:
    """The arguments of each `cargo test` that the selection needs."""
    if job.is_whole:
        return [[]]
    transcript, finished = _cargo(job, ["--", "--list"])
    # A target with a harness of its own cannot list its tests, and would not understand being given names.
    if not finished.exit.ok or not all(binary.is_libtest for binary in transcript.binaries):
        return [[]]
    tests = {test: (binary, name) for binary in transcript.binaries for name, test in binary.ids().items()}
    # A name selects its test in every binary, and the doctests run together.
    keys = {test: "doctests" if binary.is_doc else name for test, (binary, name) in tests.items()}
    chosen = [tests[test] for test in job.choose(tests, key=keys.__getitem__)]
    names = sorted({name for binary, name in chosen if not binary.is_doc})
    if len(chosen) == len(tests) or not fit_command_line(names):
        return [[]]
    # rustdoc splits its arguments at spaces, which every doctest's name has.
    doctests = [["--doc"]] if any(binary.is_doc for binary, _ in chosen) else []
    return ([["--", "--exact", *names]] if names else []) + doctests


def _cargo(job: Job, arguments: list[str]) -> tuple["_Transcript", Finished]:
    command, *for_libtest = re.split(r" -- ", job.suite.run or "cargo test --workspace", maxsplit=1)
    for_cargo, ours = (arguments, []) if arguments[:1] != ["--"] else ([], arguments[1:])
    line = " ".join([command, *_OPTIONS, *for_cargo, "--", *for_libtest])
    transcript = _Transcript(job)
    finished = job.run(line, ours, read=transcript.read, read_stderr=True, env={"CARGO_TERM_QUIET": "false"})
    return transcript, finished._replace(output=transcript.prose.text())


class _Binary:
    """What one test executable, or one crate's doctests, printed."""

    def __init__(self, prefix: str, file: str | None = None, *, is_doc: bool = False) -> None:
        self.prefix = prefix
        self.file = file
        self.is_doc = is_doc
        self.is_libtest = False
        self._statuses: dict[str, Status | None] = {}
        self._details: dict[str, Excerpt] = {}
        self._loose = Excerpt()
        self._section: Excerpt | None = None
        self._pending: str | None = None
        self._planned = 0
        self._seconds: float | None = None
        self._crash: str | None = None

    def read(self, line: str) -> None:
        if crash := re.match(r"  process didn't exit successfully: .* \((signal: .*|exit status: .*)\)$", line):
            self._crash = crash[1]
        elif summary := re.match(r"test result: .* finished in (\d+(?:\.\d+)?)s$", line):
            self._seconds, self._section = float(summary[1]), None
        elif section := re.match(r"---- (.+) stdout ----$", line):
            self._section = self._details[section[1]] = Excerpt(_DETAIL_BYTES, _DETAIL_BYTES)
        elif self._section and line == "failures:":
            self._section = Excerpt(0, 1)  # the list of names that closes the details
        elif self._section:
            self._section.write_line(line)
        else:
            self._read_progress(line)

    def _read_progress(self, line: str) -> None:
        if test := _TEST.search(line):
            self._pending, line = test[1], test[2]
            self._statuses[test[1]] = None
        if self._pending and (verdict := _VERDICT.search(line)):
            self._statuses[self._pending], self._pending = _STATUSES[verdict[1] or verdict[2]], None
        elif plan := re.match(r"running (\d+) tests?$", line):
            self.is_libtest, self._seconds = True, None
            self._planned += int(plan[1])
        elif line.endswith(": test") and not self._planned:
            self._statuses[line.removesuffix(": test")] = None
        elif re.match(r"\d+ tests?, \d+ benchmarks?$", line):
            self.is_libtest = True
        else:
            self._loose.write_line(line)

    def ids(self) -> dict[str, str]:
        """Each test's id. Doctests go by their order within an item, since line numbers change with every edit."""
        if not self.is_doc:
            return {name: f"{self.prefix}::{name}" for name in self._statuses}
        seen: Counter[str] = Counter()
        ids = {}
        for name in sorted(self._statuses, key=lambda name: [int(line) for line in _DOC_LINE.findall(name)]):
            item = _DOC_LINE.sub("", name).strip()
            seen[item] += 1
            ids[name] = f"{self.prefix}::{item}" + (f" #{seen[item]}" if seen[item] > 1 else "")
        return ids

    def results(self) -> Iterator[Result]:
        loose = self._loose.text()
        seconds = (self._seconds or 0) / max(1, len(self._statuses))
        ended = {name: status for name, status in self._statuses.items() if status}
        for name, test in self.ids().items():
            if ended.get(name) is Status.FAILED:
                detail = self._details[name].text() if name in self._details else ""
                yield Result(test, Status.FAILED, seconds, telling_line(detail) or "", detail, self.file)
            elif name in ended:
                yield Result(test, ended[name], seconds, file=self.file)
        if self.is_libtest and (self._seconds is None or len(ended) < self._planned):
            why = error_line(loose) or self._crash or "no reason given"
            reason = f"stopped after {len(ended)} of {self._planned} tests: {why}"
            yield Result(self.prefix, Status.FAILED, 0.0, reason, loose, self.file, blocking=True)
        elif not self.is_libtest and self._crash:
            yield Result(self.prefix, Status.FAILED, 0.0, error_line(loose) or self._crash, loose, self.file, True)
        elif not self.is_libtest and not self.is_doc:
            yield Result(self.prefix, Status.PASSED, file=self.file)


class _Transcript:
    """Cargo's own messages, and which executable each later line belongs to."""

    def __init__(self, job: Job) -> None:
        self.binaries: list[_Binary] = []
        self.built = False
        #: The output without its JSON.
        self.prose = Excerpt()
        #: All that came before the first test.
        self.building = Excerpt(head=READ_LIMIT)
        self._job = job
        self._compiled: dict[str, _Binary] = {}

    def read(self, line: str) -> None:
        if not self.binaries and line.startswith('{"reason":'):
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                self._read_message(line)
            return
        self.prose.write_line(line)
        if not self.built:
            self.building.write_line(line)
        line = plain(line)
        if (header := _HEADER.match(line)) and header[2]:
            self.binaries.append(_Binary(self._job.qualified(f"{header[2]}::doc"), is_doc=True))
        elif header and (binary := self._compiled.pop(os.path.basename(header[1]), None)):
            self.binaries.append(binary)
        elif self.binaries:
            self.binaries[-1].read(line)

    def _read_message(self, line: str) -> None:
        message = json.loads(line)
        if message["reason"] == "build-finished":
            self.built = message["success"]
        elif message["reason"] == "compiler-artifact" and message["executable"]:
            target = message["target"]
            kind, package = target["kind"][0], _package_name(message["package_id"])
            if kind == "test":
                name, file = f"{package}::{target['name']}", os.path.relpath(target["src_path"])
            else:
                name, file = f"{package}::{kind}/{target['name']}" if kind in _NAMED_KINDS else package, None
            self._compiled[os.path.basename(message["executable"])] = _Binary(self._job.qualified(name), file)

    def results(self) -> list[Result]:
        return [result for binary in self.binaries for result in binary.results()]


def _package_name(package_id: str) -> str:
    """From `path+file:///dir#name@1.0`, `path+file:///name#1.0` or, before Rust 1.77, `name 1.0 (source)`."""
    source, _, fragment = package_id.partition("#")
    if " " in source:
        return source.partition(" ")[0]
    return fragment.partition("@")[0] if "@" in fragment else source.rpartition("/")[2]
