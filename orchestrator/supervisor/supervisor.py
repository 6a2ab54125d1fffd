"""A run from start to end: put the parts together, recover, reconcile, and wind down."""

import asyncio
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from orchestrator import debug_log
from orchestrator.concurrency import at_most, task_group, until_either
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.git_http import GitService
from orchestrator.door.host_proxy import HostProxy
from orchestrator.door.routes import Holder, permissions_for
from orchestrator.door.server import Door
from orchestrator.door.tokens import TokenRegistry
from orchestrator.errors import SetupError, SwarmError
from orchestrator.gate.gate import Gate
from orchestrator.gate.own_files import OwnCommit
from orchestrator.gate.runner import Runner
from orchestrator.journal.events import MARKS, NOTES, GoalState, PilotStarted, RunEnded, RunStarted, TeamPaused
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.memory.search import Index
from orchestrator.project import Address, Project
from orchestrator.rules import goal, pilot
from orchestrator.rules.run_end import ERRAND_OVER, achievement, conclusion, is_gate_idle, must_stop_now
from orchestrator.sandbox.contract import SOCKET_NAME, SandboxError
from orchestrator.supervisor import dispatcher as dispatching
from orchestrator.supervisor.agent_pool import AgentPool
from orchestrator.supervisor.agent_slot import SlotRunner
from orchestrator.supervisor.auto_notes import SUBJECT, NotePages
from orchestrator.supervisor.awake import kept_awake
from orchestrator.supervisor.control_api import ControlApi
from orchestrator.supervisor.disk_monitor import DiskMonitor
from orchestrator.supervisor.each_tasks import EachTasks
from orchestrator.supervisor.errands import Errands
from orchestrator.supervisor.gate_workers import GateWorkers
from orchestrator.supervisor.push_api import PushApi
from orchestrator.supervisor.queue_keeper import QueueKeeper
from orchestrator.supervisor.reloader import Reloader
from orchestrator.supervisor.remote_sync import RemoteSync
from orchestrator.supervisor.rescuer import Rescuer
from orchestrator.supervisor.run_spec import RunSpec
from orchestrator.supervisor.sandboxes import Sandboxes
from orchestrator.supervisor.session_starter import SessionStarter
from orchestrator.supervisor.task_control import TaskControl
from orchestrator.supervisor.upstream_setup import complete_upstream, open_upstream
from orchestrator.upstream.marks import mark_commits
from orchestrator.views.overview import overview
from orchestrator.views.status import remember, rendered

STOP_SECONDS = 10  # how long a stop waits for the tests of the notes and the marks
FAREWELL_SECONDS = 20  # how long sessions may go on once the goal is achieved
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOPPED = RunEnded(GoalState.STOPPED, "all work is saved. `swarm run` resumes.")


