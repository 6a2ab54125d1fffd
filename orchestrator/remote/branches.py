"""Writes the team's work as branches for review: one for all of it, or one for each task. A branch only ever grows."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from orchestrator.config.schema import Config
from orchestrator.journal.events import Published
from orchestrator.journal.state import State
from orchestrator.remote.patches import Patch, merged_already, own_files, patches_for
from orchestrator.remote.stacks import Stacks, Topic
from orchestrator.rules.paths import is_within
from orchestrator.text import one_line
from orchestrator.upstream.merged_back import BRANCH_REFS
from orchestrator.upstream.publishing import write_commit
from orchestrator.upstream.repository import Repository


@dataclass(frozen=True)
class Target:
    """Where the work is to go, and in what shape."""

    commit: str
    name: str  # of its branch on the remote, if that is known
    branch: str  # to write. For one branch a task, the start of their names
    is_per_task: bool = False
    wants_pull_requests: bool = False
    shared: tuple[str, ...] = ()  # the tips of the user's remotes


@dataclass
class Written:
    branches: list[Published] = field(default_factory=list)  # each after those that it is stacked on
    problems: list[str] = field(default_factory=list)


def branch_of(prefix: str, task: str) -> str:
    """Only what cannot stand in a ref is escaped."""
    awkward = r"[\s~^:?*\[\\/%]|^\.|\.(?=\.|lock$|$)|@(?=\{)"
    return f"{prefix}/" + re.sub(awkward, lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), task)


class BranchWriter:
    def __init__(self, repository: Repository, state: State, config: Config, target: Target) -> None:
        self._repository, self._state, self._config, self._target = repository, state, config, target
        self._merged, self._known = merged_already(repository, state, target.commit, target.name), state.remote.branches
        patches = patches_for(repository, state, config, target.commit, self._merged, target.shared)
        self._stacks, self._written = Stacks(repository, target.commit, patches), dict[Topic, Published]()

    def write(self) -> Written:
        problems = []
        for topic in self._due():
            merge, _ = self._stacks.replay([topic, *topic.below()])
            if merge.conflicts:
                problems.append(f"{topic.name} conflicts in {one_line(', '.join(merge.conflicts))}")
            elif all(needed in self._written for needed in topic.needs) and self._is_worth_a_branch(topic, merge.tree):
                self._written[topic] = branch = self._branch(topic, merge.tree)
                ref = BRANCH_REFS + hashlib.sha256(topic.name.encode()).hexdigest()[:16]
                self._repository.git("update-ref", ref, branch.head)
        return Written(list(self._written.values()), problems)

    def _due(self) -> Iterable[Topic]:
        """An unfinished task's work goes out only beneath a finished one's."""
        topics = self._stacks.topics(self._name_of, self._declared)
        unfinished = (
            {self._name_for(task) for task in self._state.backlog.unfinished} if self._target.is_per_task else ()
        )
        due = {one for topic in topics if topic.name not in unfinished for one in (topic, *topic.below())}
        return TopologicalSorter({topic: topic.needs for topic in topics if topic in due}).static_order()

    def _name_for(self, task: str) -> str:
        return branch_of(self._target.branch, task) if self._target.is_per_task else self._target.branch

    def _name_of(self, patch: Patch) -> str:
        return self._name_for(patch.owner or "")

    def _declared(self, patch: Patch) -> list[str]:
        state = self._state
        needs = [
            name for task in patch.tasks if task in state.backlog.tasks for name in state.backlog.tasks[task].depends_on
        ]
        built_on = state.team.sessions[work.push.session].after if (work := state.git.pushes.get(patch.id)) else ()
        return list(map(self._name_for, (*needs, *built_on)))

    def _is_worth_a_branch(self, topic: Topic, tree: str) -> bool:
        return (
            topic.name in self._known
            or bool(self._repository.changes(self._target.commit, tree))
            or not self._target.is_per_task
        )

    def _branch(self, topic: Topic, tree: str) -> Published:
        own, target, old = self._stacks.in_order([topic]), self._target, self._to_grow(topic.name)
        nearest = [needed for needed in topic.needs if not any(needed in other.below() for other in topic.needs)]
        heads = [self._written[needed].head for needed in nearest]
        ground = self._ground(topic, heads, own[-1].time)
        if not old:
            ways = [(start, own) for start in dict.fromkeys([*heads[:1], ground] if len(heads) == 1 else [ground])]
        elif set(old.pushes) <= {patch.id for patch in own}:
            ways = [(old.head, [patch for patch in own if patch.id not in old.pushes])]
        else:
            ways = []
        grown = (head for start, patches in ways if (head := self._grown(start, patches)))
        head = next((head for head in grown if self._merges_to(ground, head, tree)), None) or self._replaced(
            own, tree, ground, old
        )
        known = self._known.get(topic.name)
        owners = (patch.owner or "" for patch in own if self._name_of(patch) == topic.name)
        return Published(
            branch=topic.name,
            head=head,
            onto=target.name or (old.onto if old else ""),
            after=self._written[nearest[-1]].branch if nearest else "",
            tasks=tuple(filter(None, dict.fromkeys([*owners, *(task for patch in own for task in patch.tasks)]))),
            pushes=tuple(patch.id for patch in own),
            is_tested=self._is_tested(head, own[-1]),
            is_per_task=target.is_per_task,
            wants_pull_request=target.wants_pull_requests or bool(known and known.wants_pull_request),
            base=old.base if old and old.head == head else target.commit,
            withdrawn=self._withdrawn(topic.name) if old else (),
        )

    def _to_grow(self, name: str) -> Published | None:
        """Not one that was written onto other commits, which may be the user's private ones."""
        old, public = self._known.get(name), (f"^{commit}" for commit in (self._target.commit, *self._target.shared))
        return (
            old if old and not self._repository.git("rev-list", "--ignore-missing", "-1", old.base, *public) else None
        )

    def _withdrawn(self, name: str) -> tuple[str, ...]:
        pushes, had = (
            self._state.git.pushes,
            (p for version in self._state.remote.versions[name] for p in version.pushes),
        )
        return tuple(pushed for pushed in dict.fromkeys(had) if pushed in pushes and pushes[pushed].is_reverted)

    def _ground(self, topic: Topic, heads: Sequence[str], time: str) -> str:
        """A commit with the target and all that the topic needs."""
        repository, onto, tree = self._repository, self._target.commit, self._stacks.replay(topic.below())[0].tree
        parents = [*heads, *([] if any(repository.contains(head, onto) for head in heads) else [onto])]
        if len(parents) == 1 and not repository.changes(parents[0], tree):
            return parents[0]
        return write_commit(repository, tree, parents, "Merge the work that this builds on", time)

    def _grown(self, head: str, patches: Sequence[Patch]) -> str | None:
        tree = self._repository.resolve(f"{head}^{{tree}}") or ""
        for patch in patches:
            if (merge := self._stacks.apply(tree, patch)).conflicts:
                return None
            if merge.tree != tree:
                head = write_commit(
                    self._repository, tree := merge.tree, [head], patch.message, patch.time, patch.author
                )
        return head

    def _merges_to(self, ground: str, head: str, tree: str) -> bool:
        merge = self._repository.merge(ground, head)
        return not merge.conflicts and merge.tree == tree

    def _replaced(self, own: Sequence[Patch], tree: str, ground: str, old: Published | None) -> str:
        """One commit that brings the branch to what it should be, since what is on a remote is never rewritten."""
        parents = [old.head, *self._repository.outside(old.head, [ground])] if old else [ground]
        new = [patch.message for patch in own if not (old and patch.id in old.pushes)]
        message = "\n\n".join(new) or f"Bring this up to date with {self._target.name or 'its base'}"
        return write_commit(self._repository, tree, parents, message, own[-1].time, own[-1].author if new else None)

    def _is_tested(self, head: str, last: Patch) -> bool:
        state, own = self._state, own_files(self._config)
        landed = [work.landing] if (work := state.git.pushes.get(last.id)) else []
        trees = (self._repository.changes(head, tested) for tested in filter(None, [*landed, state.tests.verified]))
        is_same = any(all(any(is_within(c.path, path) for path in own) for c in changes) for changes in trees)
        return is_same and bool(self._config.gate.enabled and state.tests.passing)
