"""The queue. Whatever waits is tested together, and the tree that was tested is the tree that lands."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from orchestrator.concurrency import task_group
from orchestrator.door.tokens import PushStatus, Verdict
from orchestrator.errors import SetupError
from orchestrator.gate.audit import Audit
from orchestrator.gate.baseline import Baseline
from orchestrator.gate.blame import Blame, Refuse, Shrink
from orchestrator.gate.checks import Checks
from orchestrator.gate.commit_tester import CommitTester, Scope
from orchestrator.gate.epoch import Epoch
from orchestrator.gate.landing import land
from orchestrator.gate.runner import JobRunner
from orchestrator.gate.stack_tester import Stack, StackResult, StackTester
from orchestrator.gate.triage import BadCache, FailsOnBase, Flaky, Triage
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import batching, goal, plans, ratchet, refusals
from orchestrator.rules.verdicts import GateFailure, LandingRequest
from orchestrator.settings import Settings
from orchestrator.text import last_lines
from orchestrator.upstream.writer import Writer


class Gate:
    """Only the user's pushes change the code behind its back, and each makes the round in progress worthless."""

    def __init__(self, settings: Settings, journal: Journal, writer: Writer, runner: JobRunner) -> None:
        self._settings, self._writer, self._runner = settings, writer, runner
        self._journal, self._state = journal, journal.state
        self._tester = tester = CommitTester(settings, journal.state, runner)
        self._stack_tester = StackTester(settings, journal.state, writer.repository, tester)
        self._baseline = Baseline(settings, journal)
        triage = Triage(tester, settings.config.gate.reruns)
        self._blame = Blame(journal, self._stack_tester, triage)
        self._round = asyncio.Lock()  # the audit takes it to revert
        self._audit = Audit(journal, writer, tester, triage, self._stack_tester, self._baseline, self._round)
        self._checks = Checks(settings, journal, runner)
        self._waiting: dict[LandingRequest, asyncio.Future[Verdict]] = {}
        self._batch_limit: int | None = None
        self._revived: set[str] = set()  # tests for which the branch was measured again, since the last verdict
        self._epoch = Epoch(journal.state)  # of the present round
        self._work_seconds: deque[float] = deque(maxlen=batching.PUSHES_REMEMBERED)

    def submit(self, request: LandingRequest, paths: Sequence[str] = ()) -> asyncio.Future[Verdict]:
        """Pushing the same thing again joins the request that is already waiting."""
        if request not in self._waiting:
            self._waiting[request] = asyncio.get_running_loop().create_future()
            self._work_seconds.append(time.time() - self._state.team.sessions[request.session].started)
            self._journal.record(ev.PushQueued(request.session, request.commit, tuple(paths)))
        return self._waiting[request]

    def is_queued(self, commit: str) -> bool:
        return any(request.commit == commit for request in self._waiting)

    def forecast(self, commit: str) -> tuple[int, float]:
        """A queued push's place, from 1, and the seconds until its verdict is expected."""
        place = [request.commit for request in self._waiting].index(commit) + 1
        return place, (self._state.tests.suite_seconds or 0) * (1 if place == 1 else 2)

    async def withdraw(self, commit: str, message: str) -> None:
        """Refuse a queued push without testing it."""
        for request in [request for request in self._waiting if request.commit == commit]:
            await self._refuse(request, message)

    async def serve(self) -> None:
        """Until cancelled."""
        try:
            async with task_group() as group:
                for part in (self._serve(), self._audit.serve(), self._checks.try_skills()):
                    group.create_task(part)
        finally:
            await self._runner.close()

    async def _serve(self) -> None:
        state = self._state
        while True:
            await self._journal.until(self._has_work)
            if self._waiting and self._batch_limit is None:
                await self._gather()
            async with self._round:
                self._epoch = Epoch(state)
                if not state.tests.is_measured:
                    await self._measure()
                elif check := self._checks.due():
                    await self._checks.try_task(check)
                elif self._waiting:
                    await self._judge(list(self._waiting)[: self._batch_limit or self._settings.config.gate.batch])
                elif self._has_work():
                    await self._checks.try_goal()

    def _has_work(self) -> bool:
        if (
            not self._state.tests.is_measured
        ):  # an audit that the last run left comes first, or its regressions would stay
            return not self._state.tests.unaudited
        return bool(self._waiting or self._checks.due()) or goal.awaits_the_gate(self._state, self._settings.config)

    async def _gather(self) -> None:
        def is_full() -> bool:
            return len(self._waiting) >= self._settings.config.gate.batch or batching.is_everyone_here(
                self._state, self._settings.config
            )

        run_seconds = (self._state.tests.suite_seconds or 0) * self._settings.config.gate.sample / 100
        with suppress(TimeoutError):
            async with asyncio.timeout(batching.patience(self._work_seconds, run_seconds)):
                await self._journal.until(is_full)

    async def _measure(self) -> None:
        """Set the ratchet's baseline from the tip."""
        commit, is_on = self._state.git.tip, self._settings.config.gate.enabled
        report = await self._tester.run_afresh(commit, Scope(None if is_on else []), may_warm=True)
        report, flaky = await self._baseline.confirm(report, lambda scope: self._tester.run_afresh(commit, scope))
        if self._epoch.is_stale:
            return
        if report.breakdown:
            raise SetupError(f"the branch cannot be tested as it stands: {last_lines(report.breakdown, 12)}")
        self._runner.keep_warm()
        if flaky:
            self._baseline.quarantine(sorted(flaky), flaky)
        verified = [ev.Verified(commit)] if report.results else []
        self._journal.record(*self._baseline.adopt(report, is_afresh=True), *verified)
        self._baseline.assign_tasks()

    async def _judge(self, batch: Sequence[LandingRequest]) -> None:
        """Each call settles a request, lowers the batch limit, or takes a test out of the ratchet."""
        stack = await self._stack_tester.stack(batch)
        for request, reason in stack.unmergeable.items():
            await self._refuse(request, reason)
        if not stack.requests:
            return
        for request, commit in zip(stack.requests, stack.commits[1:], strict=True):
            if mistakes := await self._checks.vacuous(commit, request.plans):
                await self._refuse(request, f"Refused: {plans.sent_back(mistakes)}")
                return
        trial = await self._stack_tester.test(stack)
        if trial.failure:
            await self._look_into(stack, trial)
        elif len(stack.requests) > 1 and ratchet.new_failures(self._state, trial.report):
            self._batch_limit = len(stack.requests) // 2  # one push may be breaking a test that another adds
        else:
            await self._land(stack, trial)

    async def _look_into(self, stack: Stack, trial: StackResult) -> None:
        for ruling in await self._blame.rule_on(stack, trial):
            if self._epoch.is_stale:
                return
            match ruling:
                case Refuse(request, failure, is_intermittent):
                    await self._refuse(request, refusals.refusal(failure, is_intermittent), failure)
                case Shrink(limit):
                    self._batch_limit = limit
                case Flaky(tests):
                    self._baseline.quarantine(tests, trial.failure.broken)
                case FailsOnBase(tests) if self._settings.config.gate.is_sampled:
                    self._stack_tester.excused.update(tests)
                case FailsOnBase(tests):
                    await self._measure()
                    if twice := self._revived.intersection(tests):  # they pass on a clean disk, and not on a used one
                        self._baseline.quarantine(sorted(twice), trial.failure.broken)
                    self._revived.update(tests)
                case BadCache():
                    self._tester.is_cold = True

    async def _land(self, stack: Stack, trial: StackResult) -> None:
        await self._journal.until(lambda: not self._state.team.is_paused)
        async with self._writer.transaction() as transaction:
            if self._epoch.is_stale:
                return
            retired = self._stack_tester.retired_by(stack.retires)
            done = await land(self._settings.config, transaction, self._state, self._baseline, stack, trial, retired)
            self._baseline.assign_tasks()
        self._runner.keep_warm()
        landed = f"Landed on {self._state.git.branch} as {self._state.git.tip[:7]}."
        for request in stack.requests:
            finished = [f"{task.id} is done." for task in request.finishes if task.id in done]
            self._settle(request, Verdict(PushStatus.ACCEPTED, " ".join([landed, *finished])))

    async def _refuse(self, request: LandingRequest, message: str, failure: GateFailure | None = None) -> None:
        session = self._state.team.sessions[request.session]
        if session.outcome:  # nobody is left to hear, so the task's next session gets the work and the reason
            await self._writer.rescue(session, request.commit)
        broken = (*failure.broken, *failure.clues) if failure else ()
        missing = failure.missing if failure else ()
        self._journal.record(ev.PushRefused(request.session, request.commit, message, broken, missing))
        self._settle(request, Verdict(PushStatus.REFUSED, message))

    def _settle(self, request: LandingRequest, verdict: Verdict) -> None:
        self._waiting.pop(request).set_result(verdict)
        self._revived.clear()
        self._batch_limit = None
