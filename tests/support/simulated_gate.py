"""The real gate, journal, writer and git in simulated time, with a test runner that judges a tree by its file names."""

import asyncio
from collections import Counter, namedtuple
from contextlib import closing
from dataclasses import dataclass, field

from orchestrator.concurrency import alongside, now
from orchestrator.config.schema import Config
from orchestrator.door.tokens import PushStatus
from orchestrator.gate.gate import Gate
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import goal
from orchestrator.rules.ratchet import CaseResult, SuiteReport, Timing
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.writer import Writer
from tests.support import virtual_time

TESTS = [f"t{number}" for number in range(6)]
STARTUP, TIMEOUT = 1, 30 * 60

# A push adds one file, `<kind>.<test>.<number>`. These kinds are wrong by themselves:
BAD = (
    "breaks",
    "deletes",
    "pollutes",  # the test fails, but only in a run of the whole suite
    "unsettles",  # the test fails on every other run
    "crashes",  # the sandbox breaks down
    "hangs",  # the run times out
)
# `left` and `right` break their test only together, two of `edits` conflict, and `good` does nothing.
KINDS = ("good", "left", "right", "edits", *BAD)
STALE = "stale"  # the test fails, but only without the build cache

# It arrives after `at` seconds. It may build on an earlier one, given by its place, and then arrives no sooner.
Push = namedtuple("Push", "kind test at on", defaults=[0, None])


