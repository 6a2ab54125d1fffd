"""Builds a CMake project and runs `ctest`, selecting by number and reading its JUnit report."""

import re
from collections.abc import Iterator
from contextlib import suppress

from test_harness.job import Job, fit_command_line
from test_harness.process import cpu_share
from test_harness.reasons import error_line
from test_harness.results import Result, Status
from test_harness.suites.command import checked, report_results

_BUILD = ".harness/cmake"
_VERDICT = re.compile(r" Test +#\d+: (.+?) \.*\s*\*\*\*(Timeout|Exception: \S.*?) +[\d.]+ sec$")


def run(job: Job) -> Iterator[Result]:
    jobs = cpu_share()
    job.build(None if job.suite.run else f"cmake -S . -B {_BUILD} && cmake --build {_BUILD} -j {jobs}")
    command = job.suite.run or f"ctest --test-dir {_BUILD} -j {jobs}"
    report = str(job.scratch / "report.xml")
    arguments = ["--output-junit", report]
    if not job.is_whole and (numbers := _list(job, command)):
        chosen = ",".join(str(numbers[test]) for test in job.choose(numbers))
        if not chosen:
            return
        arguments += ["-I", f"0,0,0,{chosen}"] if fit_command_line([chosen]) else []

    # Only the console tells a timeout or a signal from any other failure.
    verdicts: dict[str, str] = {}

    def read(line: str) -> None:
        if verdict := _VERDICT.search(line):
            verdicts[job.qualified(verdict[1])] = verdict[2]

    finished = job.run(command, arguments, read=read)
    results = report_results(job, [report], lambda case: (job.qualified(case.name), None))
    yield from checked(finished, (_corrected(result, verdicts.get(result.id)) for result in results))


def _list(job: Job, command: str) -> dict[str, int] | None:
    # A filter in the command would leave the list's order apart from the numbers that -I goes by.
    if re.search(r" (-[RELI]|-LE|--[\w-]*(regex|exclude|preset|from-file))\b", command):
        return None
    with suppress(LookupError, TypeError):
        tests = job.read_json(command, ["--show-only=json-v1"])["tests"]
        return {job.qualified(test["name"]): number for number, test in enumerate(tests, start=1)}
    return None


def _corrected(result: Result, verdict: str | None) -> Result:
    """ctest counts a test that it could not start as failed, yet reports it as skipped."""
    if result.status is Status.SKIPPED and result.reason and not result.reason.startswith(("SKIP_", "Disabled")):
        return result._replace(status=Status.FAILED)
    if verdict and result.status is Status.FAILED:
        return result._replace(reason=": ".join(filter(None, [verdict, error_line(result.detail)])))
    return result
