"""Brings the user's edits into a run: the settings, and the task list."""

from orchestrator.config.schema import Config
from orchestrator.journal.events import EditRead, Reconfigured, Scaled, TasksListed
from orchestrator.settings import Settings
from orchestrator.supervisor.plan import Run
from orchestrator.tasks import SMOKE, Origin, Task

_MEND = "The project's smoke check fails, and all other work waits for it. Mend the cause, and nothing else."


class Edits:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._written = run.plan.settings
        self._listed: tuple[tuple[Task, ...], str | None] | None = None

    def follow(self) -> None:
        run, state = self._run, self._run.state
        if files := run.plan.files:
            for file, problem in files.reread(state, run.writer.repository).items():
                if problem != state.bad_edits.get(file):
                    run.journal.record(EditRead(file, problem))
            if (written := files.settings(state)) is not self._written:
                self._adopt(written)
        if state.run and state.run.agents != run.config.agents:
            run.settings.config = run.config.model_copy(update={"agents": state.run.agents})
            run.journal.wake()
        self.list_tasks()

    def list_tasks(self) -> None:
        run = self._run
        listed = (run.plan.agenda.tasks(run.state, run.writer.repository), run.config.smoke)
        if listed != self._listed or not run.state.is_listed:
            tasks, smoke = listed
            mend = Task(SMOKE, "Mend the project, so that it starts", _MEND, verify=smoke, origin=Origin.CHECK)
            run.journal.record(TasksListed((mend, *tasks) if smoke else tasks))
        self._listed = listed

    def _adopt(self, written: Settings) -> None:
        run, old, new = self._run, self._written.config, written.config
        self._written, run.hosts.allow, run.hosts.logins = written, new.sandbox.allow, written.logins
        vars(run.settings).update(vars(written), config=new.model_copy(update={"agents": run.config.agents}))
        if keys := tuple(key for key, value in new if value != getattr(old, key) and key not in ("agents", "spec")):
            usd = new.budget.usd if run.gateway else None
            retests, routing = _of_tests(old) != _of_tests(new), run.settings.routing
            run.journal.record(
                Reconfigured(keys, new.goal.outcome, usd, bool(new.evaluator), new.budget.hours, retests, routing)
            )
        if new.agents != old.agents:
            run.journal.record(Scaled(new.agents))


def _of_tests(config: Config) -> object:
    """All that bears on which tests pass."""
    return config.tests, config.ratchets, config.retired, config.failure_tasks, config.sandbox.setup, config.sandbox.env