@dataclass
class World:
    flaky: dict = field(default_factory=dict)  # test to n: it fails every nth run, on any tree
    stumbles: tuple = ()  # the jobs whose sandbox breaks down for no reason
    needs_company: tuple = ()  # tests that pass only in a plain run of the whole suite
    seconds: float = 0  # of the whole suite
    tests: list = field(default_factory=lambda: TESTS)
    jobs: list = field(default_factory=list)

    def __post_init__(self):
        self.repository, self._runs = None, Counter()
        self.finished, self.running, self.most_at_once = [], 0, 0  # the last two count sandboxes for the whole suite

    def files(self, commit):
        return frozenset(self.repository.entries(commit))

    def faults(self, files, is_cold=True):
        """What is truly wrong with a tree."""
        marks, bad = {tuple(name.split(".")[:2]) for name in files}, (*BAD, STALE) if is_cold else BAD
        return {mark for mark in marks if mark[0] in bad or (mark[0] == "left" and ("right", mark[1]) in marks)}

    async def run(self, job):
        if job.is_hidden or job.tests == []:
            return [SuiteReport()]
        self.jobs.append(job)
        sandboxes = job.shards * (job.tests is None and job.may_warm)
        self.running += sandboxes
        try:
            rounds = await self._rounds(job, len(self.jobs))
        finally:
            self.running -= sandboxes
        self.finished.append(job)
        return rounds

    async def _rounds(self, job, number):
        await asyncio.sleep(STARTUP)
        self.most_at_once = max(self.most_at_once, self.running)
        faults = self.faults(files := self.files(job.commit), job.is_cold)
        if any(kind == "crashes" for kind, _ in faults) or (number in self.stumbles and not job.is_cold):
            return [SuiteReport(breakdown="the sandbox died")]
        if any(kind == "hangs" for kind, _ in faults):
            await asyncio.sleep(job.timeout or TIMEOUT)
            return [SuiteReport(breakdown="the tests ran past `gate.timeout`", has_timed_out=True)]
        chosen = [test for test in job.tests or self.tests if ("deletes", test) not in faults]
        tests = list(dict.fromkeys([*(test for test in job.first if test in chosen), *chosen]))
        each, rounds, deadline = self.seconds / len(self.tests), [], now() + 6 * job.rounds
        timing = Timing(STARTUP, each * len(tests), 0, each * len(tests))
        while not rounds or (len(rounds) < job.rounds and now() < deadline and rounds[0].passed == rounds[-1].passed):
            results = []
            for test in tests:
                await asyncio.sleep(each / job.shards)
                results.append(self._result(test, files, faults, job))
                if job.watch:
                    job.watch(results[-1:])
            rounds.append(SuiteReport(tuple(results), seconds=timing.suite, timing=timing))
        return rounds

    def _result(self, test, files, faults, job):
        self._runs[files, test] += 1
        count, is_first_job, is_whole = self._runs[files, test], len(self.jobs) == 1, job.tests is None
        fails = (
            not faults.isdisjoint({("breaks", test), ("left", test), (STALE, test)})
            or (("pollutes", test) in faults and is_whole)
            or (("unsettles", test) in faults and (count % 2 == 1 or is_whole))
            or (test in self.flaky and not is_first_job and (count + len(files)) % self.flaky[test] == 0)
            or (test in self.needs_company and not (is_whole and job.shards == 1))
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
    times: list  # of the verdicts
    events: list
    trees: list  # the files of each commit on the first-parent line, oldest first
    state: object

    @property
    def accepted(self):
        return [verdict.answer is PushStatus.ACCEPTED for verdict in self.verdicts]


def play(folder, world, pushes, workers=1, meanwhile=None, checks_cold=False, **gate):
    """`meanwhile` is given the gate and the journal. With `checks_cold`, play goes on until the goal is decided."""
    world.repository = repository = Repository(folder / "upstream.git")
    repository.prepare("main")
    repository.git("config", "core.fsync", "none")
    config, pushes = (
        Config(agent={"cli": "claude"}, gate=gate, failure_tasks=not checks_cold),
        [Push(*push) for push in pushes],
    )
    with closing(Journal(folder / "journal.db")) as journal:
        events = []
        journal.listeners.append(events.append)
        journal.record(ev.UpstreamCreated("main", repository.commit(repository.tree({}), [], "Start")))
        agents = _Agents(journal, repository, pushes)
        virtual_time.run(_play(config, journal, world, agents, workers, meanwhile, checks_cold))
    line = repository.git("rev-list", "--first-parent", "--reverse", "main").split()
    trees = [world.files(commit) - {"current_tasks"} for commit in line]
    verdicts, times = ([found[n] for n in range(len(pushes))] for found in (agents.verdicts, agents.times))
    return Played(agents.names, verdicts, times, events, trees, journal.state)


async def _play(config, journal, world, agents, workers, meanwhile, checks_cold):
    state, writer = journal.state, Writer(world.repository, journal)
    await writer.recover()
    gate = Gate(Settings(config), journal, writer, world, lambda timing: workers)
    if not checks_cold:  # so that the work is never finished
        journal.record(ev.TaskAdded(Task("more", "More"), 0))
    async with alongside(gate.serve(), *([meanwhile(gate, journal)] if meanwhile else [])):
        await asyncio.gather(*(agents.push(gate, number) for number in range(len(agents.names))))
        await journal.until(lambda: not (state.tests.unaudited or goal.awaits_the_gate(state, config)))


class _Agents:
    def __init__(self, journal, repository, pushes):
        self._journal, self._repository, self._pushes = journal, repository, pushes
        self._base = journal.state.git.tip
        self.names = [f"{p.kind}.{p.test}" + ("" if p.kind == "edits" else f".{n}") for n, p in enumerate(pushes)]
        self._commits, self.verdicts, self.times = {}, {}, {}

    async def push(self, gate, number):
        push, journal, repository = self._pushes[number], self._journal, self._repository
        await asyncio.sleep(push.at)
        await journal.until(lambda: push.on is None or push.on in self._commits)
        parent, task = self._commits.get(push.on, self._base), Task(f"task{number}", "Task")
        self._commits[number] = commit = repository.commit_with(parent, {self.names[number]: b"%d" % number}, "Push")
        journal.record(ev.SessionStarted(number + 1, "agent", None, "", ""))
        request = LandingRequest(number + 1, commit, "Push")
        if any(other.on is not None for other in self._pushes):
            journal.record(ev.Claimed(task.id, number + 1, f"{task.id}.txt", repository.store(b"")))
            after, base = ((), "") if push.on is None else ((f"task{push.on}",), parent)
            request = LandingRequest(number + 1, commit, "Push", (task,), after=after, base=base)
        verdict = gate.submit(request)
        await journal.until(lambda: push.on is None or push.on in self.verdicts)
        if push.on is not None and self.verdicts[push.on].answer is PushStatus.REFUSED:
            await asyncio.sleep(100)
            await gate.withdraw(commit, "Withdrawn")
        self.verdicts[number], self.times[number] = await verdict, now()
        journal.wake()
