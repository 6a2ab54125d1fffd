"""What one session has pushed so far: to repeat a verdict, and to notice a push that rewrites an earlier one."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from orchestrator.door.tokens import PushStatus, Verdict
from orchestrator.errors import Refusal
from orchestrator.text import one_line
from orchestrator.upstream import rewrites
from orchestrator.upstream.repository import Repository


@dataclass(frozen=True)
class EarlierPush:
    commit: str
    queued_as: str  # the same, or one that swarm made from it
    finishes: frozenset[str]
    paths: frozenset[str]
    verdict: asyncio.Future[Verdict]

    @property
    def is_refused(self) -> bool:
        return self.verdict.done() and self.verdict.result().answer is PushStatus.REFUSED


@dataclass
class PushHistory:
    """It is not in the journal, since no session outlives its supervisor."""

    start: str  # the commit that the session began on
    pushes: list[EarlierPush] = field(default_factory=list)  # those that went to the gate
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # each push is judged knowing all before it

    def has(self, commit: str) -> bool:
        return any(push.commit == commit for push in self.pushes)

    def verdict_on(self, commit: str, finishes: Collection[str]) -> asyncio.Future[Verdict] | None:
        """That of an earlier push which asked all this. A refusal may have been for what that one asked beyond it."""
        for push in reversed(self.pushes):
            is_covered = push.finishes == set(finishes) or (push.finishes > set(finishes) and not push.is_refused)
            if push.commit == commit and is_covered:
                return push.verdict
        return None

    def place(self, repository: Repository, tip: str, commit: str) -> tuple[str, list[str]]:
        """The commit to merge for this push, and the queued ones that it follows. Refuses a rewrite that is unclear."""
        standing = [push for push in self.pushes if not push.is_refused]
        queued = [push for push in standing if not push.verdict.done()]
        dropped = repository.outside(commit, [push.commit for push in standing]) if standing else []
        if dropped and rewrites.is_amended(repository, commit, dropped):
            commit, dropped = rewrites.superseding(repository, commit, [push.queued_as for push in standing]), []
        elif dropped:
            own = {path for push in standing if push.commit in dropped for path in push.paths}
            where = "is at the gate" if any(push.commit == dropped[-1] for push in queued) else "has landed"
            _refuse_to_keep(own & rewrites.left_behind(repository, tip, commit, dropped), dropped[-1], where)
        elif not standing and commit != self.start and repository.contains(self.start, commit):
            _refuse_to_keep(rewrites.left_behind(repository, tip, commit, [self.start]), self.start, "is on the branch")
        return commit, [push.commit for push in queued if push.commit not in dropped]


def _refuse_to_keep(paths: Collection[str], dropped: str, where: str) -> None:
    if paths:
        raise Refusal(
            f"this leaves out {dropped[:7]}, which {where} and cannot be taken back by a reset, so "
            f"{one_line(', '.join(sorted(paths)), 200)} would stay as it has them. "
            f"Run `git merge --no-edit {dropped[:12]}`, undo what should go in a new commit, and push again."
        )
