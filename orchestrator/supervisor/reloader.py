"""Applies edited settings and tasks to a run. `launch/user_files.py` notices the edits and reads them."""

from collections.abc import Sequence

from orchestrator.config.schema import Config
from orchestrator.door.host_proxy import HostProxy
from orchestrator.journal.events import EditRead, Reconfigured, Scaled, TasksListed
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.rules.spellings import as_known
from orchestrator.settings import Settings
from orchestrator.supervisor.each_tasks import EachTasks
from orchestrator.supervisor.run_spec import RunSpec
from orchestrator.tasks import SMOKE, Origin, Task
from orchestrator.upstream.repository import Repository

_MEND = "The project's smoke check fails, and all other work waits for it. Mend the cause, and nothing else."


class Reloader:
    def __init__(
        self,
        run_spec: RunSpec,
        settings: Settings,
        journal: Journal,
        repository: Repository,
        hosts: HostProxy,
        each: EachTasks | None = None,
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._repository, self._hosts, self._each = repository, hosts, each
        self._files, self._workload, self._written = run_spec.files, run_spec.workload, run_spec.settings
        self._calls_models = bool(run_spec.settings.providers)
        self._listed: object = None

    def follow(self) -> None:
        state, settings = self._state, self._settings
        if self._files:
            for file, problem in self._files.reread(state, self._repository).items():
                if problem != state.bad_edits.get(file):
                    self._journal.record(EditRead(file, problem))
            if (written := self._files.settings(state)) is not self._written:
                self._adopt(written)
        if state.run and state.run.agents != settings.config.agents:
            settings.resize(state.run.agents)
            self._journal.wake()
        self.list_tasks()

    def list_tasks(self) -> None:
        written, smoke = self._workload.tasks(self._state, self._repository), self._settings.config.smoke
        listed = (written, made := self._each.tasks if self._each else (), smoke)
        if listed != self._listed or not self._state.backlog.is_listed:
            self._journal.record(listing(self._state, written, made, smoke))
        self._listed = listed

    def _adopt(self, written: Settings) -> None:
        old, new = self._written.config, written.config
        self._written, self._hosts.allow, self._hosts.logins = written, new.sandbox.allow, written.logins
        self._settings.adopt(written)
        if keys := tuple(key for key, value in new if value != getattr(old, key) and key not in ("agents", "spec")):
            usd = new.budget.usd if self._calls_models else None
            retests, routing = _of_tests(old) != _of_tests(new), self._settings.routing
            self._journal.record(
                Reconfigured(keys, new.goal.outcome, usd, bool(new.evaluator), new.budget.hours, retests, routing)
            )
        if new.agents != old.agents:
            self._journal.record(Scaled(new.agents))


def listing(state: State, written: Sequence[Task], made: Sequence[Task], smoke: str | None) -> TasksListed:
    """Of the task list, of `each`, and of the smoke check."""
    mend = Task(SMOKE, "Mend the project, so that it starts", _MEND, verify=smoke, origin=Origin.CHECK)
    return TasksListed((*[mend] * bool(smoke), *as_known(state, written), *made))


def _of_tests(config: Config) -> object:
    """All that bears on which tests pass."""
    return config.tests, config.ratchets, config.retired, config.failure_tasks, config.sandbox.setup, config.sandbox.env
