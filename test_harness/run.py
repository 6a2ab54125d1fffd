"""One run: takes each selected suite in turn, and sets its results against what was known before."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import mkdtemp

from test_harness import process
from test_harness.config import Suite
from test_harness.dependencies import in_order, is_divisible
from test_harness.files import describe
from test_harness.history import History, SuiteHistory, after_run
from test_harness.identity import identify
from test_harness.ids import Templates, family, numbered
from test_harness.job import Job, Search
from test_harness.log import Log, Place
from test_harness.presets import BY_FILE
from test_harness.progress import Progress
from test_harness.project import Project
from test_harness.reasons import tidy
from test_harness.results import Result, Status, SuiteFailure
from test_harness.routing import list_files, route
from test_harness.schedule import Schedule, Shard
from test_harness.selection import Selection
from test_harness.stream import Stream
from test_harness.summary import Outcome

#: A runner's results, where in the log each failure's detail has gone, and the seconds that it took.
_Collected = tuple[list[Result], dict[int, Place], float]


class Run:
    """Runs in the project's root. It updates `history` as it goes."""

    def __init__(
        self,
        project: Project,
        selection: Selection,
        history: History,
        search: Search | None = None,
        schedule: Schedule | None = None,
        stream: Stream | None = None,
    ) -> None:
        self._schedule = schedule or Schedule()
        self._stream = stream
        self._divisible_seconds = 0.0
        self._search = search or Search()
        self._project = project
        self._selection = selection
        self._history = history
        self._files = list_files(project.suites)
        self._root_prefix = f"{project.root}{os.sep}"
        self._taken: dict[str, int] = {}
        self._results: dict[str, list[Result]] = {}
        self._newly: dict[Status, set[str]] = {Status.PASSED: set(), Status.FAILED: set()}
        #: The ids that were seen to exist, whether or not they ran.
        self.seen: list[str] = [test for tests in self._files.values() for test in tests]

    def execute(self) -> Outcome:
        started = time.monotonic()
        suites = self._project.suites
        routes = [(suite, route(self._selection, suite, suites, self._files)) for suite in suites]
        chosen = [(suite, selection) for suite, selection in routes if selection is not None]
        log = Log()
        scratch = Path(mkdtemp(prefix="harness-"))
        try:
            with Progress(self._expected_seconds(chosen)) as progress:
                jobs = {
                    suite: Job(
                        suite, selection, scratch / str(n), log, progress, self._search, self._schedule_of(suite)
                    )
                    for n, (suite, selection) in enumerate(chosen)
                }
                self._run_suites(jobs)
        except BaseException:
            process.stop_all()
            raise
        finally:
            log.close()
            shutil.rmtree(scratch, ignore_errors=True)
        sampled = any(job.selection.sample is not None and job.listed is not None for job in jobs.values())
        return Outcome(
            [result for suite in suites for result in self._results.get(suite.name, ())],
            newly_passing=self._newly[Status.PASSED],
            newly_failing=self._newly[Status.FAILED],
            seconds=time.monotonic() - started,
            log=str(log.path),
            sample=self._selection.sample if sampled else None,
            divisible_seconds=self._divisible_seconds,
        )

    def _schedule_of(self, suite: Suite) -> Schedule:
        return self._schedule if is_divisible(suite, self._project.suites) else self._schedule._replace(shard=Shard())

    def _run_suites(self, jobs: dict[Suite, Job]) -> None:
        suites, (shard, first) = self._project.suites, self._schedule
        own = [suite for suite in jobs if shard.number == 1 or is_divisible(suite, suites)]
        unnamed = [suite for suite in own if suite.runs_pytest]
        collected: dict[Suite, _Collected] = {}
        for suite in filter(jobs.__contains__, in_order(suites, first, self._files)):
            # What a `build` makes may be for later suites too, so neither order nor shard may leave it out.
            for earlier in suites[: suites.index(suite) + 1] if first or shard.total > 1 else ():
                with suppress(SuiteFailure):  # its own suite reports that
                    if earlier in jobs:
                        jobs[earlier].build()
            if suite not in own:
                continue
            collected[suite] = self._collect(jobs[suite])
            if suite not in unnamed:
                self._record(jobs[suite], *collected.pop(suite))
            while unnamed and unnamed[0] in collected:  # the first suite that is listed with a node gets its plain id
                self._record(jobs[unnamed[0]], *collected.pop(unnamed.pop(0)))

    def _record(self, job: Job, reported: list[Result], places: dict[int, Place], seconds: float) -> None:
        name = job.suite.name
        before = self._history.get(name)
        results: list[Result] = []
        details: dict[str, Place] = {}
        tests = list(identify(job, reported, self._root_prefix))
        ids = [self._unique(test.id, job, before) for test in tests]
        for test, (position, _, aliases) in zip(ids, tests, strict=True):
            aliases = aliases and tuple(alias for alias in aliases if alias not in self._taken)
            results.append(reported[position]._replace(id=test, suite=name, aliases=aliases, case=None))
            if position in places:
                details[test] = places[position]
        del reported[:], tests  # a large suite's take as much memory again
        if job.suite.preset in BY_FILE or job.suite.lister:
            results = _with_loading(results, seconds - job.build_seconds)
        self._history[name] = after_run(job, before, results, details, seconds)
        if is_divisible(job.suite, self._project.suites):
            self._divisible_seconds += min(seconds - job.build_seconds, sum(result.seconds for result in results))
        self.seen += job.listed or ()
        wanted = [result for result in results if self._is_wanted(result)]
        self._compare(wanted, before)
        self._results[name] = sorted(wanted, key=lambda result: result.id) if job.suite.files else wanted
        if self._stream:
            self._stream.tell(wanted)

    def _collect(self, job: Job) -> _Collected:
        started = time.monotonic() - job.build_seconds
        results: list[Result] = []
        places = {}
        job.scratch.mkdir()
        job.progress.expect(0)
        job.watch = partial(self._tell, self._stream, job) if self._stream else None
        for result in _with_suite_failure(job, self._files.get(job.suite.name, {})):
            job.progress.advance()
            if result.status is Status.FAILED:
                reason = self._reason(result)
                usage = result.usage or (job.usage if "timed out after" in reason else "")
                heading = f"FAILED {result.id}: {reason}" + (f" ({usage})" if usage else "")
                places[len(results)] = job.log.record(heading, result.detail)
                result = result._replace(reason=reason, detail="", usage=usage)
            elif result.reason or result.detail:
                result = result._replace(reason="", detail="")
            results.append(result)
        return results, places, time.monotonic() - started

    def _reason(self, failure: Result) -> str:
        return tidy(failure.reason.replace(self._root_prefix, "")) or "failed without saying why"

    def _tell(self, stream: Stream, job: Job, results: Sequence[Result]) -> None:
        """Under the ids that they are likely to get. One that gets another is told again when its suite ends."""
        stream.tell(
            Result(
                job.qualified(result.id) if result.id in self._taken else result.id,
                result.status,
                reason=self._reason(result) if result.status is Status.FAILED else "",
                suite=job.suite.name,
            )
            for result in results
        )

    def _unique(self, test: str, job: Job, before: SuiteHistory | None) -> str:
        """Two pytest suites may run one node, and the later is then qualified. Namesakes are numbered."""
        if job.suite.runs_pytest and test != job.suite.name:
            qualified, named = job.qualified(test), self._selection.named
            # When tests are named, the suite that shares the node may not have run.
            if named is None:
                shared = False
            elif job.selection.named is None:
                shared = before is not None and qualified in before.tests
            else:
                shared = qualified in named and test not in named
            if shared or test in self._taken:
                test = qualified
        count = self._taken[test] = self._taken.get(test, 0) + 1
        return test if count == 1 else self._unique(numbered(test, count), job, before)

    def _is_wanted(self, result: Result) -> bool:
        named = self._selection.named
        if named is None or result.suite in named.patterns:
            return True
        if any(name in named or (named.ids and family(name) in named.ids) for name in result.names):
            return True
        return result.blocking and (result.id == result.suite or named.reach(result.id))

    def _compare(self, results: list[Result], before: SuiteHistory | None) -> None:
        """Note what changed: since the branch when the supervisor says how that stands, or else since the last run."""
        branch_failing = self._project.branch_failing
        varying = Templates(branch_failing or ())
        for result in results:
            if branch_failing is not None:
                failed = result.id in branch_failing or bool(varying and varying.matching(result.id))
                passed = not failed and result.suite not in branch_failing
            elif before and (record := before.tests.get(result.id)):
                failed, passed = record.status is Status.FAILED, record.status is Status.PASSED
            else:
                failed, passed = False, result.blocking and before is not None
            if (failed and result.status is Status.PASSED) or (passed and result.status is Status.FAILED):
                self._newly[result.status].add(result.id)

    def _expected_seconds(self, chosen: list[tuple[Suite, Selection]]) -> float | None:
        if not self._history:
            return self._project.suite_seconds if self._selection.is_everything else None
        seconds = 0.0
        for suite, selection in chosen:
            if past := self._history.get(suite.name):
                seconds += past.overhead + sum(r.cost for test, r in past.tests.items() if selection.wants(test))
        return seconds


