"""A run from start to end: put the parts together, recover, steer, and wind down."""

import asyncio
import os
import shutil
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.config.task_list import mark_done, parse_tasks
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.git_http import GitService
from orchestrator.door.hosts import Hosts
from orchestrator.door.passes import Pass, Passes
from orchestrator.door.server import Door
from orchestrator.errors import SetupError, SwarmError
from orchestrator.gate.gate import Gate
from orchestrator.gate.runner import Runner
from orchestrator.journal.events import GoalState, Held, RunEnded, RunStarted
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.memory.search import Index
from orchestrator.project import Address, Project
from orchestrator.rules import goal
from orchestrator.rules.conclusion import achievement, conclusion, must_stop_now
from orchestrator.rules.reviews import unreviewed
from orchestrator.sandbox.contract import SOCKET_NAME
from orchestrator.supervisor.awake import kept_awake
from orchestrator.supervisor.crew import Crew
from orchestrator.supervisor.disks import watch_disks
from orchestrator.supervisor.dispatch import Dispatcher
from orchestrator.supervisor.edits import Edits
from orchestrator.supervisor.opening import open_upstream
from orchestrator.supervisor.orders import Orders
from orchestrator.supervisor.plan import Plan, Run
from orchestrator.supervisor.rescue import secure_all
from orchestrator.supervisor.scribe import keep_pages, write_pages
from orchestrator.views.overview import overview
from orchestrator.views.status import remember, rendered
from orchestrator.waiting import at_most

FAREWELL_SECONDS = 20  # how long sessions may go on once the goal is achieved
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOPPED = RunEnded(GoalState.PAUSED, "stopped, with all work saved. `swarm run` resumes.")


