"""Merges a push with the branch and the queue as it arrives, so that its agent hears of a conflict at once."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.concurrency import until_either
from orchestrator.gate.gate import Gate
from orchestrator.journal.events import BuiltOn
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.rules import queue, queued_work, refusals
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.settings import Settings
from orchestrator.upstream.queued_work import starting_point
from orchestrator.upstream.repository import Repository


@dataclass(frozen=True)
class Conflict:
    message: str
    paths: tuple[str, ...] = ()  # empty if the push may queue all the same, and the message only warns
    base: BuiltOn | None = None  # the queued work that the session is told to merge


class ConflictCheck:
    def __init__(self, settings: Settings, journal: Journal, repository: Repository, gate: Gate) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._repository, self._gate = repository, gate
        self._bases: dict[int, list[BuiltOn]] = {}  # by session: its first, and those that it has been told to merge
        self._paths: dict[str, frozenset[str]] = {}  # that each queued push changes

    def remember(self, request: LandingRequest, paths: Collection[str]) -> None:
        queued = self._state.backlog.requests
        self._paths = {commit: known for commit, known in self._paths.items() if commit in queued}
        self._paths[request.commit] = frozenset(paths)

    async def follow(self, session: Session, commit: str) -> None:
        """A session builds on what it was told to merge only in the pushes that hold it."""
        if session.number in self._bases:
            first, *offered = self._bases[session.number]
            unmerged = await asyncio.to_thread(self._repository.outside, commit, [one.base for one in offered])
            built_on = [first, *(one for one in offered if one.base not in unmerged)][-1]
            if built_on.base != session.base:
                self._journal.record(built_on)

    async def find(self, session: Session, request: LandingRequest, paths: Collection[str]) -> Conflict | None:
        """A sandbox that takes too long is left to the gate, since agent CLIs kill slow commands."""
        seconds = self._settings.config.gate.wait / 2
        return await until_either(self._find(session, request, paths), asyncio.sleep(max(5, seconds)))

    async def _find(self, session: Session, request: LandingRequest, paths: Collection[str]) -> Conflict | None:
        state, line = self._state, [other for other in self._gate.line() if not other.is_own]
        needed = queue.with_prerequisites(request, line)[:-1]
        if request not in queue.in_order([*needed, request], state.is_done):
            return None  # what it builds on is being mended
        commits = [push.commit for push in needed]
        lacking = await asyncio.to_thread(self._repository.outside, request.commit, commits) if needed else []
        if not lacking and (conflicts := await self._conflicts(request, needed)):
            return Conflict(refusals.conflict(conflicts, state.git.branch), conflicts)
        others = [other for other in line if other.session != session.number]
        near = [*needed, *self._touching(paths, others)[: self._settings.config.gate.batch]]
        if not near or not (conflicts := await self._conflicts(request, ahead := _closure(near, line))):
            return None
        if not (rivals := self._touching(conflicts, [other for other in ahead if other in others])):
            return Conflict(refusals.conflict(conflicts, state.git.branch), conflicts)
        return await self._with_the_queue(session, conflicts, rivals, _closure([*needed, *rivals], line))

    async def _with_the_queue(
        self,
        session: Session,
        conflicts: tuple[str, ...],
        rivals: Sequence[LandingRequest],
        stack: list[LandingRequest],
    ) -> Conflict:
        """A session that is told to merge queued work builds on it from then on, as if its task had needed it."""
        state, repository = self._state, self._repository
        holders = [state.team.sessions[rival.session].holder for rival in rivals]
        after = tuple(dict.fromkeys(task.id for push in stack for task in push.finishes))
        top, merged = await self._stacked(stack)
        # One that has been told, and pushes again without merging, takes its chance.
        commits = [rival.commit for rival in rivals]
        bases = self._bases.get(session.number) or [BuiltOn(session.number, session.base, session.after, True)]
        untold = await asyncio.to_thread(repository.outside, bases[-1].base or state.git.tip, commits)
        if not (untold and merged == stack and queued_work.may_join(state, self._settings.config, session, stack)):
            return Conflict(refusals.conflict_ahead(conflicts, holders))
        ancestors = [*(push.commit for push in stack), *filter(None, [session.base])]
        layout = await asyncio.to_thread(repository.split, top)
        base = await asyncio.to_thread(starting_point, repository, state.git.tip, layout, ancestors)
        built_on = BuiltOn(session.number, base, after, is_for_a_conflict=True)
        self._bases = {number: known for number, known in self._bases.items() if number in state.team.open_sessions}
        self._bases[session.number] = [*bases, built_on]
        return Conflict(refusals.conflict_with_the_queue(conflicts, holders, base), conflicts, built_on)

    def _touching(self, paths: Collection[str], pushes: Sequence[LandingRequest]) -> list[LandingRequest]:
        return [push for push in pushes if not self._paths.get(push.commit, frozenset()).isdisjoint(paths)]

    async def _conflicts(self, request: LandingRequest, ahead: Sequence[LandingRequest]) -> tuple[str, ...]:
        top, _ = await self._stacked(ahead)
        found = await self._gate.merger.merge(top, request.commit, request.base)
        return () if found.is_clean else found.merge.conflicts

    async def _stacked(self, pushes: Sequence[LandingRequest]) -> tuple[str, list[LandingRequest]]:
        """The tip with those of the pushes that merge."""
        top, merged = self._state.git.tip, []
        for push in pushes:
            if (found := await self._gate.merger.merge(top, push.commit, push.base)).is_clean:
                top = await asyncio.to_thread(self._repository.commit, found.merge.tree, [top, push.commit], "Stand in")
                merged.append(push)
        return top, merged


def _closure(pushes: Sequence[LandingRequest], line: Sequence[LandingRequest]) -> list[LandingRequest]:
    """With all that they build on, in landing order."""
    wanted = {one for push in pushes for one in queue.with_prerequisites(push, line[: line.index(push)])}
    return [push for push in line if push in wanted]
