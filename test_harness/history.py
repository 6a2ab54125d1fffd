"""What earlier runs in this work tree saw: each test's last status, and what it costs to run."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from test_harness.files import read_regular, replace_file
from test_harness.job import Job
from test_harness.log import STATE, Place, state_folder
from test_harness.results import Result, Status

_NAME = "history.json"
_VERSION = 1


class Record(NamedTuple):
    status: Status
    #: The test's share of its suite's wall time, in seconds.
    cost: float
    reason: str = ""
    detail: Place | None = None
    aliases: Sequence[str] = ()


class SuiteHistory(NamedTuple):
    #: Seconds that a run takes however few tests it selects.
    overhead: float
    #: How many tests the suite has, recorded or not.
    size: int
    tests: dict[str, Record]

    @property
    def unrecorded_cost(self) -> float:
        """The likely seconds of the tests that have not run here yet."""
        mean = sum(record.cost for record in self.tests.values()) / max(1, len(self.tests))
        return mean * max(0, self.size - len(self.tests))

    @property
    def seconds(self) -> float:
        return self.overhead + sum(record.cost for record in self.tests.values()) + self.unrecorded_cost


History = dict[str, SuiteHistory]


def load() -> History:
    """History is a cache: one that is missing or damaged reads as empty."""
    statuses = {status.value: status for status in Status}
    try:
        data = json.loads(read_regular(STATE / _NAME, limit=1 << 30))
        if data["version"] != _VERSION:
            return {}
        return {
            name: SuiteHistory(overhead, size, {test: Record(statuses[r[0]], *r[1:]) for test, r in tests.items()})
            for name, (overhead, size, tests) in data["suites"].items()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def save(history: History) -> None:
    text = json.dumps({"version": _VERSION, "suites": history}, check_circular=False)
    replace_file(state_folder() / _NAME, text.encode())


def records(history: History) -> Iterator[tuple[str, Record]]:
    for suite in history.values():
        yield from suite.tests.items()


def after_run(
    job: Job, before: SuiteHistory | None, results: list[Result], details: dict[str, Place], seconds: float
) -> SuiteHistory:
    """The suite's history after this run. Tests that ran side by side share the wall time that they took."""
    before = before or SuiteHistory(0.0, 0, {})
    blocked = any(result.blocking and result.id == job.suite.name for result in results)
    tests = dict(before.tests)
    tests.pop(job.suite.name, None)
    if job.is_whole and not blocked:
        tests = {}
    elif job.selection.named is None and job.schedule.shard.total == 1 and not blocked:
        # Every earlier failure was in the sample, so one that gave no result is gone.
        tests = {test: record for test, record in tests.items() if record.status is not Status.FAILED}
    selectable = job.suite.preset or job.suite.cases or job.suite.lister
    busy = sum(result.seconds for result in results) if selectable else 0.0
    share = min(1.0, (seconds - job.build_seconds) / busy) if busy else 0.0
    for result in results:
        cost = round(result.seconds * share, 5)
        tests[result.id] = Record(result.status, cost, result.reason, details.get(result.id), result.aliases)
    overhead = before.overhead if blocked else round(seconds - busy * share, 3)
    if blocked or (job.selection.named is not None and not job.suite.files):
        return SuiteHistory(overhead, before.size, tests)
    return SuiteHistory(overhead, max(len(job.listed or ()), round(len(results) / job.share_run)), tests)
