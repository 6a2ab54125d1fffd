"""The real gate, journal, writer and git, and a simulated test runner whose results follow from a tree's file names."""

import asyncio
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

from orchestrator.config.schema import Config
from orchestrator.gate.gate import Gate
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules.ratchet import CaseResult, SuiteReport
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.settings import Settings
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.writer import Writer

TESTS = [f"t{number}" for number in range(6)]

# A push adds one file, `<kind>.<test>.<number>`. These kinds are wrong by themselves:
BAD = (
    "breaks",
    "deletes",
    "pollutes",  # the test fails, but only in a run of the whole suite
    "unsettles",  # the test fails on every other run
    "hangs",  # the sandbox breaks down
)
# `left` and `right` break their test only together, two of `edits` conflict, and `good` does nothing.
KINDS = ("good", "left", "right", "edits", *BAD)


@dataclass
class World:
    flaky: dict = field(default_factory=dict)  # test to n: it fails every nth run, on any tree
    stumbles: tuple = ()  # the jobs whose sandbox breaks down for no reason
    needs_company: tuple = ()  # tests that pass only in a run of the whole suite
    jobs: list = field(default_factory=list)

    def __post_init__(self):
        self.repository, self.after_job, self._runs = None, lambda: None, Counter()

    def files(self, commit):
        return frozenset(self.repository.entries(commit))

    def faults(self, files):
        """What is truly wrong with a tree."""
        marks = {tuple(name.split(".")[:2]) for name in files}
        return {mark for mark in marks if mark[0] in BAD or (mark[0] == "left" and ("right", mark[1]) in marks)}

    async def run(self, job):
        if job.is_hidden or job.tests == []:
            return [SuiteReport()]
        self.jobs.append(job)
        number, files = len(self.jobs), self.files(job.commit)
        self.after_job()
        await asyncio.sleep(0)
        faults = self.faults(files)
        if any(kind == "hangs" for kind, _ in faults) or (number in self.stumbles and not job.is_cold):
            return [SuiteReport(breakdown="the sandbox died")]
        tests = [test for test in job.tests or TESTS if ("deletes", test) not in faults]
        rounds = []
        while len(rounds) < job.rounds and len({frozenset(report.passed) for report in rounds}) < 2:
            rounds.append(SuiteReport(tuple(self._result(test, files, faults, job.tests is None) for test in tests)))
        return rounds

    def _result(self, test, files, faults, is_whole):
        self._runs[files, test] += 1
        count, is_first_job = self._runs[files, test], len(self.jobs) == 1
        fails = (
            not faults.isdisjoint({("breaks", test), ("left", test)})
            or (("pollutes", test) in faults and is_whole)
            or (("unsettles", test) in faults and (count % 2 == 1 or is_whole))
            or (test in self.flaky and not is_first_job and (count + len(files)) % self.flaky[test] == 0)
            or (test in self.needs_company and not is_whole)
        )
        return CaseResult(test, "failed", "no") if fails else CaseResult(test, "passed")

    def keep_warm(self, commit=None):
        pass

    async def close(self):
        pass


@dataclass
class Played:
    names: list
    verdicts: list
    events: list
    trees: list  # the files of each commit on the first-parent line, oldest first
    state: object


def play(folder, world, pushes, **gate):
    """Each push is (kind, test, the number of test jobs after which it arrives)."""
    return asyncio.run(_play(folder, world, pushes, gate))


async def _play(folder, world, pushes, settings):
    world.repository = repository = Repository(folder / "upstream.git")
    repository.prepare("main")
    repository.git("config", "core.fsync", "none")
    base = repository.commit(repository.tree({}), [], "Start")
    config = Config(agent={"cli": "claude"}, gate=settings)
    with closing(Journal(folder / "journal.db")) as journal:
        events, state = [], journal.state
        journal.listeners.append(events.append)
        journal.record(ev.UpstreamCreated("main", base))
        writer = Writer(repository, journal)
        await writer.recover()
        gate = Gate(Settings(config), journal, writer, world)
        names = [f"{kind}.{test}" + ("" if kind == "edits" else f".{n}") for n, (kind, test, _) in enumerate(pushes)]
        due, futures = sorted(range(len(pushes)), key=lambda n: pushes[n][2]), {}

        def arrive(is_idle=False):
            while due and (is_idle or pushes[due[0]][2] < len(world.jobs)):
                number, is_idle = due.pop(0), False
                tree = repository.tree({names[number]: f"100644 blob {repository.store(b'%d' % number)}"})
                journal.record(ev.SessionStarted(number + 1, "agent", None, "", ""))
                futures[number] = gate.submit(
                    LandingRequest(number + 1, repository.commit(tree, [base], "Push"), "Push")
                )

        world.after_job = arrive
        serving = asyncio.create_task(gate.serve())
        while due or state.tests.unaudited or not all(future.done() for future in futures.values()):
            if serving.done():
                serving.result()
            if state.tests.is_measured and all(future.done() for future in futures.values()):
                arrive(is_idle=True)
            await asyncio.sleep(0.002)
        async with writer.transaction():
            serving.cancel()
        await asyncio.wait([serving])
    line = repository.git("rev-list", "--first-parent", "--reverse", "main").split()
    return Played(names, [futures[n].result() for n in range(len(pushes))], events, list(map(world.files, line)), state)
