"""Runs `node --test`. The hooks go in through the environment, since options cannot follow a command's paths."""

import json
from collections.abc import Iterator
from pathlib import Path

from test_harness.job import Job
from test_harness.presets.hooked import hook, run_hooked
from test_harness.results import Result
from test_harness.suites.groups import inherited, with_packages


def run(job: Job) -> Iterator[Result]:
    command, own = job.suite.run or "node --test", inherited(job, "NODE_OPTIONS")
    options = [own, f"--require={json.dumps(hook('node_preload.cjs'), ensure_ascii=False)}"]
    options += [f"--test-reporter={Path(hook('node_reporter.cjs')).as_uri()}", "--test-reporter-destination=stdout"]
    if "--test-reporter" in command + own and "--test-reporter-destination" not in command + own:
        options.append("--test-reporter-destination=stdout")  # two reporters need one each
    env = {"NODE_OPTIONS": " ".join(options), "HARNESS_NODE_OPTIONS": own, "HARNESS_TEST_FILE": ""}
    return run_hooked(job, command, [], with_packages(job) | env)
