"""What Maven and Gradle share: tests are listed by class from their sources, and reported in JUnit XML.

A selection leaves classes out, and never names those to run. So the build's own filters still hold, and a class that
the listing missed runs too often, and not never.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from test_harness.files import open_regular
from test_harness.job import Finished, Job
from test_harness.output import Excerpt
from test_harness.results import Case, Result, Status, SuiteFailure
from test_harness.suites.command import report_results
from test_harness.suites.groups import choose

#: Runs the build without the class files that these patterns match. Returns its end, and the reports that it wrote,
#: each with a path in its module.
Build = Callable[[list[str]], tuple[Finished, dict[str, str]]]

_SOURCE = re.compile(r"(?:^|/)src/\w*[tT]est\w*/(?:java|kotlin|groovy|scala)/.*\.(?:java|kt|groovy|scala)$")
_PACKAGE = re.compile(r"(?m)^\ufeff?[ \t]*package\s+([\w.`]+)")
_COMPILER_FAILED = re.compile(r"COMPILATION ERROR|Compilation (?:failed|failure|error)")
_KOTLIN = re.compile(r"(?m)^(?:e:|\[ERROR\]) (?:file://)?(/.*?\.kts?):(?: \()?(\d+)(?::|, )(\d+)\)?:? ")
_CRASHED = re.compile(
    r"The forked VM terminated without properly saying goodbye|There was a timeout.* in the fork|A test ended its JVM"
)
_WHAT_FAILED = re.compile(
    r"(?<=\* What went wrong:\n)(?:.+\n){1,3}|(?<=\n\[ERROR\] )(?:Failed to execute goal|Plugin) .*"
)
#: What runners call the failure of a whole class.
_OF_THE_CLASS = ("", "initializationError", "executionError", "classMethod")


def run_classes(job: Job, build: Build) -> Iterator[Result]:
    job.build()
    sources = _sources(job)
    if job.is_whole or not sources:
        yield from _run(job, build, sources, [])
        return
    chosen, named = choose(job, list(sources)), job.selection.named
    # Some run has to meet the classes that are not listed.
    if not chosen and (job.schedule.shard.number > 1 or job.selection.sample is not None):
        return
    excluded = _patterns(sources.keys() - set(chosen), chosen)
    reported: set[str] = set()
    for result in _run(job, build, sources, excluded):
        reported.add(result.id.split("::")[1])
        yield result
    # A class may be run by another, as a suite's members are.
    asked = {test.split("::")[1] for test in named.ids if test.startswith(job.qualified(""))} if named else set()
    if excluded and asked.intersection(chosen) - reported:
        yield from (result for result in _run(job, build, sources, []) if result.id.split("::")[1] not in reported)


def project_files(job: Job) -> Iterator[str]:
    for folder, folders, names in os.walk(job.suite.dir or "."):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (os.path.relpath(os.path.join(folder, name)) for name in sorted(names))


def _sources(job: Job) -> dict[str, list[str]]:
    """Each class's files. Modules may share a name."""
    found = defaultdict(list)
    for path in filter(os.path.isfile, filter(_SOURCE.search, project_files(job))):
        with open_regular(path) as file:
            package = _PACKAGE.search(file.read(1 << 14).decode(errors="replace"))
        stem = os.path.splitext(os.path.basename(path))[0]
        found[f"{package[1].replace('`', '')}.{stem}" if package else stem].append(path)
    return dict(found)


def _patterns(unwanted: set[str], chosen: Sequence[str]) -> list[str]:
    """Maven matches a pattern at any depth, so `a.Test` cannot be left out while `b.a.Test` is wanted."""
    endings = {name.split(".", depth)[-1] for name in chosen for depth in range(name.count(".") + 1)}
    return [name.replace(".", "/") + end for name in sorted(unwanted - endings) for end in (".class", "$*.class")]


def _run(job: Job, build: Build, sources: dict[str, list[str]], excluded: list[str]) -> Iterator[Result]:
    finished, reports = build(excluded)
    for report, place in sorted(reports.items()):
        yield from _results(job, report, place, sources)
    output = finished.transcript.text() if finished.transcript else ""
    if not finished.exit.ok and _COMPILER_FAILED.search(output):
        transcript = Excerpt(head=2 * len(output))
        transcript.write_line(_KOTLIN.sub(r"\1:\2:\3: error: ", output))
        raise job.build_failure(finished._replace(transcript=transcript))
    # Told to go on after a test fails, either tool may also go on after a crash.
    why = _CRASHED.search(output) or (None if finished.exit.ok else _WHAT_FAILED.search(output))
    if why and not finished.exit.timed_out:
        raise SuiteFailure(f"the run did not finish: {why[0]}", finished.output)
    if not finished.exit.ok:
        raise finished.failure("the run did not finish")


def _results(job: Job, report: str, place: str, sources: dict[str, list[str]]) -> Iterator[Result]:
    def namer(case: Case) -> tuple[str, str | None]:
        classname = case.classname or case.suite
        outer, *inner = classname.split("$")
        files = sources.get(outer, ())
        file = max(files, key=lambda path: len(os.path.commonpath([path, place])), default=None)
        names = [] if case.name in (*_OF_THE_CLASS, classname) else [case.name]
        return job.qualified("::".join([outer, *inner, *names])), file

    for result in report_results(job, [report], namer):
        is_of_class = result.case is not None and result.case.name in (*_OF_THE_CLASS, result.case.classname)
        yield result._replace(blocking=is_of_class and result.status is Status.FAILED)
