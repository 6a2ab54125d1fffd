"""A thousand agents behind a 20-minute suite. The gate is real; the agents, merges, tests and time are simulated."""

from __future__ import annotations

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from orchestrator.concurrency import alongside, now
from orchestrator.config.schema import Config
from orchestrator.door.tokens import PushStatus, Verdict
from orchestrator.gate.gate import Gate
from orchestrator.gate.runner import ROUND_SECONDS, Job
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules.ratchet import CaseResult, SuiteReport, Timing
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Change, Layout, Merge, Repository
from orchestrator.upstream.writer import Writer
from tests.support import virtual_time

SUITE, STARTUP, TESTS = 20 * 60, 10, [f"t{number}" for number in range(2000)]
TASK_SECONDS, MEND_SECONDS, BAD_SHARE = (8 * 60, 26 * 60), 150, 0.05
WARM_UP = 3 * SUITE  # by then the first tasks are through, and the queue has filled


class Pushes(Repository):
    """A push, or a merge of some, is only the set of tests that it breaks. Real merges would take git hours."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.broken: dict[str, frozenset[str]] = {}

    def breaking(self, tests: frozenset[str]) -> str:
        self.broken[name := f"{len(self.broken) + 1:040x}"] = tests
        return name

    def merge(self, ours: str, theirs: str) -> Merge:
        earlier, more = self.broken.get(ours, frozenset()), self.broken[theirs]
        return Merge(self.breaking(earlier | more if more else earlier), ())

    def changes(self, old: str, new: str, *options: str) -> list[Change]:
        return [Change("code", old, new, "100644")]

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        real = [parent for parent in parents if parent not in self.broken]
        return tree if tree in self.broken else super().commit(tree, real, message)

    def split(self, tree: str) -> Layout:
        return Layout({"code": f"100644 blob {self.store(tree.encode())}"}, {}, {})


class Tests:
    """No file hints at which tests a push may break."""

    def __init__(self, repository: Pushes) -> None:
        self._repository = repository
        self.sandbox_seconds = 0.0

    async def run(self, job: Job) -> list[SuiteReport]:
        if job.is_hidden or job.tests == []:
            return [SuiteReport()]
        began = now()
        try:
            return await self._rounds(job)
        finally:
            self.sandbox_seconds += job.shards * (now() - began)

    async def _rounds(self, job: Job) -> list[SuiteReport]:
        broken = self._repository.broken.get(job.commit, frozenset())
        chosen = dict.fromkeys(job.tests or TESTS)
        tests, each = list(dict.fromkeys(t for t in (*job.first, *chosen) if t in chosen)), SUITE / len(TESTS)
        results = tuple(CaseResult(test, "failed" if test in broken else "passed") for test in tests)
        await asyncio.sleep(STARTUP)
        rounds, deadline = 0, now() + ROUND_SECONDS * job.rounds
        while not rounds or (rounds < job.rounds and now() < deadline):
            for start in range(0, len(results), job.shards):
                await asyncio.sleep(each)
                if job.watch:
                    job.watch(results[start : start + job.shards])
            rounds += 1
        seconds = each * len(tests)
        return [SuiteReport(results, seconds=seconds, timing=Timing(STARTUP, seconds, 0, seconds))] * rounds

    def keep_warm(self, commit: str | None = None) -> None:
        """There is no build."""

    async def close(self) -> None:
        """There is no sandbox."""


@dataclass
class Team:
    """Agents hand their work over and take the next task. Refused work comes first."""

    gate: Gate
    journal: Journal
    repository: Pushes
    chance: random.Random
    to_mend: list[int] = field(default_factory=list)
    queued: dict[int, float] = field(default_factory=dict)  # by session, since when
    waits: list[float] = field(default_factory=list)  # for a verdict, of the pushes made after the warm-up
    landings: list[float] = field(default_factory=list)  # when each push landed
    wrong_verdicts: int = 0
    numbers: count[int] = field(default_factory=lambda: count(1))

    async def work(self) -> None:
        await asyncio.sleep(self.chance.uniform(0, statistics.mean(TASK_SECONDS)))
        while True:
            session = next(self.numbers)
            task = self.to_mend.pop(0) if self.to_mend else session
            is_bad = task == session and self.chance.random() < BAD_SHARE
            commit = self.repository.breaking(frozenset([self.chance.choice(TESTS)] if is_bad else []))
            self.journal.record(ev.SessionStarted(session, "agent", None, "", ""))
            await asyncio.sleep(self.chance.uniform(*TASK_SECONDS) if task == session else MEND_SECONDS)
            self._push(session, task, commit, is_bad)

    def _push(self, session: int, task: int, commit: str, is_bad: bool) -> None:
        def hear(verdict: asyncio.Future[Verdict]) -> None:
            has_landed, since = verdict.result().answer is PushStatus.ACCEPTED, self.queued.pop(session)
            self.wrong_verdicts += has_landed == is_bad
            self.waits += [now() - since] * (since > WARM_UP)
            self.landings += [now()] * has_landed
            self.to_mend += [task] * (not has_landed)

        self.queued[session] = now()
        request = LandingRequest(session, commit, "Work", opened=("code",))  # so the guard reads no tree
        self.gate.submit(request).add_done_callback(hear)


async def simulate(journal: Journal, repository: Pushes, options: argparse.Namespace, workers: int) -> str:
    config = Config.model_validate({"agent": {"cli": "claude"}, "gate": {"batch": options.batch, "timeout": "2h"}})
    writer, tests = Writer(repository, journal), Tests(repository)
    await writer.recover()
    journal.record(ev.TaskAdded(Task("more", "So that the work is never finished"), 0))
    gate = Gate(Settings(config), journal, writer, tests, lambda timing: workers)
    team = Team(gate, journal, repository, random.Random(options.seed))
    async with alongside(gate.serve(), *(team.work() for _ in range(options.agents))):
        await asyncio.sleep(WARM_UP + 3600 * options.hours)

    # Landings come in batches, so they are counted from one batch to another.
    first = max(when for when in (0, *team.landings) if when <= WARM_UP)
    landed = [when for when in team.landings if when > first]
    offered = options.agents / (statistics.mean(TASK_SECONDS) + BAD_SHARE * MEND_SECONDS)
    pace = len(landed) / (landed[-1] - first) / offered if landed else 0
    waits = [*team.waits, *(now() - since for since in team.queued.values() if now() - since > 3 * SUITE)]
    median, p95 = (statistics.quantiles(waits, n=20)[index] / SUITE for index in (9, 18))
    sandboxes = tests.sandbox_seconds / now()
    return f"| {workers} | {pace:.0%} | {median:.1f} / {p95:.1f} | {team.wrong_verdicts} | {sandboxes:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--workers", type=int, nargs="+", default=[16, 8, 4])
    parser.add_argument("--batch", type=int, default=2000)
    parser.add_argument("--hours", type=float, default=2, help="measured, after an hour's warm-up (default: 2)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"{options.agents:,} simulated agents, and `gate.batch: {options.batch}`. Targets: 90%, and a p95 of 3.\n")
    print("| Workers | Pace kept | Verdict in suite runs, median / p95 | Wrong verdicts | Sandboxes in use, mean |")
    print("| --- | --- | --- | --- | --- |", flush=True)
    for workers in options.workers:
        with tempfile.TemporaryDirectory() as folder, closing(Journal(Path(folder, "journal.db"))) as journal:
            repository = Pushes(Path(folder, "upstream.git"))
            repository.prepare("main")
            repository.git("config", "core.fsync", "none")
            journal.record(ev.UpstreamCreated("main", repository.commit(repository.tree({}), [], "Start")))
            print(virtual_time.run(simulate(journal, repository, options, workers)), flush=True)


if __name__ == "__main__":
    main()
