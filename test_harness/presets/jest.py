"""Runs jest with a filter that selects files and a reporter."""

from collections.abc import Iterator

from test_harness.job import Job
from test_harness.presets.hooked import hook, run_hooked
from test_harness.results import Result
from test_harness.suites.groups import with_packages


def run(job: Job) -> Iterator[Result]:
    arguments = [f"--filter={hook('jest_filter.cjs')}", "--passWithNoTests"]
    arguments += ["--reporters=default", f"--reporters={hook('jest_reporter.cjs')}"]
    if not job.is_whole:
        arguments.append("--coverageThreshold={}")  # a part of the suite cannot meet it
    return run_hooked(job, job.suite.run or "jest", arguments, with_packages(job))
