"""What events do to the sessions, and to what they hand over."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from orchestrator.journal import events as ev
from orchestrator.journal.backlog import Handover
from orchestrator.journal.events import Outcome
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import PLANNER

T = TypeVar("T")


def apply_to_sessions(state: State, event: ev.Event) -> None:
    match event:
        case ev.SessionStarted(number, agent, task, disk, log, role, commit, duty, covers):
            session = Session(number, agent, task, disk, log, state.time, role, commit, duty, covers, state.events)
            session.label = sys.intern(event.label)
            state.team.sessions[number] = state.team.open_sessions[number] = session
        case ev.SessionEnded(number, outcome, detail):
            session = state.team.sessions[number]
            session.outcome, session.detail, session.ended = outcome, detail, state.time
            if session.is_review:  # it has no work to save
                session.saved = True
                del state.team.open_sessions[number]
            has_worked = session.tokens and outcome in (Outcome.CONTEXT_FULL, Outcome.OVER_BUDGET)
            if outcome is Outcome.FINISHED or session.landed or session.has_answered or has_worked:
                state.team.failures_in_a_row = 0
            elif not (
                outcome.is_imposed or (outcome is Outcome.PROVIDER_FAULT and state.outages.blocking(session.role))
            ):
                state.team.failures_in_a_row += 1
                state.team.last_failure = f"{session.holder} {outcome}: {detail}"
        case ev.WorkSaved(number):
            state.team.sessions[number].saved, state.team.sessions[number].kept_at = True, None
            state.team.open_sessions.pop(number, None)
        case ev.WorkspaceKept(number, place):
            state.team.sessions[number].kept_at = place
            state.team.open_sessions.pop(number, None)
        case ev.WorkRescued(number, ref):
            state.backlog.rescued[ref] = sorted(_unfinished_by(state, number))
        case ev.Claimed(task, number):
            state.team.sessions[number].claimed = _joined(state.team.sessions[number].claimed, [task])
            state.team.sessions[number].task = state.team.sessions[number].task or task
        case ev.ClaimRefused(number, lock, blob):
            state.team.sessions[number].refused_locks = _joined(
                state.team.sessions[number].refused_locks, [(lock, blob)]
            )
        case ev.FirstEdited(number):
            state.team.sessions[number].first_edit = state.team.sessions[number].first_edit or state.time
        case ev.Editing(number, paths):
            _note_edits(state, number, paths)
        case ev.PushQueued(number, commit, paths):
            _note_edits(state, number, paths)
            for claim in state.claims_of(number):
                if left := state.backlog.handovers.get(claim.task):
                    left.has_conflict = False
            state.team.sessions[number].queued = _joined(state.team.sessions[number].queued, [commit])
        case ev.PushLanded(number, commit):
            state.team.sessions[number].dequeue(commit)
            state.team.sessions[number].landed = commit
        case ev.PushRefused(number, commit, message):
            state.team.sessions[number].dequeue(commit)
            state.backlog.conflicts.update(event.conflicts)
            for handover in _handovers_from(state, number):
                handover.refusal, handover.has_conflict = message, bool(event.conflicts)
        case ev.Doubted(tests, numbers, tasks):
            handovers = [handover for number in numbers for handover in _handovers_from(state, number)]
            holders: list[Session | Handover] = [*handovers, *(state.handover(task) for task in tasks)]
            for holder in (*holders, *(state.team.sessions[number] for number in numbers)):
                holder.doubts = _joined(holder.doubts, tests)


def _note_edits(state: State, number: int, paths: tuple[str, ...]) -> None:
    if paths:
        apply_to_sessions(state, ev.FirstEdited(number))
    for claim in state.claims_of(number):
        state.backlog.touched[claim.task] = _joined(paths, state.backlog.touched.get(claim.task, ()))[: ev.PATHS_KEPT]


def _handovers_from(state: State, session: int) -> list[Handover]:
    role = [state.team.sessions[session].duty] if state.team.sessions[session].is_standing_role else []
    return [state.handover(name) for name in {*role, *_unfinished_by(state, session)}]


def _unfinished_by(state: State, number: int) -> list[str]:
    session = state.team.sessions[number]
    goes_on = session.role == PLANNER or (session.is_standing_role and session.handed_over is not None)
    duty = [session.duty] if goes_on and not session.has_answered else []
    return [*duty, *(task for task in session.claimed if task not in state.backlog.done)]


def _joined(first: Iterable[T], second: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys([*first, *second]))
