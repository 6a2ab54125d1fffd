"""The queue. Whatever waits is tested together, and the tree that was tested is the tree that lands."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.config.schema import Config
from orchestrator.door.passes import Answer, Verdict
from orchestrator.errors import SetupError
from orchestrator.gate.runner import Job, Runner
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import goal, ratchet, verdicts
from orchestrator.rules.failures import failure_tasks
from orchestrator.rules.paths import Protection
from orchestrator.rules.ratchet import Report
from orchestrator.rules.verdicts import Objection, Request
from orchestrator.text import counted, last_lines, one_line
from orchestrator.upstream.writer import Writer


@dataclass(frozen=True)
class Stack:
    """Requests merged in order onto the tip. `commits[n]` holds the first n of them."""

    requests: Sequence[Request]
    commits: Sequence[str]


class Gate:
    def __init__(
        self, config: Config, protection: Protection, journal: Journal, writer: Writer, runner: Runner
    ) -> None:
        self._config, self._protection, self._writer, self._runner = config, protection, writer, runner
        self._journal, self._state = journal, journal.state
        self._waiting: dict[Request, asyncio.Future[Verdict]] = {}
        self._batch_limit: int | None = None

    def submit(self, request: Request) -> asyncio.Future[Verdict]:
        """Pushing the same thing again joins the request that is already waiting."""
        if request not in self._waiting:
            self._waiting[request] = asyncio.get_running_loop().create_future()
            self._journal.record(ev.PushQueued(request.session, request.commit))
        return self._waiting[request]

    async def serve(self) -> None:
        while True:
            await self._journal.until(lambda: self._waiting or goal.awaits_the_gate(self._state, self._config))
            if not self._state.is_measured:
                await self._measure()
            elif self._waiting:
                await self._judge(list(self._waiting)[: self._batch_limit])
            else:
                await self._check_goal()

    async def _measure(self) -> None:
        """Set the ratchet's baseline from the tip."""
        version = self._state.user_pushes
        report = await self._runner.run(
            Job(self._state.tip, self._whole_suite(), {"set-up": ":"} if self._config.sandbox.setup else {})
        )
        if version != self._state.user_pushes:
            return
        if report.breakdown:
            raise SetupError(f"the branch cannot be tested as it stands: {last_lines(report.breakdown, 12)}")
        lost = ratchet.regressions(self._state.passing, report).tests
        retired = [ev.Retired(tuple(lost), "they do not pass on the branch itself")] if lost else []
        self._runner.keep_warm()
        self._journal.record(*retired, *self._results(report, finishing=()))

    async def _check_goal(self) -> None:
        version, commands = self._state.user_pushes, self._config.goal.verify
        report = await self._runner.run(Job(self._state.tip, [], {command: command for command in commands}))
        failures = [f"`{one_line(name)}`: {last_lines(output, 4)}" for name, output in report.failed_checks.items()]
        if version == self._state.user_pushes:
            self._journal.record(ev.GoalChecked((report.breakdown,) if report.breakdown else tuple(failures)))

    async def _judge(self, batch: Sequence[Request]) -> None:
        """Each call settles a request, or lowers the batch limit for the next."""
        version = self._state.user_pushes
        stack = await self._stack(batch)
        if not stack.requests:
            return
        report, objection = await self._test(stack.commits[-1], stack.requests)
        if len(stack.requests) > 1 and not objection and ratchet.new_failures(self._state, report):
            self._batch_limit = len(stack.requests) // 2  # one push may be breaking a test that another adds
        elif not objection:
            await self._land(stack, report, version)
        elif blamed := await self._culprit(stack, objection):
            request, objection = blamed
            if await self._branch_still_passes(stack.commits[0], objection.lost) and version == self._state.user_pushes:
                await self._refuse(request, verdicts.refusal(objection), objection)

    async def _stack(self, batch: Sequence[Request]) -> Stack:
        """A request that conflicts only with one ahead of it waits: that one may not land."""
        repository = self._writer.repository
        requests: list[Request] = []
        commits = [self._state.tip]
        for request in batch:
            merge = await asyncio.to_thread(repository.merge, commits[-1], request.commit)
            if not merge.conflicts:
                parents = [commits[-1], request.commit]
                commits.append(await asyncio.to_thread(repository.commit, merge.tree, parents, "Try a push"))
                requests.append(request)
            elif not requests:
                await self._refuse(request, verdicts.conflict(merge.conflicts, self._state.branch))
        return Stack(requests, commits)

    async def _test(
        self, commit: str, requests: Sequence[Request], only: Objection | None = None
    ) -> tuple[Report, Objection]:
        """Run everything that these requests have to pass, or only what `only` found failing."""
        finishing = [task for request in requests for task in request.finishes]
        required = set(self._state.passing) - self._retired_by(requests)
        tests = self._whole_suite() if any(request.has_work for request in requests) else []
        if only is not None and not only.breakdown:
            finishing = [task for task in finishing if task.id in only.unverified or task.id in only.unfinished]
            tests = sorted(required.intersection(only.lost))
        if any(map(verdicts.is_judged_by_tests, finishing)):
            tests = None
        report = await self._runner.run(Job(commit, tests, {task.id: task.verify for task in finishing if task.verify}))
        return report, verdicts.objection(self._state, required if tests is None else set(tests), finishing, report)

    async def _culprit(self, stack: Stack, objection: Objection) -> tuple[Request, Objection] | None:
        """A request that fails all by itself. If it takes company to fail, those ahead of it go first."""
        requests = stack.requests
        if len(requests) == 1:
            return requests[0], objection
        failed = {*objection.unverified, *objection.unfinished}
        suspects = [n for n, request in enumerate(requests) if any(task.id in failed for task in request.finishes)]
        passes, fails = (suspects[0], suspects[0] + 1) if suspects else (0, len(requests))
        while fails - passes > 1:
            middle = (passes + fails) // 2
            _, found = await self._test(stack.commits[middle], requests[:middle], only=objection)
            passes, fails = (passes, middle) if found else (middle, fails)
        alone = await self._stack([requests[passes]]) if passes else Stack(requests[:1], stack.commits[:2])
        if alone.requests:
            _, found = await self._test(alone.commits[-1], alone.requests, only=objection)
            if found:
                return requests[passes], found
            self._batch_limit = passes or len(requests) // 2
        return None

    async def _branch_still_passes(self, tip: str, tests: Sequence[str]) -> bool:
        """A test that has begun to fail on the branch itself is no push's fault."""
        if tests and ratchet.regressions(tests, await self._runner.run(Job(tip, tests, {}))).tests:
            await self._measure()  # the whole suite, since some tests pass only in company
        return any(test in self._state.passing for test in tests) or not tests

    async def _land(self, stack: Stack, report: Report, version: int) -> None:
        requests = stack.requests
        async with self._writer.turn:
            if version != self._state.user_pushes:
                return
            # A task that was released while its push waited is no longer this push's to finish.
            done = {
                task.id: ev.TaskDone(task.id, request.session, verified=bool(task.verify or task.tests))
                for request in requests
                for task in request.finishes
                if task.id in self._state.claims and self._state.claims[task.id].session == request.session
            }
            events: list[ev.Event] = [ev.PushLanded(r.session, r.commit, r.subject) for r in requests]
            events += done.values()
            if retired := ratchet.regressions(self._retired_by(requests), report).tests if report.results else []:
                events.append(ev.Retired(tuple(sorted(retired)), "a commit retired them"))
            if self._config.gate.enabled and any(request.has_work for request in requests):
                events += self._results(report, finishing=done)
            layout = await self._writer.with_code_of(stack.commits[-1])
            merged = [request.commit for request in requests]
            tip = await self._writer.advance(self._message(requests), events, layout=layout, merged=merged)
        self._runner.keep_warm()
        for request in requests:
            finished = "".join(f" {task.id} is done." for task in request.finishes if task.id in done)
            self._settle(request, Verdict(Answer.ACCEPTED, f"Landed on {self._state.branch} as {tip[:7]}.{finished}"))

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

    def _results(self, report: Report, finishing: Sequence[str] | dict[str, ev.TaskDone]) -> list[ev.Event]:
        events: list[ev.Event] = [ratchet.measured(self._state, report)]
        if self._config.failure_tasks and (report.causes or self._state.failing):
            events.append(ev.FailuresAssigned(failure_tasks(self._state, report.causes, finishing)))
        return events

    def _whole_suite(self) -> list[str] | None:
        return None if self._config.gate.enabled else []

    def _retired_by(self, requests: Sequence[Request]) -> set[str]:
        patterns = [pattern for request in requests for pattern in request.retires]
        return ratchet.retirable(self._state.passing, patterns, self._protection)

    def _message(self, requests: Sequence[Request]) -> str:
        subject = requests[0].subject if len(requests) == 1 else counted(len(requests), "push").replace("hs", "hes")
        lines = [f"{self._state.sessions[request.session].holder}: {request.subject}" for request in requests]
        return "\n".join([f"Land {subject}" if len(requests) > 1 else f"Land: {subject}", "", *lines])
