"""The user's pushes, which no test holds up. Each voids the runs in flight, so a stream of them has to take turns."""

import asyncio
from dataclasses import dataclass, field

from orchestrator.concurrency import at_most
from orchestrator.errors import Refusal
from orchestrator.journal.state import State
from orchestrator.upstream import user_commits
from orchestrator.upstream.writer import Writer


@dataclass
class _Held:
    commit: str
    merged: asyncio.Event = field(default_factory=asyncio.Event)


class UserPushes:
    """Only the tip of the user's branch is held back, since the next run merges that if this one is killed."""

    def __init__(self, state: State, writer: Writer) -> None:
        self._state, self._writer = state, writer
        self.is_the_teams_turn = False  # a push of the user's has cost the team a run since its last verdict
        self._held: _Held | None = None

    async def land(self, commit: str, is_branch_tip: bool, wait: float) -> bool | None:
        """Whether it was new. None if it is still held back after `wait` seconds."""
        latest = self._held.commit if self._held else self._state.git.user_commit
        may_wait = is_branch_tip and commit != self._state.git.user_commit and self.is_the_teams_turn
        may_wait = may_wait and await asyncio.to_thread(self._writer.repository.contains, commit, latest)
        if may_wait and not await self._conflicts(self._state.git.tip, commit) and self.is_the_teams_turn:
            held = self._held = self._held or _Held(commit)
            held.commit = commit
            await at_most(wait, held.merged.wait())
            return held.merged.is_set() or None
        await self.release()
        return await self._writer.land_for_user(commit, is_branch_tip=is_branch_tip)

    async def would_conflict_with(self, commit: str) -> bool:
        return self._held is not None and await self._conflicts(commit, self._held.commit)

    async def end_the_teams_turn(self) -> None:
        self.is_the_teams_turn = False
        await self.release()

    async def release(self) -> None:
        held, self._held = self._held, None
        if held:
            try:
                await self._writer.land_for_user(held.commit, is_branch_tip=True)
            except Refusal:  # with a revert that landed meanwhile. Their next push or run meets it, and says so
                return
            held.merged.set()

    async def _conflicts(self, onto: str, commit: str) -> bool:
        merge = await asyncio.to_thread(user_commits.plain_merge, self._writer.repository, onto, commit)
        return bool(merge.conflicts)
