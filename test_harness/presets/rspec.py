"""Runs RSpec with a hook that loads each file on its own."""

import os
from collections.abc import Iterator

from test_harness.job import Job
from test_harness.presets.hooked import hook, run_hooked
from test_harness.results import Result
from test_harness.suites.groups import folder_of


def run(job: Job) -> Iterator[Result]:
    default = "bundle exec rspec" if os.path.isfile(f"{folder_of(job)}/Gemfile") else "rspec"
    return run_hooked(job, job.suite.run or default, ["--require", hook("rspec.rb"), "--no-fail-fast"], {})
