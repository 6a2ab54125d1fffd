"""Live reload: reads the user's settings, task list and prompts before a run, and again whenever they are edited."""

import time
from contextlib import suppress

from orchestrator.checkout import Checkout
from orchestrator.config.edits import held_back
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.prompts import read_prompts
from orchestrator.config.schema import Config
from orchestrator.config.task_list import MAX_BYTES, unlinked_tasks
from orchestrator.config.task_list.files import current_tag, read_list
from orchestrator.config.task_source import PolledTasks, joined
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.launch.backends import packages_of
from orchestrator.launch.first_plan import accepted_proposal
from orchestrator.launch.own_marks import OwnMarks
from orchestrator.launch.settings import checked_hidden, settings_of, with_spec
from orchestrator.roles import WORKER
from orchestrator.rules.goal import in_force
from orchestrator.rules.spellings import known_id
from orchestrator.settings import Settings
from orchestrator.tasks import Task, task_key
from orchestrator.upstream.repository import Repository

SETTLE_SECONDS = 0.4  # an editor may save in several steps


class UserFiles:
    """A task list or a prompt comes from the team's branch, unless the work tree has edits that the branch lacks."""

    def __init__(self, checkout: Checkout, state: State, agents: int | None = None) -> None:
        self._checkout = checkout
        self._proposal = accepted_proposal(checkout, state)
        self.written = self._first = self._load()
        self._agents = agents
        self.hidden = checked_hidden(checkout, self.written)
        self._local: dict[str, bytes | None] = {path: self._from_work_tree(path) for path in self.written.read_in_place}
        self._shared: str | None = None
        self._marks = OwnMarks(checkout, self.written.tasks)
        self._prompts = read_prompts(self.written, lambda path: self._local[path])
        self._source = PolledTasks(self.written.task_source, checkout.root) if self.written.task_source else None
        self.listed = self._with_the_sources(self._read_tasks(read_list(checkout.root, self.written.tasks)))
        self._settings: tuple[object, Settings] | None = None
        self._version: object = None
        self._stamps, self._unsettled = self._stamp(), (self._stamp(), 0.0)

    def prompt(self, role: str) -> str:
        return self._prompts.get(role, self._prompts[WORKER])

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]:
        if self._version is None and (problem := next(filter(None, self._read(state, repository).values()), None)):
            raise SetupError(problem)
        return self.listed

    def settings(self, state: State) -> Settings:
        planning = state.planning
        key = (state.goal.change, planning.spec, planning.has_first, planning.is_requested)
        if self._settings is None or self._settings[0] != key:
            config = self.written.model_copy(update={"agents": self._agents or self.written.agents})
            self._settings = (key, settings_of(self._checkout.root, in_force(config, state), self.hidden))
        return self._settings[1]

    def reread(self, state: State, repository: Repository) -> dict[str, str | None]:
        problems: dict[str, str | None] = {}
        if self._has_settled_edits() and self._checkout.is_on(state.git.branch):
            try:
                problems[CONFIG_FILE] = self._reload(state)
            except SetupError as error:
                problems[CONFIG_FILE] = str(error)
        elif self._version == (state.git.user_pushes, state.planning.plans) and not (
            self._source and self._source.poll()
        ):
            return {}
        return problems | self._read(state, repository)

    def _load(self) -> Config:
        return with_spec(self._checkout.root, self._proposal.under(load_config(self._checkout.root)))

    def _reload(self, state: State) -> str | None:
        new, deferred = held_back(self._load(), self._first)
        needs_gateway = settings_of(self._checkout.root, new, ()).providers and not self.settings(state).providers
        if needs_gateway or not packages_of(new) <= packages_of(self._first):
            raise SetupError(
                f"{CONFIG_FILE}: another agent CLI or a first model needs a new run. `swarm stop`, and run again."
            )
        self._prompts = read_prompts(new, self._from_work_tree)
        self._agents = self._agents if new.agents == self.written.agents else None
        self.written, self._settings = new, None
        return f"{CONFIG_FILE}: {', '.join(deferred)} will change with the next run." if deferred else None

    def _read(self, state: State, repository: Repository) -> dict[str, str | None]:
        checkout, path = self._checkout, self.written.tasks
        self._version = (state.git.user_pushes, state.planning.plans)
        if checkout.is_on(state.git.branch):
            self._shared = checkout.last_shared(state.git.branch, state.git.user_commit)
            edited = (
                p
                for p in self.written.read_in_place
                if (checkout.root / p).is_symlink() or checkout.has_changed(p, self._shared)
            )
            self._local = {p: self._from_work_tree(p) for p in edited}
            self._marks.note_head()

        def content(path: str) -> bytes | None:
            return self._local[path] if path in self._local else repository.read(state.git.tip, path)

        problems: dict[str, str | None] = {"prompts": None, path: None}
        problems |= {self._source.name: self._source.problem} if self._source else {}
        try:
            self._prompts = read_prompts(self.written, content)
        except SetupError as error:
            problems["prompts"] = str(error)
        try:
            own = (known_id(state, task) for task in self.listed if task.id not in self._from_the_source)
            if (found := content(path)) is None:
                read_list(checkout.root, path)  # which refuses a folder, or a link that leads nowhere
            if found is None and any(name in state.backlog.unfinished for name in own):
                raise SetupError(f"{path} is gone. To drop every task, leave `[]` in it.")
            tasks = self._marks.attribute(self._read_tasks(found), state, repository, is_local=path in self._local)
            self.listed = self._with_the_sources(tasks)
        except SetupError as error:
            problems[path] = str(error)
        if path in self._local:
            self.listed += self._planned_since(state, repository)
        return problems

    def _with_the_sources(self, tasks: tuple[Task, ...]) -> tuple[Task, ...]:
        everything = joined(tasks, self.written.tasks, self._source)
        self._from_the_source = {task.id for task in everything[len(tasks) :]}
        return everything

    def _planned_since(self, state: State, repository: Repository) -> tuple[Task, ...]:
        """The planner's tasks that the user has never had in front of them, and so cannot have dropped."""
        path = self.written.tasks
        with suppress(SetupError):
            had = self._read_tasks(repository.read(self._shared, path) or b"[]") if self._shared else ()
            unseen = set(map(task_key, state.planning.added)) - {task_key(task.id) for task in (*had, *self.listed)}
            on_the_branch = joined(self._read_tasks(repository.read(state.git.tip, path)), path, self._source)
            tasks = [task for task in on_the_branch if task_key(task.id) in unseen]
            return self._marks.attribute(tasks, state, repository, is_local=False)
        return ()

    def _read_tasks(self, content: bytes | None) -> tuple[Task, ...]:
        path = self.written.tasks
        if content is None and path != Config.model_fields["tasks"].default and not self.written.planner:
            raise SetupError(f"{CONFIG_FILE}: tasks: there is no file {path}. Check the path.")
        return () if content is None else unlinked_tasks(content, path, current_tag(self._checkout.root, path))

    def _stamp(self) -> list[object]:
        stamps: list[object] = []
        for path in (CONFIG_FILE, *self.written.read_in_place):
            with suppress(OSError):
                found = (self._checkout.root / path).stat()
                stamps.append((path, found.st_mtime_ns, found.st_size))
        return stamps

    def _has_settled_edits(self) -> bool:
        stamps, now = self._stamp(), time.monotonic()
        if stamps != self._unsettled[0]:
            self._unsettled = (stamps, now)
        if stamps == self._stamps or now - self._unsettled[1] < SETTLE_SECONDS:
            return False
        self._stamps = stamps
        return True

    def _from_work_tree(self, path: str) -> bytes | None:
        file = self._checkout.root / path
        if not file.is_file():
            return None
        with file.open("rb") as content:
            return content.read(MAX_BYTES + 1)  # enough to be refused by
