"""Lists a history's commits as tasks, and lists them anew when the gate sends one back."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from orchestrator.journal.events import Event, PushRefused
from orchestrator.journal.state import State
from orchestrator.rehearsal.history import Commit, CommitRange
from orchestrator.rules.guarded import TRAILERS
from orchestrator.tasks import Task
from orchestrator.text import counted
from orchestrator.upstream.repository import Repository

HISTORY_REF = "refs/swarm/history"
MAX_MISHAPS = 3


@dataclass(frozen=True)
class Step:
    """Commits that are tried as one push."""

    commits: tuple[Commit, ...]
    in_order: bool = False  # after everything older, not only what touches the same files
    retires: tuple[str, ...] = ()
    tries: int = 1
    mishaps: int = 0  # sessions that ended with no word from the tests
    changes_behaviour: bool = False  # a guarded test's old version fails

    @property
    def id(self) -> str:
        return self.commits[0].id[:10] + (f"-try{self.tries}" if self.tries > 1 else "")

    @property
    def trailers(self) -> list[str]:
        explained = [f"{TRAILERS[0]}: as the original commit did"] if self.changes_behaviour else []
        return [*(f"Retires: {test}" for test in self.retires), *explained]

    @property
    def paths(self) -> set[str]:
        return {path for commit in self.commits for path in commit.paths}


class ReplayWorkload:
    def __init__(self, root: Path, history: CommitRange, say: Callable[[str], None]) -> None:
        self.retried = self.joined = 0
        self.left_failing: set[str] = set()
        self.changing_behaviour: list[Commit] = []
        self._root, self._history, self._say = root, history, say
        self._steps = [Step((commit,)) for commit in history.commits]
        self._refusals: dict[int, PushRefused] = {}
        self._listed: tuple[Task, ...] | None = None

    def prompt(self, role: str) -> str:
        return ""

    def hear(self, event: Event, state: State) -> None:
        if isinstance(event, PushRefused):
            self._refusals[event.session] = event

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]:
        if self._listed is None:
            repository.fetch(self._root, self._history.head, HISTORY_REF)
        before = list(self._steps)
        for step in before:
            if step.id in state.backlog.blocked and step in self._steps:
                self._reconsider(step, state)
        if self._listed is None or self._steps != before:
            self._listed = tuple(_as_tasks(self._steps))
        return self._listed

    def _reconsider(self, step: Step, state: State) -> None:
        position = self._steps.index(step)
        session = max(number for number, session in state.team.sessions.items() if session.task == step.id)
        refusal = self._refusals.get(session, PushRefused(session, "", ""))
        lost = {*refusal.broken, *refusal.missing} - set(step.retires)
        following = next((later for later in self._steps[position + 1 :] if not state.is_done(later.id)), None)
        again = replace(step, tries=step.tries + 1)
        if refusal.outdated and not step.changes_behaviour:
            self.changing_behaviour.append(step.commits[0])
            self._tell(step, f"changes what {counted(len(refusal.outdated), 'guarded test')} expected, and goes on")
            self._steps[position] = replace(again, changes_behaviour=True)
        elif not step.in_order and not (lost and not refusal.broken):
            self._tell(step, "fails so far, and is tried again after all older commits")
            self._steps[position] = replace(again, in_order=True)
        elif lost and not refusal.broken:
            self._tell(step, f"removes or renames {counted(len(lost), 'test')}, and is tried again retiring them")
            self._steps[position] = replace(again, retires=(*step.retires, *sorted(lost)))
        elif following and following.id not in state.backlog.claims and (lost or session in self._refusals):
            self.joined += 1
            self._tell(step, f"was red when it was made, and is joined to {following.commits[0].id[:7]}")
            self._steps[position] = replace(again, commits=step.commits + following.commits)
            self._steps.remove(following)
        elif following is None and lost:
            self.left_failing.update(refusal.broken)
            self._tell(step, f"leaves {counted(len(refusal.broken), 'test')} failing for good, and retires them")
            self._steps[position] = replace(again, retires=(*step.retires, *sorted(lost)))
        elif session not in self._refusals and step.mishaps < MAX_MISHAPS:
            self._steps[position] = replace(again, mishaps=step.mishaps + 1)
        self.retried += self._steps[position] != step and self._steps[position].commits == step.commits

    def _tell(self, step: Step, news: str) -> None:
        self._say(f"Rehearsal: {step.commits[0].id[:7]} {news}.")


def _as_tasks(steps: Sequence[Step]) -> Iterator[Task]:
    """Steps that touch the same path keep their order, which is what makes the last tree the original one."""
    last_to_touch: dict[str, str] = {}
    touched_within: dict[str, set[str]] = defaultdict(set)
    for position, step in enumerate(steps):
        # A file may also become a folder, or a folder a file.
        folders = {str(folder) for path in step.paths for folder in PurePosixPath(path).parents}
        needs = {last_to_touch[path] for path in step.paths | folders if path in last_to_touch}
        needs.update(*(touched_within.get(path, ()) for path in step.paths))
        needs.update(older.id for older in (steps[:position] if step.in_order else ()))
        last_to_touch |= dict.fromkeys(step.paths, step.id)
        for folder in folders:
            touched_within[folder].add(step.id)
        request = {"ref": HISTORY_REF, "commits": [commit.id for commit in step.commits], "trailers": step.trailers}
        yield Task(step.id, step.commits[-1].subject or step.id, json.dumps(request), tuple(sorted(needs)))
