"""Makes the tasks of `each` from the user's last commit, so that what agents add or remove changes no task."""

from orchestrator.config.each import MAX_ITEMS, Each
from orchestrator.config.load import CONFIG_FILE
from orchestrator.errors import SetupError
from orchestrator.gate.runner import Job, JobRunner
from orchestrator.journal.events import EditRead, LinesListed
from orchestrator.journal.store import Journal
from orchestrator.rules.goal import listed
from orchestrator.settings import Settings
from orchestrator.tasks import Task
from orchestrator.text import last_lines, one_line
from orchestrator.upstream.repository import Repository

_KEY = f"{CONFIG_FILE}: each"


class EachTasks:
    def __init__(self, settings: Settings, journal: Journal, repository: Repository, runner: JobRunner) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._repository, self._runner = repository, runner
        self._made_for: tuple[tuple[Each, ...], str] | None = None
        self.tasks = tuple(task for task in listed(journal.state) if task.files)

    @property
    def is_stale(self) -> bool:
        return self._made_for != (self._settings.config.each, self._state.git.user_commit)

    async def refresh(self) -> None:
        """A mistake keeps a run from starting. Later it is reported, and the tasks stay as they were."""
        is_first, wanted = self._made_for is None, (self._settings.config.each, self._state.git.user_commit)
        self._made_for, problem = wanted, None
        try:
            made = [task for each in wanted[0] for task in await self._tasks_of(each, wanted[1])]
            self.tasks = tuple({task.id: task for task in made}.values())
        except SetupError as error:
            if is_first:
                raise
            problem = str(error)
        if problem != self._state.bad_edits.get(_KEY):
            self._journal.record(EditRead(_KEY, problem))

    async def _tasks_of(self, each: Each, commit: str) -> list[Task]:
        """A finished task stays, with its check, when the user has merged the work that removed its file."""
        items = each.chosen(await self._lines(each.run, commit) if each.run else self._repository.file_sizes(commit))
        source = f"`{one_line(each.run)}`" if each.run else ", ".join(glob[1:] for glob in each.files)
        if len(items) > MAX_ITEMS:
            raise SetupError(f"{_KEY}: {source} gives {len(items):,} tasks, and the limit is {MAX_ITEMS:,}. Narrow it.")
        if not (items or self._state.git.landings):
            raise SetupError(f"{_KEY}: {source} gives nothing in your last commit. Check it, or commit the files.")
        done = (task for task in self.tasks if self._state.is_done(task.id))
        earlier = (again for task in done if (again := each.task_for(task.files[0])).id == task.id)
        return [*map(each.task_for, items), *earlier]

    async def _lines(self, command: str, commit: str) -> tuple[str, ...]:
        """In a sandbox, since the command may run files that agents wrote."""
        if not (known := self._state.backlog.listings.get(command)) or known.commit != commit:
            report, *_ = await self._runner.run(Job(commit, [], listing=command, is_cold=True))
            if failure := report.breakdown:
                raise SetupError(f"{_KEY}: `{one_line(command)}` failed.\n{last_lines(failure)}")
            lines = (line.strip().removeprefix("./") for line in report.listing.replace("\0", "\n").split("\n"))
            self._journal.record(known := LinesListed(command, commit, tuple(filter(None, lines))))
        return known.lines
