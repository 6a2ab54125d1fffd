"""The queue. Whatever waits is tested together, and the tree that was tested is the tree that lands."""

import asyncio
import time
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress

from orchestrator.config.schema import Config
from orchestrator.door.passes import Answer, Verdict
from orchestrator.errors import SetupError
from orchestrator.gate.runner import Job, Runner
from orchestrator.gate.trials import Stack, Trial, Trials
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import batching, goal, ratchet, verdicts
from orchestrator.rules.failures import failure_tasks
from orchestrator.rules.paths import Protection
from orchestrator.rules.ratchet import Report
from orchestrator.rules.verdicts import Objection, Request
from orchestrator.text import last_lines, one_line
from orchestrator.upstream.writer import Writer


class Gate:
    """Only the user's pushes change the code behind its back, and each makes the run in progress worthless."""

    def __init__(
        self, config: Config, protection: Protection, journal: Journal, writer: Writer, runner: Runner
    ) -> None:
        self._config, self._writer, self._runner = config, writer, runner
        self._journal, self._state = journal, journal.state
        self._trials = Trials(journal.state, writer.repository, runner, protection, config.gate.enabled)
        self._waiting: dict[Request, asyncio.Future[Verdict]] = {}
        self._batch_limit: int | None = None
        self._user_pushes = 0  # when the present round began
        self._latest = Report()  # of the whole suite, on the tip
        self._work_seconds: deque[float] = deque(maxlen=batching.PUSHES_REMEMBERED)

    def submit(self, request: Request) -> asyncio.Future[Verdict]:
        """Pushing the same thing again joins the request that is already waiting."""
        if request not in self._waiting:
            self._waiting[request] = asyncio.get_running_loop().create_future()
            self._work_seconds.append(time.time() - self._state.sessions[request.session].started)
            self._journal.record(ev.PushQueued(request.session, request.commit))
        return self._waiting[request]

    async def serve(self) -> None:
        """Until cancelled."""
        try:
            await self._serve()
        finally:
            await self._runner.close()

    async def _serve(self) -> None:
        while True:
            await self._journal.until(lambda: self._waiting or goal.awaits_the_gate(self._state, self._config))
            if self._waiting and self._batch_limit is None:
                await self._gather()
            self._user_pushes = self._state.user_pushes
            if not self._state.is_measured:
                await self._measure()
            elif self._waiting:
                await self._judge(list(self._waiting)[: self._batch_limit])
            else:
                await self._check_goal()

    @property
    def _is_stale(self) -> bool:
        return self._user_pushes != self._state.user_pushes

    async def _gather(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(batching.patience(self._work_seconds, self._state.suite_seconds or 0)):
                await self._journal.until(lambda: batching.is_everyone_here(self._state, self._config))

    async def _measure(self) -> None:
        """Set the ratchet's baseline from the tip. Even with no tests, this shows whether the set-up works."""
        checks = {"set-up": "true"} if self._config.sandbox.setup else {}
        report = await self._runner.run(Job(self._state.tip, None if self._config.gate.enabled else [], checks))
        if self._is_stale:
            return
        if report.breakdown:
            raise SetupError(f"the branch cannot be tested as it stands: {last_lines(report.breakdown, 12)}")
        lost = ratchet.regressions(self._state.passing, report).tests
        retired = [ev.Retired(tuple(lost), "they do not pass on the branch itself")] if lost else []
        self._runner.keep_warm()
        self._latest = report
        self._journal.record(*retired, ratchet.measured(self._state, report), *self._failure_tasks(finishing=()))

    async def _check_goal(self) -> None:
        checks = {command: command for command in self._config.goal.verify}
        report = await self._runner.run(Job(self._state.tip, [], checks))
        failures = [f"`{one_line(name)}`: {last_lines(output, 4)}" for name, output in report.failed_checks.items()]
        if not self._is_stale:
            self._journal.record(ev.GoalChecked((report.breakdown,) if report.breakdown else tuple(failures)))

    async def _judge(self, batch: Sequence[Request]) -> None:
        """Each call settles a request, or lowers the batch limit for the next."""
        stack = await self._trials.stack(batch)
        for request, reason in stack.unmergeable.items():
            await self._refuse(request, reason)
        if not stack.requests:
            return
        trial = await self._trials.test(stack)
        if trial.objection:
            await self._find_culprit(stack, trial.objection)
        elif len(stack.requests) > 1 and ratchet.new_failures(self._state, trial.report):
            self._batch_limit = len(stack.requests) // 2  # one push may be breaking a test that another adds
        else:
            await self._land(stack, trial)

    async def _find_culprit(self, stack: Stack, objection: Objection) -> None:
        """Only a push that fails by itself is refused. If it takes company to fail, those ahead of it go first."""
        position = await self._trials.suspect(stack, objection)
        request = stack.requests[position]
        if len(stack.requests) > 1:
            alone = await self._trials.stack([request])
            objection = (await self._trials.test(alone, only=objection)).objection if alone.requests else Objection()
        if not objection:
            self._batch_limit = position or len(stack.requests) // 2
            return
        if await self._trials.fail_on_the_tip(objection.lost):
            await self._measure()  # the whole suite, since some tests pass only in company
        if all(test in self._state.passing for test in objection.lost) and not self._is_stale:
            await self._refuse(request, verdicts.refusal(objection), objection)

    async def _land(self, stack: Stack, trial: Trial) -> None:
        async with self._writer.turn:
            if self._is_stale:
                return
            done = {
                event.task: event for request in stack.requests for event in verdicts.finished(self._state, request)
            }
            events: list[ev.Event] = [ev.PushLanded(r.session, r.commit, r.subject) for r in stack.requests]
            events += done.values()
            if trial.is_of_whole_suite:
                if retired := ratchet.regressions(self._trials.retired_by(stack), trial.report).tests:
                    events.append(ev.Retired(tuple(sorted(retired)), "a commit retired them"))
                events.append(ratchet.measured(self._state, trial.report))
                self._latest = trial.report
            await self._writer.advance(
                verdicts.landing_message(self._state, stack.requests),
                [*events, *self._failure_tasks(finishing=done)],
                layout=await self._writer.with_code_of(stack.commits[-1]),
                merged=[request.commit for request in stack.requests],
            )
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
        self._batch_limit = None

    def _failure_tasks(self, finishing: Collection[str]) -> list[ev.Event]:
        if self._config.failure_tasks and (self._latest.causes or self._state.failing):
            return [ev.FailuresAssigned(failure_tasks(self._state, self._latest, finishing))]
        return []