def _with_loading(results: list[Result], seconds: float) -> list[Result]:
    """Loading a file often takes longer than its tests, and no runner reports that. One file's part is the start."""
    files = len({result.file or result.id for result in results})
    unreported = max(0.0, seconds - sum(result.seconds for result in results))
    return [result._replace(seconds=result.seconds + unreported * (1 - 1 / files) / len(results)) for result in results]


def _with_suite_failure(job: Job, files: dict[str, str]) -> Iterator[Result]:
    """The suite's results, ending in a failure of its own if it broke or proved to be empty."""
    try:
        empty = True
        for result in _results_of(job, files):
            empty = False
            yield result
        may_be_empty = job.selection.named is not None or (job.schedule.shard.total > 1 and not job.suite.files)
        if empty and not job.listed and not may_be_empty:
            raise SuiteFailure(f"no file matches {', '.join(job.suite.files)}" if job.suite.files else "no tests ran")
    except SuiteFailure as failure:
        own = Result(job.suite.name, Status.FAILED, reason=failure.reason, detail=failure.detail, blocking=True)
        yield own._replace(is_explained=True, cause=failure.files[0].cause) if failure.files else own
        yield from failure.files
    except OSError as error:
        yield Result(job.suite.name, Status.FAILED, reason=describe(error), blocking=True)


def _results_of(job: Job, files: dict[str, str]) -> Iterator[Result]:
    """Each kind of suite is imported only when a project has one, which keeps short runs short."""
    suite = job.suite
    kind = "cases" if suite.cases else "split" if suite.is_split else "diagnostics" if suite.files else "command"
    kind = "listed" if suite.lister else kind
    module = import_module(f"test_harness.presets.{suite.preset}" if suite.preset else f"test_harness.suites.{kind}")
    results: Iterator[Result] = module.run(job, files) if suite.files else module.run(job)
    return results
