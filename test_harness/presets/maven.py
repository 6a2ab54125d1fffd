"""Runs Maven, and reads the reports of Surefire and Failsafe."""

import os
import re
import shutil
from collections.abc import Iterator
from functools import partial

from test_harness.files import read_regular
from test_harness.job import Finished, Job
from test_harness.presets.jvm import project_files, run_classes
from test_harness.results import Result
from test_harness.suites.groups import folder_of, inherited, run_in_folder

_REPORT = re.compile(r"-reports/(?!junitreports/)(?:.*/)?TEST-[^/]*\.xml$")


def run(job: Job) -> Iterator[Result]:
    return run_classes(job, partial(_build, job))


def _build(job: Job, excluded: list[str]) -> tuple[Finished, dict[str, str]]:
    # A failed test must not keep later modules from running.
    arguments = ["--batch-mode", "-Dmaven.test.failure.ignore=true"]
    if excluded:
        # Any exclusion replaces Surefire's default one, of nested classes.
        poms = (path for path in project_files(job) if os.path.basename(path) == "pom.xml")
        default = [] if any(map(_has_exclusions, poms)) else ["**/*$*"]
        (job.scratch / "excluded").write_text("\n".join([*excluded, *default]), "utf-8")
        arguments += [f"-D{plugin}.excludesFile={job.scratch / 'excluded'}" for plugin in ("surefire", "failsafe")]
        arguments.append("-DfailIfNoTests=false")
    needs_wrapper = os.path.isfile(f"{folder_of(job)}/mvnw") and not shutil.which("mvn", path=inherited(job, "PATH"))
    stale = _reports(job)
    command = job.suite.run or ("sh mvnw test" if needs_wrapper else "mvn test")
    finished = run_in_folder(job, command, arguments, {}, keeps_all=True)
    return finished, {path: path for path, _ in _reports(job) - stale}


def _has_exclusions(pom: str) -> bool:
    plugins = re.findall(rb"(?s)>maven-surefire-plugin<.*?</plugin>", read_regular(pom))
    return any(b"<exclude" in plugin and b"</excludes>" in plugin for plugin in plugins)


def _reports(job: Job) -> set[tuple[str, int]]:
    return {(path, os.lstat(path).st_ctime_ns) for path in filter(_REPORT.search, project_files(job))}
