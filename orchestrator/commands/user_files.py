"""The user's settings, task list and prompts, read before a run and again whenever they are edited."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import TypeVar

from orchestrator.checkout import Checkout
from orchestrator.commands.preparing import checked_hidden, packages_of, settings_of, with_spec
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.proposal import PROPOSAL_FILE, Proposal, parse_proposal
from orchestrator.config.schema import Config
from orchestrator.config.task_list import parse_tasks
from orchestrator.config.values import Section
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.project import Project
from orchestrator.roles import STRONGER, WORKER
from orchestrator.rules.goal import in_force
from orchestrator.settings import Settings
from orchestrator.shipped import shipped
from orchestrator.tasks import Task
from orchestrator.upstream.repository import Repository

MAX_PROMPT_BYTES = 2 * 1024**2
SETTLE_SECONDS = 0.4  # an editor may save in several steps
# Sandboxes, the door and the gate are built on these.
FIXED = ("tasks", "hidden", "without", "gate.enabled", "gate.max_push", "gate.reruns")
FIXED_IN_SANDBOX = ("kind", "image", "dockerfile", "services", "memory", "processes", "relay")

S = TypeVar("S", bound=Section)


class UserFiles:
    """A task list or a prompt comes from the team's branch, unless the work tree has edits that the branch lacks."""

    def __init__(self, checkout: Checkout, state: State, agents: int | None = None) -> None:
        self._checkout = checkout
        self._proposal = _accepted_proposal(checkout, state)
        self.written = self._first = self._load()
        self._agents = agents
        self.hidden = checked_hidden(checkout, self.written)
        self._local: dict[str, bytes | None] = {path: self._from_work_tree(path) for path in self._paths()}
        self._shared: str | None = None
        self._prompts = self._read_prompts(self.written, lambda path: self._local[path])
        self.listed = self._read_tasks(self._local[self.written.tasks])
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
        key = (id(self.written), state.goal_change, planning.spec, planning.has_first, planning.is_requested)
        if self._settings is None or self._settings[0] != key:
            config = self.written.model_copy(update={"agents": self._agents or self.written.agents})
            self._settings = (key, settings_of(self._checkout.root, in_force(config, state), self.hidden))
        return self._settings[1]

    def reread(self, state: State, repository: Repository) -> dict[str, str | None]:
        problems: dict[str, str | None] = {}
        if self._has_settled_edits() and self._checkout.is_on(state.branch):
            try:
                problems[CONFIG_FILE] = self._reload(state)
            except SetupError as error:
                problems[CONFIG_FILE] = str(error)
        elif self._version == (state.user_pushes, state.planning.plans):
            return {}
        return problems | self._read(state, repository)

    def _load(self) -> Config:
        return with_spec(self._checkout.root, self._proposal.under(load_config(self._checkout.root)))

    def _reload(self, state: State) -> str | None:
        new, first = self._load(), self._first
        keys = (*FIXED, *(f"sandbox.{key}" for key in FIXED_IN_SANDBOX))
        deferred = [key for key in keys if _value(new, key) != _value(first, key)]
        new = reduce(lambda config, key: _with(config, key, _value(first, key)), deferred, new)
        needs_gateway = settings_of(self._checkout.root, new, ()).providers and not self.settings(state).providers
        if needs_gateway or not packages_of(new) <= packages_of(first):
            raise SetupError(
                f"{CONFIG_FILE}: another agent CLI or a first model needs a new run. `swarm stop`, and run again."
            )
        self._prompts = self._read_prompts(new, self._from_work_tree)
        self._agents = self._agents if new.agents == self.written.agents else None
        self.written, self._settings = new, None
        return f"{CONFIG_FILE}: {', '.join(deferred)} will change with the next run." if deferred else None

    def _read(self, state: State, repository: Repository) -> dict[str, str | None]:
        checkout, path = self._checkout, self.written.tasks
        self._version = (state.user_pushes, state.planning.plans)
        if checkout.is_on(state.branch):
            self._shared = checkout.last_shared(state.branch, state.user_commit)
            edited = (
                p for p in self._paths() if (checkout.root / p).is_symlink() or checkout.has_changed(p, self._shared)
            )
            self._local = {p: self._from_work_tree(p) for p in edited}

        def content(path: str) -> bytes | None:
            return self._local[path] if path in self._local else repository.read(state.tip, path)

        problems: dict[str, str | None] = {"prompts": None, path: None}
        try:
            self._prompts = self._read_prompts(self.written, content)
        except SetupError as error:
            problems["prompts"] = str(error)
        try:
            if (found := content(path)) is None and any(task.id in state.unfinished for task in self.listed):
                raise SetupError(f"{path} is gone. To drop every task, leave `[]` in it.")
            self.listed = self._read_tasks(found)
        except SetupError as error:
            problems[path] = str(error)
        if path in self._local:
            self.listed += self._planned_since(state, repository)
        return problems

    def _planned_since(self, state: State, repository: Repository) -> tuple[Task, ...]:
        """The planner's tasks that the user has never had in front of them, and so cannot have dropped."""
        path = self.written.tasks
        with suppress(SetupError):
            had = self._read_tasks(repository.read(self._shared, path) or b"[]") if self._shared else ()
            unseen = state.planning.added - {task.id for task in (*had, *self.listed)}
            return tuple(task for task in self._read_tasks(repository.read(state.tip, path)) if task.id in unseen)
        return ()

    def _read_tasks(self, content: bytes | None) -> tuple[Task, ...]:
        path = self.written.tasks
        if content is None and path != Config.model_fields["tasks"].default and not self.written.planner:
            raise SetupError(f"{CONFIG_FILE}: tasks: there is no file {path}. Check the path.")
        return () if content is None else parse_tasks(content, path)

    def _read_prompts(self, config: Config, content: Callable[[str], bytes | None]) -> dict[str, str]:
        prompts = {}
        for name, role in config.team.items():
            is_worker = name in (WORKER, STRONGER) or (name in config.roles and config.roles[name].agents > 0)
            path = role.prompt or (config.prompt if is_worker else None)
            if (found := content(path) if path else None) is None:
                if role.prompt or (is_worker and path != Config.model_fields["prompt"].default):
                    raise SetupError(f"{CONFIG_FILE}: prompt: there is no file {path}. Check the path.")
                found = shipped(path or f"prompts/{name}.md").read_bytes()
            if len(found) > MAX_PROMPT_BYTES:
                raise SetupError(f"{path} is larger than 2 MB. Move the detail into files that it points to.")
            try:
                prompts[name] = found.decode("utf-8-sig")
            except UnicodeDecodeError:
                raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        return prompts

    def _paths(self) -> list[str]:
        config = self.written
        return [config.tasks, config.prompt, *(role.prompt for role in config.team.values() if role.prompt)]

    def _stamp(self) -> list[object]:
        stamps: list[object] = []
        for path in (CONFIG_FILE, *self._paths()):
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
        return file.read_bytes() if file.is_file() else None


def proposal_of(checkout: Checkout, state: State) -> Proposal:
    """The branch's, unless the user has edited their copy."""
    file = checkout.root / PROPOSAL_FILE
    content = file.read_bytes() if file.is_file() else None
    if state.planning.has_first and not (
        content and checkout.has_changed(PROPOSAL_FILE, checkout.last_shared(state.branch, state.user_commit))
    ):
        content = Repository(Project.at(checkout.root).upstream).read(state.tip, PROPOSAL_FILE)
    return parse_proposal(content) if content else Proposal()


def _accepted_proposal(checkout: Checkout, state: State) -> Proposal:
    if not state.planning.unaccepted:
        return proposal_of(checkout, state)
    upstream = Repository(Project.at(checkout.root).upstream)
    content = upstream.read(state.planning.accepted_at or state.base, PROPOSAL_FILE)
    return parse_proposal(content) if content else Proposal()


def _value(config: Config, key: str) -> object:
    return reduce(getattr, key.split("."), config)


def _with(section: S, key: str, value: object) -> S:
    first, _, rest = key.partition(".")
    return section.model_copy(update={first: _with(getattr(section, first), rest, value) if rest else value})
