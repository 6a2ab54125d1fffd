"""What one session has pushed so far: to repeat a verdict, and to notice a push that rewrites an earlier one."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from orchestrator.door.tokens import PushStatus, Verdict
from orchestrator.errors import Refusal
from orchestrator.journal.events import Claimed
from orchestrator.rules.locks import LockChange
from orchestrator.tasks import LOCK_FOLDER
from orchestrator.text import one_line
from orchestrator.upstream import rewrites
from orchestrator.upstream.repository import Repository


@dataclass(frozen=True)
class EarlierPush:
    commit: str
    queued_as: str  # the same, or one that swarm made from it
    finishes: frozenset[str]
    base: str  # where it parted from the branch
    verdict: asyncio.Future[Verdict]
    is_rewrite: bool = False  # so `queued_as` has parents that the session's clone does not give it
    warning: str = ""  # for as long as it is queued

    @property
    def is_refused(self) -> bool:
        return self.verdict.done() and self.verdict.result().answer is PushStatus.REFUSED


@dataclass(frozen=True)
class PushAttempt:
    """All that decides what a push asks of the gate."""

    commit: str
    options: tuple[str, ...]
    held: tuple[Claimed, ...]


@dataclass
class PushHistory:
    """It is not in the journal, since no session outlives its supervisor."""

    start: str  # the commit that the session began on
    pushes: list[EarlierPush] = field(default_factory=list)  # those that went to the gate
    claims: dict[Claimed, str] = field(default_factory=dict)  # those made by hand, each with the commit that made it
    lost_claims: set[str] = field(default_factory=set)  # commits that were refused for a claim
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # each push is judged knowing all before it
    latest: tuple[PushAttempt, asyncio.Future[Verdict]] | None = None  # if it was left waiting for the gate

    def pending_verdict(self, attempt: PushAttempt) -> asyncio.Future[Verdict] | None:
        """An agent waits for a verdict by repeating its push, which then needs no second examination."""
        if self.latest and self.latest[0] == attempt and not self.latest[1].done():
            return self.latest[1]
        return None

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
        # A commit that has been placed once keeps its place. Going back to it is a reset, even after an amend.
        again = next((push for push in reversed(standing) if push.commit == commit), None)
        since = standing[standing.index(again) + 1 :] if again else standing
        missing = repository.outside(commit, [push.commit for push in since]) if since else []
        dropped = [push for push in since if push.commit in missing]
        if dropped and not again and rewrites.is_amended(repository, commit, missing):
            commit, dropped = rewrites.superseding(repository, commit, [push.queued_as for push in standing]), []
        elif dropped and repository.merge_bases(commit, tip):  # an unrelated history has a refusal of its own
            onto = repository.merged([tip, *(push.queued_as for push in standing)])
            kept = (rewrites.left_behind(repository, onto, commit, push.queued_as, push.base) for push in dropped)
            where = "has landed" if dropped[-1].verdict.done() else "is at the gate"
            _refuse_to_keep(set[str]().union(*kept), dropped[-1].commit, where)
        elif not standing and commit != self.start and repository.contains(self.start, commit):
            _refuse_to_keep(
                rewrites.left_behind(repository, tip, commit, self.start, commit), self.start, "is on the branch"
            )
        rewritten = [push.queued_as for push in standing if push.is_rewrite and push not in dropped]
        if not again and (lacking := repository.outside(commit, rewritten) if rewritten else []):
            commit = rewrites.superseding(repository, commit, lacking)  # or the merge would start from before them
        queued = [push.commit for push in standing if not push.verdict.done() and push not in dropped]
        return again.queued_as if again else commit, queued

    def removed_locks(self, repository: Repository, tip: str, commit: str, held: Sequence[Claimed]) -> list[LockChange]:
        """Locks that it added and then removed, in commits that have yet to land. No diff shows them."""
        return [
            LockChange(claim.lock, claim.blob, None)
            for claim in held
            if (added := self.claims.get(claim))
            and repository.read(commit, f"{LOCK_FOLDER}/{claim.lock}") is None
            and repository.contains(commit, added)
            and not repository.contains(tip, added)
        ]


def _refuse_to_keep(paths: Collection[str], dropped: str, where: str) -> None:
    if paths:
        raise Refusal(
            f"this leaves out {dropped[:7]}, which {where} and cannot be taken back by a reset, so "
            f"{one_line(', '.join(sorted(paths)), 200)} would stay as it has them. "
            f"Run `git merge --no-edit {dropped[:12]}`, undo what should go in a new commit, and push again."
        )
