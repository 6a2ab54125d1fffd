"""The queue. Whatever waits is tested together, and the tree that was tested is the tree that lands."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from orchestrator.config.schema import Config
from orchestrator.door.passes import Answer, Verdict
from orchestrator.errors import SetupError
from orchestrator.gate.audit import Audit
from orchestrator.gate.baseline import Baseline
from orchestrator.gate.blame import Blame, Refuse, Shrink
from orchestrator.gate.examiner import Examiner, Scope
from orchestrator.gate.inquiry import BadCache, Flaky, Inquiry, Rotten
from orchestrator.gate.landing import land
from orchestrator.gate.runner import Job, Runs
from orchestrator.gate.trials import Stack, Trial, Trials
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import batching, goal, ratchet, refusals
from orchestrator.rules.paths import Protection
from orchestrator.rules.verdicts import Objection, Request
from orchestrator.text import last_lines, one_line
from orchestrator.upstream.writer import Writer


class Gate:
    """Only the user's pushes change the code behind its back, and each makes the round in progress worthless."""

    def __init__(self, config: Config, protection: Protection, journal: Journal, writer: Writer, runner: Runs) -> None:
        self._config, self._writer, self._runner = config, writer, runner
        self._journal, self._state = journal, journal.state
        self._examiner = examiner = Examiner(config, journal.state, runner)
        self._trials = Trials(config, journal.state, writer.repository, examiner, protection)
        self._baseline = Baseline(config, journal)
        inquiry = Inquiry(examiner, config.gate.reruns)
        self._blame = Blame(journal, self._trials, inquiry)
        self._round = asyncio.Lock()  # the audit takes it to revert
        self._audit = Audit(journal, writer, examiner, inquiry, self._trials, self._baseline, self._round)
        self._waiting: dict[Request, asyncio.Future[Verdict]] = {}
        self._batch_limit: int | None = None
        self._revived: set[str] = set()  # tests for which the branch was measured again, since the last verdict
        self._user_pushes = 0  # when the present round began
        self._work_seconds: deque[float] = deque(maxlen=batching.PUSHES_REMEMBERED)

    def submit(self, request: Request, paths: Sequence[str] = ()) -> asyncio.Future[Verdict]:
        """Pushing the same thing again joins the request that is already waiting."""
        if request not in self._waiting:
            self._waiting[request] = asyncio.get_running_loop().create_future()
            self._work_seconds.append(time.time() - self._state.sessions[request.session].started)
            self._journal.record(ev.PushQueued(request.session, request.commit, tuple(paths)))
        return self._waiting[request]

    async def serve(self) -> None:
        """Until cancelled."""
        parts = [asyncio.create_task(self._serve()), asyncio.create_task(self._audit.serve())]
        try:
            await asyncio.gather(*parts)
        finally:
            for part in parts:
                part.cancel()
            await asyncio.wait(parts)
            await self._runner.close()

    async def _serve(self) -> None:
        state = self._state
        while True:
            await self._journal.until(self._has_work)
            if self._waiting and self._batch_limit is None:
                await self._gather()
            async with self._round:
                self._user_pushes = state.user_pushes
                if not state.is_measured:
                    await self._measure()
                elif self._waiting:
                    await self._judge(list(self._waiting)[: self._batch_limit or self._config.gate.batch])
                elif self._has_work():
                    await self._check_goal()

    def _has_work(self) -> bool:
        if not self._state.is_measured:  # an audit that the last run left comes first, or its regressions would stay
            return not self._state.unaudited
        return bool(self._waiting) or goal.awaits_the_gate(self._state, self._config)

    @property
    def _is_stale(self) -> bool:
        return self._user_pushes != self._state.user_pushes

    async def _gather(self) -> None:
        def is_full() -> bool:
            return len(self._waiting) >= self._config.gate.batch or batching.is_everyone_here(self._state, self._config)

        run_seconds = (self._state.suite_seconds or 0) * self._config.gate.sample / 100
        with suppress(TimeoutError):
            async with asyncio.timeout(batching.patience(self._work_seconds, run_seconds)):
                await self._journal.until(is_full)

    async def _measure(self) -> None:
        """Set the ratchet's baseline from the tip."""
        commit, is_on = self._state.tip, self._config.gate.enabled
        report = await self._examiner.run_afresh(commit, Scope(None if is_on else []), may_warm=True)
        broken = ratchet.regressions(self._state.passing, report, self._state.quarantined).broken
        flaky = (await self._examiner.run_afresh(commit, Scope())).passed.intersection(broken) if broken else ()
        if self._is_stale:
            return
        if report.breakdown:
            raise SetupError(f"the branch cannot be tested as it stands: {last_lines(report.breakdown, 12)}")
        self._runner.keep_warm()
        if flaky:
            self._baseline.quarantine(sorted(flaky), broken)
        verified = [ev.Verified(commit)] if report.results else []
        self._journal.record(*self._baseline.adopt(report, is_afresh=True), *verified)
        self._baseline.assign_tasks()

    async def _check_goal(self) -> None:
        checks = {command: command for command in self._config.goal.verify}
        report, *_ = await self._runner.run(Job(self._state.tip, [], checks=checks))
        failures = [f"`{one_line(name)}`: {last_lines(output, 4)}" for name, output in report.failed_checks.items()]
        if not self._is_stale:
            self._journal.record(ev.GoalChecked((report.breakdown,) if report.breakdown else tuple(failures)))

    async def _judge(self, batch: Sequence[Request]) -> None:
        """Each call settles a request, lowers the batch limit, or takes a test out of the ratchet."""
        stack = await self._trials.stack(batch)
        for request, reason in stack.unmergeable.items():
            await self._refuse(request, reason)
        if not stack.requests:
            return
        trial = await self._trials.test(stack)
        if trial.objection:
            await self._look_into(stack, trial)
        elif len(stack.requests) > 1 and ratchet.new_failures(self._state, trial.report):
            self._batch_limit = len(stack.requests) // 2  # one push may be breaking a test that another adds
        else:
            await self._land(stack, trial)

    async def _look_into(self, stack: Stack, trial: Trial) -> None:
        for ruling in await self._blame.rule_on(stack, trial):
            if self._is_stale:
                return
            match ruling:
                case Refuse(request, objection, is_intermittent):
                    await self._refuse(request, refusals.refusal(objection, is_intermittent), objection)
                case Shrink(limit):
                    self._batch_limit = limit
                case Flaky(tests):
                    self._baseline.quarantine(tests, trial.objection.broken)
                case Rotten(tests) if self._config.gate.is_sampled:
                    self._trials.excused.update(tests)
                case Rotten(tests):
                    await self._measure()
                    if twice := self._revived.intersection(tests):  # they pass on a clean disk, and not on a used one
                        self._baseline.quarantine(sorted(twice), trial.objection.broken)
                    self._revived.update(tests)
                case BadCache():
                    self._examiner.is_cold = True

    async def _land(self, stack: Stack, trial: Trial) -> None:
        async with self._writer.turn:
            if self._is_stale:
                return
            retired = self._trials.retired_by(stack.retires)
            done = await land(self._config, self._writer, self._state, self._baseline, stack, trial, retired)
            self._baseline.assign_tasks()
        self._runner.keep_warm()
        landed = f"Landed on {self._state.branch} as {self._state.tip[:7]}."
        for request in stack.requests:
            finished = [f"{task.id} is done." for task in request.finishes if task.id in done]
            self._settle(request, Verdict(Answer.ACCEPTED, " ".join([landed, *finished])))

    async def _refuse(self, request: Request, message: str, objection: Objection | None = None) -> None:
        session = self._state.sessions[request.session]
        if session.outcome:  # nobody is left to hear, so the task's next session gets the work and the reason
            await self._writer.rescue(session, request.commit)
        broken = (*objection.broken, *objection.clues) if objection else ()
        missing = objection.missing if objection else ()
        self._journal.record(ev.PushRefused(request.session, request.commit, message, broken, missing))
        self._settle(request, Verdict(Answer.REFUSED, message))

    def _settle(self, request: Request, verdict: Verdict) -> None:
        self._waiting.pop(request).set_result(verdict)
        self._revived.clear()
        self._batch_limit = None
