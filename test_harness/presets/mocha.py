"""Runs mocha with a hook that loads each file on its own."""

from collections.abc import Iterator

from test_harness.job import Job
from test_harness.presets.hooked import hook, run_hooked
from test_harness.results import Result
from test_harness.suites.groups import with_packages


def run(job: Job) -> Iterator[Result]:
    arguments = ["--require", hook("mocha.cjs"), "--forbid-only", "--no-bail", "--no-parallel"]
    return run_hooked(job, job.suite.run or "mocha", arguments, with_packages(job))
