"""Runs `cargo nextest`, listing through its JSON and reading its JUnit report."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from test_harness.job import Job, fit_command_line
from test_harness.results import Case, Result, Status
from test_harness.suites.command import checked, report_results

_BUILD_FAILED = 101


def run(job: Job) -> Iterator[Result]:
    job.build()
    command = job.suite.run or "cargo nextest run --workspace"
    listing = _list(job, command)
    names: list[str] = []
    if listing is not None:
        chosen = job.choose(listing, key=lambda test: listing[test].name)
        ignored = [test for test in chosen if listing[test].ignored]
        yield from (Result(test, Status.SKIPPED, file=listing[test].file) for test in ignored)
        if len(ignored) == len(chosen):
            return
        names = sorted({listing[test].name for test in chosen}) if len(chosen) < len(listing) else []

    report, settings = job.scratch / "report.xml", job.scratch / "nextest.toml"
    junit = f"junit.path = {json.dumps(str(report), ensure_ascii=False)}"
    # A profile of its own, because the project's settings for the default one would win over these.
    settings.write_text(f"[profile.default]\n{junit}\n[profile.harness]\n{junit}\n")
    arguments = [f"--tool-config-file=harness:{settings}", "--no-fail-fast"]
    arguments += ["--", "--exact", *names] if names and fit_command_line(names) else []
    finished = job.run(command, arguments, env={"NEXTEST_PROFILE": "harness"}, keeps_all=True)
    if finished.exit.status == _BUILD_FAILED:
        raise job.build_failure(finished)

    def namer(case: Case) -> tuple[str, str | None]:
        test = job.qualified(f"{case.classname}::{case.name}")
        return test, listing[test].file if listing and test in listing else None

    results = checked(finished, report_results(job, [str(report)], namer))
    yield from (result for result in results if result.status is not Status.SKIPPED)


class _Listed(NamedTuple):
    name: str
    ignored: bool
    file: str | None


def _list(job: Job, command: str) -> dict[str, _Listed] | None:
    """None when the command cannot be made to list, and so has to run everything."""
    if "nextest run" not in command:
        return None
    listing = job.read_json(command.replace("nextest run", "nextest list", 1), ["--message-format=json"])
    with suppress(LookupError, TypeError):
        return {
            job.qualified(f"{binary}::{name}"): _Listed(name, case["ignored"], _source(suite))
            for binary, suite in listing["rust-suites"].items()
            for name, case in suite["testcases"].items()
            if case["filter-match"].get("reason") in (None, "ignored")
        }
    return None


def _source(suite: dict[str, Any]) -> str | None:
    """An integration test's file, when it lies where Cargo looks by default."""
    path = os.path.relpath(f"{suite['cwd']}/tests/{suite['binary-name']}.rs")
    return path if suite["kind"] == "test" and os.path.isfile(path) else None
