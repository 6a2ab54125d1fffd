"""Which tasks may start on work that is still at the gate, and which pushes wait for work that will never come."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from orchestrator.config.schema import Config
from orchestrator.journal.events import LandingRequested
from orchestrator.journal.oversight import PUSH_REVIEW
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.rules import goal
from orchestrator.rules.run_end import is_out_of_money
from orchestrator.rules.schedule import waits_for
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.tasks import Origin, Task


def finishing_push(state: State, name: str) -> LandingRequested | None:
    """The newest queued push that would finish the task."""
    claim, task = state.backlog.claims.get(name), state.backlog.tasks.get(name)
    for commit in reversed(state.team.sessions[claim.session].queued) if claim and task else ():
        request = state.backlog.requests.get(commit)
        if request and task and any(done.id == name and done.asks_the_same_as(task) for done in request.finishes):
            return request
    return None


def pushes_to_build_on(state: State, config: Config, task: Task) -> list[LandingRequested]:
    """The queued pushes of all that it needs, at any depth, in landing order. Empty if it cannot start on them."""
    if not config.gate.build_on_queued or not _is_free(state, task):
        return []
    needs: dict[str, list[str]] = {}
    pushes: dict[str, LandingRequested] = {}
    unseen = waits_for(state, task)
    while unseen:
        if (name := unseen.pop()) in pushes:
            continue
        if not (push := finishing_push(state, name)) or len(pushes) >= config.gate.batch:
            return []
        pushes[name] = push
        needs[name] = [*waits_for(state, state.backlog.tasks[name]), *still_needed(state, push.after)]
        unseen += needs[name]
    try:
        return list({pushes[name].commit: pushes[name] for name in TopologicalSorter(needs).static_order()}.values())
    except CycleError:  # the user has turned a dependency round since the push
        return []


def may_join(state: State, config: Config, session: Session, pushes: Sequence[LandingRequest]) -> bool:
    """Whether a running session may build on these pushes. Each must finish tasks that do not wait for its own."""
    held = {claim.task for claim in state.claims_of(session.number)}
    unseen, needed = [task.id for push in pushes for task in push.finishes], set[str]()
    while unseen:
        if (name := unseen.pop()) in state.backlog.unfinished and name not in needed:
            needed.add(name)
            claim = state.backlog.claims.get(name)
            unseen += waits_for(state, state.backlog.tasks[name])
            unseen += state.team.sessions[claim.session].after if claim else ()
    are_listed = all(push.finishes and needed.issuperset(task.id for task in push.finishes) for push in pushes)
    return config.gate.build_on_queued and are_listed and bool(held) and needed.isdisjoint(held)


def still_needed(state: State, after: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in after if not state.is_done(name))


def earlier_bases(state: State, task: str, after: tuple[str, ...]) -> list[str]:
    """What the task's rescued work was built on. Left out is a base with open work that will not land ahead of it."""
    sessions = (rescued_session(state, ref) for ref in state.rescues_for(task))
    return [
        session.base
        for session in sessions
        if session.base and all(name in after or name not in state.backlog.unfinished for name in session.after)
    ]


def rescued_session(state: State, ref: str) -> Session:
    return state.team.sessions[int(ref.rpartition("/")[2])]


def stranded(state: State, config: Config) -> Iterator[tuple[LandingRequested, str]]:
    """The queued pushes that cannot land in this run as it stands, each with the cause."""
    for request in state.backlog.requests.values():
        if cause := next(_causes(state, config, request), None):
            yield request, cause


def awaits_a_session(state: State, session: Session) -> bool:
    """Whether its push waits for a review, or for a task that nobody holds. It may hold the very place those need."""
    needed = still_needed(state, session.after) if session.queued else ()
    return any(name not in state.backlog.claims for name in needed) or any(
        map(state.reviews.is_pending, session.queued)
    )


def _causes(state: State, config: Config, request: LandingRequested) -> Iterator[str]:
    session = state.team.sessions[request.session]
    yield from (f"the user dropped {name}" for name in session.claimed if _is_dropped(state, name, session))
    for name in still_needed(state, request.after):
        if obstacle := _obstacle(state, config, name, request):
            yield f"it builds on {name}, which {obstacle}"
    if state.reviews.is_pending(request.commit):
        newest = state.backlog.requests.get(session.queued[-1])
        if newest and newest != request and set(newest.finishes) >= set(request.finishes):
            yield "your next push takes its place"
        is_begun = PUSH_REVIEW + request.commit in state.duties.latest or state.reviews.pushes[request.commit].is_asked
        if state.reviews.pushes[request.commit].awaited.is_by_agent and not is_begun and _is_over(state, config):
            yield "no more sessions may start, to review it"


def _is_dropped(state: State, name: str, session: Session) -> bool:
    claim = state.backlog.claims.get(name)
    return name in state.user.dropped and claim is not None and claim.session == session.number


def _is_free(state: State, task: Task) -> bool:
    backlog = state.backlog
    if any(
        task.id in record for record in (backlog.claims, backlog.blocked, state.questions.held_up, state.user.taken)
    ):
        return False
    handover = backlog.handovers.get(task.id)
    return (
        task.id in backlog.unfinished
        and task.origin is not Origin.CHECK
        and not (handover and handover.awaits_landings)
    )


def _obstacle(state: State, config: Config, name: str, request: LandingRequested) -> str | None:
    backlog = state.backlog
    if name not in backlog.tasks:
        return "is no longer in the task list"
    if name in backlog.claims:
        return None
    if name in backlog.blocked:
        return "is blocked"
    if name in state.questions.held_up:
        return "waits for the user's answer"
    if others := [other for other in waits_for(state, backlog.tasks[name]) if other not in request.after]:
        return f"now waits for {others[0]}"
    is_over = _is_over(state, config) or state.is_errand or goal.awaits_a_plan(state)
    return "is not done, and no more sessions may start" if is_over else None


def _is_over(state: State, config: Config) -> bool:
    return bool(
        state.spending.budget_spent
        or is_out_of_money(state, config)
        or state.team.fruitless >= config.budget.no_progress
        or len(state.team.sessions) >= config.budget.sessions
    )
