"""Runs any command, and takes its results from the report it writes, the TAP it prints, or its exit status."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

from test_harness.files import open_regular, versions
from test_harness.job import Finished, Job
from test_harness.output import Lines
from test_harness.reports import FORMATS
from test_harness.reports.formats import first_character, read_any_json, read_any_xml
from test_harness.reports.junit import Namer
from test_harness.reports.junit import read_junit as read_junit
from test_harness.reports.tap import TapReader
from test_harness.results import Case, Result, Status, SuiteFailure

REPORT_BYTES = 4 << 30


def run(job: Job) -> Iterator[Result]:
    job.build()
    return results_of(job, job.suite.run)


def results_of(
    job: Job, command: str, arguments: Sequence[str] = (), values: Mapping[str, str] | None = None
) -> Iterator[Result]:
    """Of one run of the suite's command."""
    suite = job.suite
    report = job.scratch / "report.xml"
    report.unlink(missing_ok=True)
    start = partial(
        job.run, command, arguments, values={"report": str(report), "tmp": str(job.scratch), **(values or {})}
    )
    namer = partial(_node_id if suite.runs_pytest else _plain_id, job)
    if suite.report:
        stale = versions(suite.report)
        finished = start()
        fresh = sorted(path for path, _ in versions(suite.report) - stale)
        yield from checked(finished, report_results(job, fresh, namer))
    elif "{report}" in suite.run:
        yield from checked(start(), report_results(job, [str(report)], namer))
    else:
        tap = TapReader()
        finished = start(read=tap.read)
        if tap.is_tap:
            yield from checked(finished, _tap_results(job, tap))
        elif finished.exit.ok:
            yield Result(suite.name, Status.PASSED, finished.exit.seconds)
        else:
            yield Result(suite.name, Status.FAILED, finished.exit.seconds, finished.reason, finished.output, None, True)


def report_results(job: Job, paths: Iterable[str], namer: Namer) -> Iterator[Result]:
    """The results in the reports that a runner wrote, in any format."""
    written = [path for path in paths if os.path.lexists(path)]
    if not written:
        raise SuiteFailure("the runner wrote no report")
    for path in written:
        yield from _read_report(job, path, namer)


def checked(finished: Finished, results: Iterable[Result]) -> Iterator[Result]:
    """The results, followed by a `SuiteFailure` if they do not account for how their runner ended."""
    any_failed = False
    try:
        for result in results:
            any_failed |= result.status is Status.FAILED
            yield result
    except SuiteFailure as failure:
        finished.check(any_failed=any_failed, problem=failure.reason)
    finished.check(any_failed=any_failed)


def _read_report(job: Job, path: str, namer: Namer) -> Iterator[Result]:
    try:
        file = open_regular(path)
    except OSError as error:
        raise SuiteFailure(f"the report cannot be read: {error.strerror}") from None
    with file:
        if not (size := os.fstat(file.fileno()).st_size):
            raise SuiteFailure("the report is empty")
        if size > REPORT_BYTES:
            raise SuiteFailure(f"the report is larger than {REPORT_BYTES >> 30} GB")
        if (first := first_character(file)) == b"<":
            yield from read_any_xml(file, namer)
            return
        tap = TapReader()
        lines = Lines(tap.read)
        while chunk := file.read(1 << 16):
            lines.write(chunk)
        lines.close()
        if not tap.is_tap and first in (b"{", b"["):
            yield from read_any_json(file, namer)
            return
    if not tap.is_tap:
        raise SuiteFailure(f"the report is not {FORMATS}")
    yield from _tap_results(job, tap)


def _tap_results(job: Job, tap: TapReader) -> Iterator[Result]:
    results, problem = tap.finish()
    for result in results:
        yield Result(job.qualified(result.id), *result[1:])
    if problem:
        raise SuiteFailure(problem)
    if not results:  # 1..0 is how TAP skips everything
        yield Result(job.suite.name, Status.SKIPPED)


def _plain_id(job: Job, case: Case) -> tuple[str, str | None]:
    group = case.classname or case.suite
    name = f"{group}::{case.name}" if group and group != case.name else case.name
    return job.qualified(name), _in_repository(case.file) if case.file else None


def _node_id(job: Job, case: Case) -> tuple[str, str | None]:
    """pytest writes `tests/test_a.py::Class` as `tests.test_a.Class`. The files on disk tell where the path ends."""
    module = _module(case.classname or case.name)
    if module is None:
        return _plain_id(job, case)
    return "::".join([*module, case.name] if case.classname else module), module[0]


@cache
def _module(dotted: str) -> tuple[str, ...] | None:
    parts = dotted.split(".")
    for end in range(len(parts), 0, -1):
        if os.path.isfile(path := "/".join(parts[:end]) + ".py"):
            return (path, *parts[end:])
    return None


@cache
def _in_repository(path: str) -> str | None:
    relative = os.path.relpath(path.replace("\0", "") or ".")
    return relative if not relative.startswith("../") and os.path.isfile(relative) else None
