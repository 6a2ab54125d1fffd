"""Drives a runner through a hook: a file in `hooks/` that the runner loads, and that selects and reports from within.

The runner still finds the test files by the project's own settings. The hook runs those in the JSON list
`$HARNESS_CHOSEN`, or all if that is empty, so choosing none lists them. It appends JSON lines to `$HARNESS_EVENTS`:

    {"event": "found", "file": …}     for every test file, chosen or not
    {"event": "test", "file": …, "key": …, "names": […], "status": …, "seconds": …, "message": …, "detail": …}
    {"event": "broken", "file": …, "message": …, "detail": …}     with no file, it is about the whole run
    {"event": "end"}

Paths are absolute. A test may be announced without a status, and then has to get one under the same key.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from test_harness.files import open_regular
from test_harness.following import following
from test_harness.job import Finished, Job
from test_harness.output import plain
from test_harness.reasons import error_line, telling_line
from test_harness.reports.junit import reason_of, seconds_in
from test_harness.results import Result, Status, SuiteFailure
from test_harness.suites.groups import broken, run_groups, run_in_folder

_EVENT_BYTES = 1 << 20
_STATUSES = {status.value: status for status in Status}


def hook(name: str) -> str:
    return str(Path(__file__).absolute().with_name("hooks") / name)


def run_hooked(job: Job, command: str, arguments: Sequence[str], env: Mapping[str, str]) -> Iterator[Result]:
    #: Each file's path as the runner spells it.
    paths: dict[str, str] = {}

    def start(chosen: list[str] | None) -> tuple[_Events, Finished]:
        log, choice = job.scratch / "events", job.scratch / "chosen.json"
        log.write_bytes(b"")
        choice.write_text(json.dumps([paths[file] for file in chosen or ()]))
        own = {"HARNESS_EVENTS": str(log), "HARNESS_CHOSEN": "" if chosen is None else str(choice)}
        watch, early = job.watch, _Events(job)
        with following(log, lambda lines: watch(early.read(lines))) if watch else nullcontext():
            finished = run_in_folder(job, command, arguments, {**env, **own})
        events = _Events(job)
        with open_regular(log) as file:
            events.read(iter(lambda: file.readline(_EVENT_BYTES), b""))
        return events, finished

    def list_files() -> list[str] | None:
        events, _ = start([])
        paths.update(events.found)
        return sorted(paths) if events.has_ended else None

    def run(chosen: list[str] | None) -> Iterator[Result]:
        events, finished = start(chosen)
        results = events.results()
        yield from results
        if events.failure:
            raise events.failure
        any_failed = any(result.status is Status.FAILED for result in results)
        finished.check(any_failed=any_failed, problem=events.problem())

    return run_groups(job, list_files, run)


class _Events:
    def __init__(self, job: Job) -> None:
        self.found: dict[str, str] = {}
        self.has_ended = False
        self.failure: SuiteFailure | None = None
        self._job = job
        self._tests: dict[tuple[str, str], Result | None] = {}
        self._broken: dict[str, Result] = {}
        self._counts: dict[str, int] = {}

    def read(self, lines: Iterable[bytes]) -> list[Result]:
        """Returns the new results, but for those of namesakes, whose ids are not settled until the end."""
        fresh = []
        for line in lines:
            try:
                result = self._take(json.loads(line))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                self.failure = SuiteFailure("a test wrote into the runner's report")
                continue
            if result and self._counts.get(result.id, 1) == 1:
                fresh.append(result)
        return fresh

    def _take(self, event: dict[str, Any]) -> Result | None:
        file = _relative(event["file"]) if event.get("file") else ""
        message, detail = plain(event.get("message") or ""), plain(event.get("detail") or "")
        if event["event"] == "end":
            self.has_ended = True
        elif event["event"] == "found":
            self.found[file] = event["file"]
        elif event["event"] == "broken":
            reason = error_line(detail) or telling_line(message or detail) or ""
            if not file:
                self.failure = self.failure or SuiteFailure(f"an error outside any test: {reason}", detail)
                return None
            return self._broken.setdefault(file, broken(self._job, file, reason, detail or message, file))
        else:
            test, key = self._job.qualified("::".join([file, *event["names"]])), (file, str(event["key"]))
            if key not in self._tests:
                self._counts[test] = self._counts.get(test, 0) + 1
            result = None
            if event.get("status"):
                status, seconds = _STATUSES[event["status"]], seconds_in(str(event.get("seconds")))
                reason = reason_of(message, detail, "") if status is Status.FAILED else ""
                result = Result(test, status, seconds, reason, detail or message, file)
            self._tests[key] = result
            return result
        return None

    def results(self) -> list[Result]:
        # Node takes a file that reported no test for one that passed.
        failed = {result.id for result in self._broken.values()}
        return [*(test for test in self._tests.values() if test and test.id not in failed), *self._broken.values()]

    def problem(self) -> str | None:
        ended = sum(result is not None for result in self._tests.values())
        if ended < len(self._tests):
            return f"the runner stopped after {ended} of {len(self._tests)} tests"
        return None if self.has_ended else f"the runner stopped early, after {ended} tests"


@cache
def _relative(path: str) -> str:
    return os.path.relpath(path)
