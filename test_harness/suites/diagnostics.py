"""Runs a checker once. Each file is a test, which passes if the checker got to its end and said nothing of it."""

import os
import re
from collections.abc import Iterator

from test_harness.diagnostics.by_file import Said, by_path, failures
from test_harness.diagnostics.reading import Reading
from test_harness.diagnostics.reports import read_output
from test_harness.files import read_regular, versions
from test_harness.job import Finished, Job
from test_harness.results import FileCheck, Result, Status, SuiteFailure
from test_harness.selection import Patterns

#: Most checkers exit with 1 when they find something, and with more when they fail. These report with other statuses.
_REPORTING = {r"\b(tsc|g?make|go vet)\b": (2,), r"\bpylint\b": range(2, 32, 2), r"\bxargs\b": (123,)}
#: Compilers that skip whatever depends on a part with errors, and do not say so.
_STOP_SILENTLY = re.compile(r"\b(go build|javac|rustc)\b")


def run(job: Job, paths: dict[str, str]) -> Iterator[Result]:
    if not paths:
        return
    job.build()
    suite, report = job.suite, str(job.scratch / "report.sarif")
    stale = versions(suite.report) if suite.report else set()
    values = {"report": report, "tmp": str(job.scratch)}
    # A compiler says nothing of a file that `make` skips, as up to date or after an error.
    finished = job.run(suite.run, values=values, env=job.make_flags("Bk"), keeps_all=True)
    if finished.exit.timed_out or finished.exit.signal:
        raise finished.failure("the checker did not finish")
    if suite.report:
        reading = _read(finished, sorted(path for path, _ in versions(suite.report) - stale))
    else:
        reading = _read(finished, [report] * os.path.exists(report) if "{report}" in suite.run else None)

    said, excluded = by_path(reading.messages, paths.values()), Patterns(suite.exclude)
    own = {path: found for path, found in said.items() if not (os.path.isabs(path) or path in excluded)}
    failed = failures(suite, own, paths.values())
    if failure := _failure(job, finished, reading, said):
        failure.files = failed
        raise failure
    yield from failed
    yield from (Result(t, Status.PASSED, file=path, check=FileCheck()) for t, path in paths.items() if path not in own)


def _read(finished: Finished, reports: list[str] | None) -> Reading:
    assert finished.transcript
    printed = read_output(finished.transcript.text())
    if not finished.transcript.is_whole:
        printed.stop = "it printed more than harness reads"
    if reports is None:
        return printed
    if not reports:
        raise finished.failure("the checker wrote no report")
    written = read_output("\n".join(read_regular(path).decode("utf-8-sig", errors="replace") for path in reports))
    return Reading(written.messages, written.stop or printed.stop)


def _failure(job: Job, finished: Finished, reading: Reading, said: Said) -> SuiteFailure | None:
    """Why a file of which nothing was said cannot be taken for clean."""
    command, status = job.suite.run, finished.exit.status
    if reading.stop:
        return SuiteFailure(f"the checker stopped early: {reading.stop}", finished.output)
    if status and all(map(os.path.isabs, said)):
        return finished.failure("the checker failed, and named no file of the project")
    for path in filter(os.path.isabs, said):  # it may have been reading that for any file
        if error := next((found for found in said[path] if "error" in found.message[:12]), None):
            return SuiteFailure(f"the checker stopped early: {path}:{error.line}: {error.message}", finished.output)
    is_usual = status == 1 or any(status in usual and re.search(tool, command) for tool, usual in _REPORTING.items())
    if status and (not is_usual or _STOP_SILENTLY.search(command)):
        return SuiteFailure(f"the checker stopped early: {finished.exit}", finished.output)
    return None
