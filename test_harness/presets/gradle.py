"""Runs Gradle with an init script that selects classes and gathers the reports."""

import os
import shutil
from collections.abc import Iterator
from functools import partial

from test_harness.job import Finished, Job
from test_harness.presets.hooked import hook
from test_harness.presets.jvm import run_classes
from test_harness.results import Result
from test_harness.suites.groups import folder_of, run_in_folder


def run(job: Job) -> Iterator[Result]:
    return run_classes(job, partial(_build, job))


def _build(job: Job, excluded: list[str]) -> tuple[Finished, dict[str, str]]:
    reports = job.scratch / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    (job.scratch / "excluded").write_text("\n".join(excluded), "utf-8")
    command = job.suite.run or ("bash gradlew test" if os.path.isfile(f"{folder_of(job)}/gradlew") else "gradle test")
    arguments = ["--init-script", hook("init.gradle"), "--continue", "--console=plain"]
    finished = run_in_folder(job, command, arguments, {"HARNESS_SCRATCH": str(job.scratch)}, keeps_all=True)
    # Below that folder, a report has the full path of its module.
    return finished, {
        str(path): os.path.relpath(f"/{path.relative_to(reports)}") for path in reports.rglob("TEST-*.xml")
    }
