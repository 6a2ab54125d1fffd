"""Runs `bun test`. Its JUnit report has the results, and only its console has the errors."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial

from test_harness.job import Finished, Job
from test_harness.output import Excerpt, plain
from test_harness.reasons import telling_line, tidy
from test_harness.results import Case, Result, Status
from test_harness.suites.command import checked, report_results
from test_harness.suites.groups import batches, broken, folder_of, run_groups, run_in_folder, with_packages

#: In CI, `.only` is an error. The others would make the console say less, or say it otherwise.
_ENV = {"CI": "true", "GITHUB_ACTIONS": "false", "AGENT": "0", "CLAUDECODE": "0", "NO_COLOR": "1", "FORCE_COLOR": "0"}
_VERDICT = re.compile(r"\((pass|fail|skip|todo)\) ")
_ERROR = re.compile(r"(?m)^(?:error|\w*Error): (.*)(?:\n\n(Expected.*)\n(Received.*))?")
_HOOK = "(unnamed)"
_DETAIL_BYTES = 4096


def run(job: Job) -> Iterator[Result]:
    return run_groups(job, partial(_list, job), partial(_run, job))


def _bun(job: Job, arguments: Sequence[str]) -> tuple["_Console", Finished]:
    console = _Console(folder_of(job))
    return console, run_in_folder(job, job.suite.run or "bun test", arguments, with_packages(job) | _ENV, console.read)


def _list(job: Job) -> list[str] | None:
    """It names each file as it loads it, though no test matches."""
    console, _ = _bun(job, ["--test-name-pattern=^(?!)"])
    return console.files if console.has_ended else None


def _run(job: Job, chosen: list[str] | None) -> Iterator[Result]:
    report = job.scratch / "report.xml"
    for paths in batches([f"./{os.path.relpath(file, folder_of(job))}" for file in chosen or ()]):
        report.unlink(missing_ok=True)
        console, finished = _bun(job, ["--reporter=junit", f"--reporter-outfile={report}", *paths])
        yield from checked(finished, _results(job, console, str(report)))


def _results(job: Job, console: "_Console", report: str) -> Iterator[Result]:
    def namer(case: Case) -> tuple[str, str | None]:
        file = os.path.relpath(os.path.join(folder_of(job), case.suites[0] if case.suites else ""))
        return job.qualified("::".join([file, *case.suites[1:], *([] if case.name == _HOOK else [case.name])])), file

    for file, excerpt in console.errors.items():
        yield broken(job, file, _reason(excerpt.text()), excerpt.text(), file)
    if console.has_ended and not os.path.exists(report) and not console.has_verdicts:
        return
    for result in report_results(job, [report], namer):
        if result.status is Status.FAILED:
            details = console.failures[result.file or ""]
            detail = details.popleft() if details else result.detail
            is_hook = result.case is not None and result.case.name == _HOOK
            yield result._replace(reason=result.reason or _reason(detail), detail=detail, blocking=is_hook)
        else:
            yield result


def _reason(detail: str) -> str:
    found = _ERROR.search(detail)
    return tidy(" ".join(filter(None, found.groups()))) if found else telling_line(detail) or ""


class _Console:
    def __init__(self, folder: str) -> None:
        self.files: list[str] = []
        #: For each file, what was printed before each failure, and of errors outside its tests.
        self.failures: defaultdict[str, deque[str]] = defaultdict(deque)
        self.errors: dict[str, Excerpt] = {}
        self.has_ended = self.has_verdicts = False
        self._folder = folder
        self._text = Excerpt(_DETAIL_BYTES, _DETAIL_BYTES)
        self._rules_left = 0

    def read(self, line: str) -> None:
        line = plain(line)
        if line.endswith(":") and os.path.isfile(path := os.path.join(self._folder, line[:-1])):
            self.files.append(os.path.relpath(path))
        elif re.match(r"Ran \d+ tests? across|error: regex .* matched 0 tests", line):
            self.has_ended = True
        elif self.files and (verdict := _VERDICT.match(line)):
            self.has_verdicts = True
            if verdict[1] == "fail":
                self.failures[self.files[-1]].append(self._text.text())
        elif self.files and line == "# Unhandled error between tests":
            self._text, self._rules_left = self.errors.setdefault(self.files[-1], Excerpt()), 2
            return
        elif self._rules_left and re.fullmatch(r"-{20,}", line):
            self._rules_left -= 1
            if self._rules_left:
                return
        else:
            self._text.write_line(line)
            return
        self._text = Excerpt(_DETAIL_BYTES, _DETAIL_BYTES)