class Supervisor:
    """The caller holds the project's lock. A `state` that it has read already saves reading the journal again."""

    def __init__(self, run_spec: RunSpec, on_open: Callable[[Journal], None], state: State | None = None) -> None:
        self._run_spec, self._on_open, self._known = run_spec, on_open, state
        self._project, self._settings = run_spec.project, replace(run_spec.settings)
        self._ending: RunEnded | None = None
        self._error: BaseException | None = None
        self._is_hurried = asyncio.Event()  # by the user, or by an error
        self._is_finishing = False

    async def supervise(self) -> State:
        self._catch_signals()
        async with AsyncExitStack() as stack:
            stack.enter_context(kept_awake())
            self._journal = stack.enter_context(closing(Journal(self._project.journal, self._known)))
            self._journal.listeners.append(debug_log.event)
            self._state = state = self._journal.state
            await self._assemble(stack)
            self._reloader.list_tasks()
            self._admit_the_user()
            await self._recover()
            await self._expand_each()
            await until_either(self._remote.start(), self._is_hurried.wait())
            limits = [TeamPaused()] * self._run_spec.is_paused + [PilotStarted(())] * bool(self._run_spec.pilot)
            self._journal.record(_start_of(self._run_spec), *limits)
            await self._queue_keeper.resubmit()
            await self._work()
            await self._wind_down()
        remember(self._project, state, (state.events, state.time))
        if self._error:
            raise self._error
        return state

    async def land(self, commit: str, is_branch_tip: bool = False) -> bool | None:
        return await self._gate.user_pushes.land(commit, is_branch_tip, self._settings.config.gate.wait)

    async def stop(self) -> None:
        self._stop(STOPPED)

    async def finish(self) -> None:
        """An errand's run ends once the gate has nothing more to say."""
        self._is_finishing = True
        self._journal.wake()

    async def search(self, query: str) -> str:
        return self._index.search(query)

    async def status(self, as_json: bool) -> str:
        return rendered(overview(self._state, True, time.time()), as_json)

    async def _assemble(self, stack: AsyncExitStack) -> None:
        """The one place that knows all of the parts. Each is given only what it uses."""
        run_spec, project, settings, journal = self._run_spec, self._project, self._settings, self._journal
        backend, tokens = run_spec.backend, TokenRegistry()
        self._writer = writer = await open_upstream(project, journal, run_spec.source, run_spec.say)
        await asyncio.to_thread(complete_upstream, writer.repository, journal.state, run_spec)
        await stack.enter_async_context(backend.opened())
        self._gateway = gateway = Gateway(settings, journal, self._give_up) if settings.providers else None
        if gateway:
            stack.push_async_callback(gateway.close)
        folder = _door_folder(project, stack)
        git = GitService(writer.repository, journal.state, settings.config.gate.max_push)
        hosts = HostProxy(settings.config.sandbox.allow, journal.record)
        hosts.logins = settings.logins
        await stack.enter_async_context(Door(tokens, git, hosts, gateway).open(folder / SOCKET_NAME))
        gate_settings = run_spec.gate_settings or settings
        self._runner = runner = Runner(
            gate_settings, journal.state.git.branch, backend, tokens, folder, run_spec.hidden
        )
        self._workers = GateWorkers(settings, backend.headroom, journal.wake)
        self._gate = Gate(gate_settings, journal, writer, runner, self._workers.count, self._own_commits)
        self._index = index = stack.enter_context(closing(Index(project, journal.state)))
        self._sandboxes = sandboxes = Sandboxes(settings, journal.state.git.branch, backend, tokens, folder)
        self._dispatcher = dispatcher = dispatching.Dispatcher(settings, journal, writer, project.logs)
        self._queue_keeper = QueueKeeper(settings, journal, writer, self._gate, dispatcher)
        self._rescuer = Rescuer(settings, journal, writer, sandboxes)
        stack.push_async_callback(runner.close)
        self._each = EachTasks(settings, journal, writer.repository, runner) if run_spec.files else None
        self._reloader = Reloader(run_spec, settings, journal, writer.repository, hosts, self._each)
        self._remote = RemoteSync(settings, journal, writer, self._gate.user_pushes, project, run_spec.source.root)
        self._pages = NotePages(settings, journal)
        self._disks = DiskMonitor(settings, journal, backend, project.state, sandboxes.oversized)
        pushes = PushApi(settings, journal, writer, self._gate, takes_checkpoints=backend.loses_disks)
        self._errands = errands = Errands(settings, journal, index, self._gate.reverter)
        starter = SessionStarter(
            run_spec, settings, journal, writer, index, gateway, sandboxes, dispatcher, pushes, errands.terminals
        )
        self._slots = SlotRunner(settings, sandboxes, dispatcher, starter, self._rescuer)
        self._on_open(journal)

    def _admit_the_user(self) -> None:
        def follow() -> None:
            if self._state.goal.state is GoalState.PURSUING:
                self._reloader.follow()

        apis = (ControlApi(self._journal, True, follow), TaskControl(self._journal, True), self._errands, self)
        token = self._sandboxes.tokens.issue(permissions_for(Holder.USER, *apis))
        self._project.announce(Address(os.getpid(), str(self._sandboxes.door / SOCKET_NAME), token))

    async def _recover(self) -> None:
        last = self._state.run
        if last and self._state.team.open_sessions and last.sandbox != self._run_spec.backend.kind:
            raise SetupError(
                f"the last run left unsaved work. Run once with `sandbox.kind: {last.sandbox}` to save it."
            )
        await self._rescuer.rescue_all("the supervisor was killed", retry_kept=True)
        await self._dispatcher.release_ended()

    async def _work(self) -> None:
        async with task_group() as group:

            def start(job: Coroutine[None, None, None]) -> asyncio.Task[None]:
                return group.create_task(self._guarded(job))

            pool = AgentPool(self._settings, self._journal, self._slots, start)
            jobs = [self._reconcile(), self._dispatcher.serve(), pool.serve(), self._gate.serve(), self._disks.serve()]
            jobs += [self._writer.keep_packed(), self._pages.serve(self._gate.land_notes), self._journal.keep_awake()]
            jobs += [self._queue_keeper.serve(), self._remote.serve()]
            jobs += [self._gateway.throttle.keep_time()] if self._gateway else []
            services = [start(job) for job in (*jobs, self._workers.serve())]
            await asyncio.wait(services, return_when=asyncio.FIRST_COMPLETED)
            async with self._writer.transaction():  # so that none is cut short in the middle of a landing
                for service in services:
                    service.cancel()
                pool.dismiss()

    async def _guarded(self, job: Coroutine[None, None, None]) -> None:
        """A failure ends the run in good order. Left to the task group, it would cancel the others at any point."""
        try:
            await job
        except Exception as error:
            self._fail(error)

    async def _reconcile(self) -> None:
        """Brings in what has changed, and then decides whether the run ends: on every event, and twice a second."""
        state, journal, last_unachieved = self._state, self._journal, time.monotonic()
        while not self._ending:
            change = journal.next_change()
            if journal.failure:
                raise journal.failure
            await self._dispatcher.release_ended()
            self._reloader.follow()
            await self._expand_each()
            self._choose_the_pilot()
            now, config = time.monotonic(), self._settings.config
            if state.is_errand:
                self._stop(ERRAND_OVER if self._is_finishing and is_gate_idle(state) else None)
            elif self._errands.under_way or not goal.is_achieved(state, config):
                last_unachieved = now
                self._stop(must_stop_now(state, config, journal.seconds()))
            elif now - last_unachieved > FAREWELL_SECONDS:
                await self._conclude(self._achievement)
            if not self._ending and self._conclusion():
                await self._conclude(self._conclusion)
            await at_most(0 if self._ending else 0.5, change.wait())

    async def _conclude(self, decide: Callable[[], RunEnded | None]) -> None:
        """The remote, or a landing that is under way, may yet bring tasks."""
        problem = await until_either(self._remote.settle(), self._is_hurried.wait())
        async with self._writer.transaction():
            if (ending := decide()) and problem:
                is_met = ending.state is GoalState.ACHIEVED
                reason = "the work that is known is done" if is_met else ending.reason.removesuffix(".")
                ending = RunEnded(GoalState.STOPPED if is_met else ending.state, f"{reason}. But {problem}")
            self._stop(ending)

    def _achievement(self) -> RunEnded | None:
        state, config = self._state, self._settings.config
        return achievement(state, config) if goal.is_achieved(state, config) else None

    def _conclusion(self) -> RunEnded | None:
        is_busy = self._state.is_errand or self._errands.under_way
        return None if is_busy else conclusion(self._state, self._settings.config)

    async def _expand_each(self) -> None:
        if self._each and self._each.is_stale:
            await until_either(self._each.refresh(), self._is_hurried.wait())
            self._reloader.list_tasks()

    def _choose_the_pilot(self) -> None:
        if pilot.is_due(self._state):
            sizes = self._writer.repository.file_sizes(self._state.git.tip)
            if tasks := pilot.representative(self._state, self._run_spec.pilot, sizes):
                self._journal.record(PilotStarted(tasks))

    async def _wind_down(self) -> None:
        if self._gateway:
            await self._gateway.close()
        await self._rescuer.rescue_all("the run was stopped", retry_kept=False)
        await self._dispatcher.release_ended()
        await self._gate.user_pushes.end_the_teams_turn()
        await self._write_own_files()
        ending = self._ending or STOPPED
        if ending.state is GoalState.ACHIEVED and not goal.is_achieved(self._state, self._settings.config):
            ending = STOPPED  # a last push undid it
        self._journal.record(ending)

    def _own_commits(self, finishing: Collection[str]) -> list[OwnCommit]:
        """The marks are written only as a run ends, so that they cannot collide with the user's edits."""
        config, notes = self._settings.config, self._pages.files()
        marks = mark_commits(self._writer.repository, self._state, config, finishing) if self._run_spec.files else []
        commits = [OwnCommit(MARKS, subject, {config.tasks: content}) for subject, content in marks]
        return [*commits, OwnCommit(NOTES, SUBJECT, notes)] if notes else commits

    async def _write_own_files(self) -> None:
        async def out_of_time() -> None:
            await self._is_hurried.wait()
            await asyncio.sleep(STOP_SECONDS)

        is_too_slow = self._is_hurried.is_set() and self._gate.measurement.seconds > STOP_SECONDS / 2
        may_test = self._state.tests.is_measured and not (is_too_slow or self._error)
        with suppress(SandboxError):  # the next run writes them
            await self._gate.own_files.write(may_test, give_up=out_of_time)
        await self._runner.close()
        await self._rescuer.remove_spent_disks()

    def _catch_signals(self) -> None:
        if threading.current_thread() is threading.main_thread():  # no other can, and a program may run us in one
            for number in STOP_SIGNALS:
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    asyncio.get_running_loop().add_signal_handler(number, self._interrupt)

    def _interrupt(self) -> None:
        self._run_spec.say(
            "Saving the agents' work and stopping. Ctrl-C again quits at once; the next run then saves it."
        )
        self._stop(STOPPED)
        asyncio.get_running_loop().remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def _stop(self, ending: RunEnded | None) -> None:
        self._ending = self._ending or ending
        if ending and ending.state is GoalState.STOPPED:
            self._is_hurried.set()

    def _give_up(self, reason: str) -> None:
        self._fail(SetupError(reason))

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self._stop(RunEnded(GoalState.STOPPED, str(error) if isinstance(error, SwarmError) else repr(error)))


def _start_of(run_spec: RunSpec) -> RunStarted:
    config, providers = run_spec.settings.config, run_spec.settings.all_providers
    money = (config.budget.usd, all(provider.is_subscription for provider in providers)) if providers else (None, False)
    return RunStarted(
        config.goal.outcome,
        config.agents,
        run_spec.agent_label,
        run_spec.backend.kind,
        *money,
        bool(config.evaluator),
        config.budget.hours,
        run_spec.settings.routing,
        run_spec.is_errand,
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
