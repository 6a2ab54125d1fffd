"""Provides a supervisor for `swarm revert` and `take`: the one that is up, or else one that starts no agent."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event

from orchestrator.checkout import Checkout
from orchestrator.config.secrets import read_logins
from orchestrator.errors import Refusal, SetupError, SwarmError
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import read_state
from orchestrator.launch import control
from orchestrator.launch.live_view import watch_run
from orchestrator.launch.protection import protection_for
from orchestrator.launch.scripted import checked_backend
from orchestrator.launch.user_files import UserFiles
from orchestrator.project import Project
from orchestrator.rules.goal import in_force
from orchestrator.settings import Settings
from orchestrator.supervisor.run_spec import RunSpec, StartingPoint
from orchestrator.terminal import say


class _KeylessFiles(UserFiles):
    """No model is called, so no key is asked for. The settings stay as they were at the start."""

    _fixed: Settings | None = None

    def settings(self, state: State) -> Settings:
        if self._fixed is None:
            config = in_force(self.written, state).model_copy(update={"follow": None, "forge": None})
            logins = read_logins(config.sandbox.credentials)
            self._fixed = Settings(config, protection_for(config, self.hidden), logins=logins)
        return self._fixed


@contextmanager
def supervised(checkout: Checkout) -> Iterator[Project]:
    """Inside it, `control.call` reaches a supervisor."""
    project = Project.at(checkout.root)
    try:
        if project.is_running():
            yield project
        else:
            with _errand_run(checkout, project):
                yield project
    except Refusal as refusal:
        raise SetupError(str(refusal)) from None


@contextmanager
def _errand_run(checkout: Checkout, project: Project) -> Iterator[None]:
    state = read_state(project.journal)
    files, branch = _KeylessFiles(checkout, state), state.git.branch or checkout.branch()
    settings, is_up = files.settings(state), Event()
    checkout.check_usable(settings.config)
    source = StartingPoint(checkout.root, branch, None if state.git.branch else checkout.head())
    with project.locked(), ThreadPoolExecutor(1) as thread:
        checkout.add_remote(project.upstream, branch)
        backend, label = checked_backend(project, checkout, settings.config), settings.config.agent.label
        run_spec = RunSpec(project, source, settings, files, backend, label, say, files, files.hidden, is_errand=True)
        run = thread.submit(watch_run, run_spec, True, partial(_set_at_the_start, is_up), state)
        run.add_done_callback(lambda _: is_up.set())
        ending = "stop"
        try:
            is_up.wait()
            if not run.done():
                yield
                ending = "finish"
        finally:
            is_up.wait()
            _tell(project, ending)
            try:
                run.result()
            except KeyboardInterrupt:
                _tell(project, "stop")
                raise


def _set_at_the_start(is_up: Event, event: ev.Event, state: State) -> None:
    if isinstance(event, ev.RunStarted):
        is_up.set()


def _tell(project: Project, ending: str) -> None:
    with suppress(SwarmError):  # it has ended by itself
        control.call(project, ending)
