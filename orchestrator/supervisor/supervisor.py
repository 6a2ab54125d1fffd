"""A run from start to end: put the parts together, recover, steer, and wind down."""

import asyncio
import os
import shutil
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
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
from orchestrator.journal.events import GoalState, RunEnded, RunStarted, TasksListed
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.project import Address, Project
from orchestrator.rules import goal
from orchestrator.sandbox.contract import SOCKET_NAME
from orchestrator.supervisor.disks import watch_disks
from orchestrator.supervisor.dispatch import Dispatcher
from orchestrator.supervisor.opening import open_upstream
from orchestrator.supervisor.plan import Plan, Run
from orchestrator.supervisor.rescue import secure_all
from orchestrator.supervisor.seat import keep_seat
from orchestrator.tasks import Task

FAREWELL_SECONDS = 20  # how long sessions may go on once the goal is achieved
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOPPED = RunEnded(GoalState.PAUSED, "stopped, with all work saved. `swarm run` resumes.")


class Supervisor:
    """The caller holds the project's lock."""

    def __init__(self, plan: Plan, on_open: Callable[[Journal], None]) -> None:
        self._plan, self._on_open = plan, on_open
        self._ending: RunEnded | None = None
        self._error: BaseException | None = None
        self._listed: tuple[Task, ...] | None = None

    async def supervise(self) -> State:
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, self._interrupt)
        with closing(Journal(self._plan.project.journal)) as journal:
            async with self._assembled(journal) as run:
                dispatcher = Dispatcher(run)
                self._list_tasks(run)
                await self._recover(run, dispatcher)
                journal.record(_start_of(self._plan))
                await self._work(run, dispatcher)
                await self._wind_down(run, dispatcher)
        if self._error:
            raise self._error
        return journal.state

    @asynccontextmanager
    async def _assembled(self, journal: Journal) -> AsyncIterator[Run]:
        plan, config, passes = self._plan, self._plan.config, Passes()
        self._writer = writer = await open_upstream(plan.project, journal, plan.source)
        async with AsyncExitStack() as stack:
            gateway = None
            if plan.provider:
                gateway = Gateway(plan.provider, config, journal, lambda why: self._fail(SetupError(why)))
                stack.push_async_callback(gateway.close)
            folder = _door_folder(plan.project, stack)
            git = GitService(writer.repository, journal.state, config.gate.max_push)
            await stack.enter_async_context(
                Door(passes, git, Hosts(config.sandbox.allow, journal.record), gateway).open(folder / SOCKET_NAME)
            )
            token = passes.issue(Pass({"land": self.land, "stop": self.stop}))
            plan.project.announce(Address(os.getpid(), str(folder / SOCKET_NAME), token))
            runner = Runner(config, journal.state.branch, plan.backend, passes, folder, plan.hidden)
            gate = Gate(config, plan.protection, journal, writer, runner)
            self._on_open(journal)
            yield Run(plan, journal, writer, gate, passes, folder, gateway)

    async def _recover(self, run: Run, dispatcher: Dispatcher) -> None:
        last = run.state.run
        if last and run.state.open_sessions and last.sandbox != self._plan.backend.kind:
            raise SetupError(
                f"the last run left unsaved work. Run once with `sandbox.kind: {last.sandbox}` to save it."
            )
        await secure_all(run, "the supervisor was killed", retry_kept=True)
        await dispatcher.release_ended()

    async def _work(self, run: Run, dispatcher: Dispatcher) -> None:
        duties = [watch_disks(run), run.gate.serve(), self._steer(run, dispatcher), run.writer.keep_packed()]
        duties += [run.gateway.throttle.keep_time()] if run.gateway else []
        staff = [asyncio.create_task(duty) for duty in duties]
        names = [f"agent-{number:02}" for number in range(1, run.config.agents + 1)]
        seats = [asyncio.create_task(keep_seat(run, dispatcher, name)) for name in names]
        await asyncio.wait([*staff, *seats], return_when=asyncio.FIRST_COMPLETED)
        run.stopping.set()
        async with run.writer.turn:  # so that none is cut short in the middle of a landing
            for task in staff:
                task.cancel()
        for outcome in await asyncio.gather(*staff, *seats, return_exceptions=True):
            if isinstance(outcome, Exception):
                self._fail(outcome)

    async def _steer(self, run: Run, dispatcher: Dispatcher) -> None:
        """Reconcile, then decide, on every change and twice a second."""
        state, config = run.state, run.config
        last_unachieved = time.monotonic()
        while not self._ending:
            change = run.journal.next_change()
            await dispatcher.release_ended()
            self._list_tasks(run)
            now = time.monotonic()
            if not goal.is_achieved(state, config):
                last_unachieved = now
                self._stop(goal.must_stop_now(state, config, state.seconds_at(time.time())))
            elif now - last_unachieved > FAREWELL_SECONDS:
                self._stop(goal.achievement(state, config))
            if goal.conclusion(state, config):
                async with run.writer.turn:  # a landing that is under way may yet bring tasks
                    self._stop(goal.conclusion(state, config))
            with suppress(TimeoutError):
                await asyncio.wait_for(change.wait(), 0 if self._ending else 0.5)

    async def _wind_down(self, run: Run, dispatcher: Dispatcher) -> None:
        if run.gateway:
            await run.gateway.close()
        await secure_all(run, "the run was stopped", retry_kept=False)
        await dispatcher.release_ended()
        await self._mark_done(run)
        ending = self._ending or STOPPED
        if ending.state is GoalState.ACHIEVED and not goal.is_achieved(run.state, run.config):
            ending = STOPPED  # a last push undid it
        run.journal.record(ending)

    async def _mark_done(self, run: Run) -> None:
        """Once, at the end, so that it cannot collide with the user's edits."""
        path, writer = self._plan.task_file, run.writer
        async with writer.turn:
            if not path or (content := writer.repository.read(run.state.tip, path)) is None:
                return
            with suppress(SetupError):  # a list that the user has broken is left as it is
                parse_tasks(content, path)
                unsure = {task for push in run.state.unaudited for task in push.tasks}  # they may yet be reverted
                unsure.update(goal.unverified(run.state, run.config))
                marked = mark_done(content, run.state.done.keys() - unsure)
                tree = writer.repository.tree_with(run.state.tip, path, writer.repository.store(marked))
                await writer.advance("Mark finished tasks as passing", layout=writer.repository.split(tree))

    def _list_tasks(self, run: Run) -> None:
        tasks = self._plan.agenda.tasks(run.state, run.writer.repository)
        if tasks is not self._listed and tasks != self._listed:
            run.journal.record(TasksListed(tasks))
        self._listed = tasks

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
    config, provider = plan.config, plan.provider
    money = (config.budget.usd, provider.is_subscription) if provider else (None, False)
    return RunStarted(config.goal.outcome, config.agents, plan.agent_label, plan.backend.kind, *money)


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