class Supervisor:
    """The caller holds the project's lock."""

    def __init__(self, plan: Plan, on_open: Callable[[Journal], None]) -> None:
        self._plan, self._on_open = plan, on_open
        self._ending: RunEnded | None = None
        self._error: BaseException | None = None

    async def supervise(self) -> State:
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, self._interrupt)
        with kept_awake(), closing(Journal(self._plan.project.journal)) as journal:
            async with self._assembled(journal) as run:
                dispatcher, edits = Dispatcher(run), Edits(run)
                edits.list_tasks()
                self._admit_the_user(run, edits)
                await self._recover(run, dispatcher)
                journal.record(_start_of(self._plan), *[Held()] * self._plan.is_held)
                await self._work(run, dispatcher, edits)
                await self._wind_down(run, dispatcher)
        remember(self._plan.project, journal.state, (journal.state.events, journal.state.time))
        if self._error:
            raise self._error
        return journal.state

    @asynccontextmanager
    async def _assembled(self, journal: Journal) -> AsyncIterator[Run]:
        plan, settings, passes = self._plan, replace(self._plan.settings), Passes()
        self._writer = writer = await open_upstream(plan.project, journal, plan.source)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(plan.backend.opened())
            gateway = None
            if settings.providers:
                gateway = Gateway(settings, journal, lambda why: self._fail(SetupError(why)))
                stack.push_async_callback(gateway.close)
            folder = _door_folder(plan.project, stack)
            git = GitService(writer.repository, journal.state, settings.config.gate.max_push)
            hosts = Hosts(settings.config.sandbox.allow, journal.record)
            hosts.logins = settings.logins
            await stack.enter_async_context(Door(passes, git, hosts, gateway).open(folder / SOCKET_NAME))
            gates = plan.gate_settings or settings
            runner = Runner(gates, journal.state.branch, plan.backend, passes, folder, plan.hidden)
            gate = Gate(gates, journal, writer, runner)
            index = stack.enter_context(closing(Index(plan.project, journal.state)))
            self._on_open(journal)
            yield Run(plan, settings, journal, writer, gate, passes, folder, hosts, gateway, index)

    def _admit_the_user(self, run: Run, edits: Edits) -> None:
        def follow() -> None:
            if run.state.goal_state is GoalState.PURSUING:
                edits.follow()

        async def search(query: str) -> str:
            return run.index.search(query)

        async def status(as_json: bool) -> str:
            return rendered(overview(run.state, True, time.time()), as_json)

        calls = Orders(run.journal, True, follow).calls()
        calls.update(land=self.land, stop=self.stop, search=search, status=status)
        run.plan.project.announce(Address(os.getpid(), str(run.door / SOCKET_NAME), run.passes.issue(Pass(calls))))

    async def _recover(self, run: Run, dispatcher: Dispatcher) -> None:
        last = run.state.run
        if last and run.state.open_sessions and last.sandbox != self._plan.backend.kind:
            raise SetupError(
                f"the last run left unsaved work. Run once with `sandbox.kind: {last.sandbox}` to save it."
            )
        await secure_all(run, "the supervisor was killed", retry_kept=True)
        await dispatcher.release_ended()

    async def _work(self, run: Run, dispatcher: Dispatcher, edits: Edits) -> None:
        crew = Crew(run, dispatcher)
        jobs = [self._steer(run, dispatcher, edits), dispatcher.serve(), crew.serve(), run.gate.serve()]
        jobs += [watch_disks(run), run.writer.keep_packed(), keep_pages(run), run.journal.keep_awake()]
        jobs += [run.gateway.throttle.keep_time()] if run.gateway else []
        staff = [asyncio.create_task(job) for job in jobs]
        await asyncio.wait(staff, return_when=asyncio.FIRST_COMPLETED)
        async with run.writer.turn:  # so that none is cut short in the middle of a landing
            for task in staff:
                task.cancel()
            seats = crew.dismiss()
        for outcome in await asyncio.gather(*staff, *seats, return_exceptions=True):
            if isinstance(outcome, Exception):
                self._fail(outcome)

    async def _steer(self, run: Run, dispatcher: Dispatcher, edits: Edits) -> None:
        """Reconcile, then decide, on every change and twice a second."""
        state = run.state
        last_unachieved = time.monotonic()
        while not self._ending:
            change = run.journal.next_change()
            if run.journal.failure:
                raise run.journal.failure
            await dispatcher.release_ended()
            edits.follow()
            now = time.monotonic()
            if not goal.is_achieved(state, run.config):
                last_unachieved = now
                self._stop(must_stop_now(state, run.config, run.journal.seconds()))
            elif now - last_unachieved > FAREWELL_SECONDS:
                self._stop(achievement(state, run.config))
            if conclusion(state, run.config):
                async with run.writer.turn:  # a landing that is under way may yet bring tasks
                    self._stop(conclusion(state, run.config))
            await at_most(0 if self._ending else 0.5, change.wait())

    async def _wind_down(self, run: Run, dispatcher: Dispatcher) -> None:
        if run.gateway:
            await run.gateway.close()
        await secure_all(run, "the run was stopped", retry_kept=False)
        await dispatcher.release_ended()
        await self._mark_done(run)
        await write_pages(run)
        ending = self._ending or STOPPED
        if ending.state is GoalState.ACHIEVED and not goal.is_achieved(run.state, run.config):
            ending = STOPPED  # a last push undid it
        run.journal.record(ending)

    async def _mark_done(self, run: Run) -> None:
        """Once, at the end, so that it cannot collide with the user's edits."""
        state, path, writer = run.state, run.config.tasks, run.writer
        async with writer.turn:
            if not self._plan.files or (content := writer.repository.read(state.tip, path)) is None:
                return
            with suppress(SetupError):  # a list that the user has broken is left as it is
                parse_tasks(content, path)
                unsure = {task for push in state.unaudited for task in push.tasks}  # they may yet be reverted
                unsure.update(goal.unverified(state, run.config), unreviewed(state, run.config))
                if (marked := mark_done(content, state.done.keys() - unsure)) != content:
                    await writer.write("Mark finished tasks as passing", {path: marked})

    async def land(self, commit: str) -> bool:
        return await self._writer.land_for_user(commit)

    async def stop(self) -> None:
        self._stop(STOPPED)

    def _interrupt(self) -> None:
        self._plan.say("Saving the agents' work and stopping. Ctrl-C again quits at once; the next run then saves it.")
        self._stop(STOPPED)
        asyncio.get_running_loop().remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def _stop(self, ending: RunEnded | None) -> None:
        self._ending = self._ending or ending

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self._stop(RunEnded(GoalState.PAUSED, str(error) if isinstance(error, SwarmError) else repr(error)))


def _start_of(plan: Plan) -> RunStarted:
    config, providers = plan.settings.config, plan.settings.all_providers
    money = (config.budget.usd, all(provider.is_subscription for provider in providers)) if providers else (None, False)
    return RunStarted(
        config.goal.outcome,
        config.agents,
        plan.agent_label,
        plan.backend.kind,
        *money,
        bool(config.evaluator),
        config.budget.hours,
        plan.settings.routing,
    )


def _door_folder(project: Project, stack: AsyncExitStack) -> Path:
    """In the temporary folder, because a socket's path can be only about 100 bytes long."""
    if (stale := project.address()) and (old := Path(stale.socket).parent.parent).name.startswith(
        f"swarm-{project.id}"
    ):
        shutil.rmtree(old, ignore_errors=True)
    private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=f"swarm-{project.id}-")))
    stack.callback(project.announce, None)
    (private / "door").mkdir()
    (private / "door").chmod(0o755)
    return private / "door"
