"""What the web page shows. Its size has a bound, however long the run."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice

from orchestrator.journal.effects.history import point_of
from orchestrator.journal.events import NoteKind, Outcome
from orchestrator.journal.history import Point, Span
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.rules.schedule import depths, statuses
from orchestrator.tasks import Origin, Task
from orchestrator.text import one_line
from orchestrator.views.overview import Overview, overview
from orchestrator.views.report import ReviewVerdict, verdict
from orchestrator.views.tasks import TaskRow, task_rows

SPANS = 1000
NODES = 200
EDGES = 12  # into one node
ROWS = 50


@dataclass(frozen=True)
class Node:
    id: str
    title: str
    status: str
    column: int
    needs: list[str]
    is_check: bool
    session: int | None  # the last on it


@dataclass(frozen=True)
class Row:
    number: int
    agent: str
    role: str
    task: str | None
    outcome: Outcome | None
    has_landed: bool
    started: float
    ended: float | None
    usd: float


@dataclass(frozen=True)
class Board:
    now: float
    overview: Overview
    points: list[Point]
    lanes: dict[str, list[Span]]
    graph: list[Node]
    tasks_left_out: int
    sessions: list[Row]
    verdicts: list[ReviewVerdict]
    steering: dict[int, str]
    tasks: list[TaskRow] = field(default_factory=list)  # those of the graph, and the last that were taken out


def board(state: State, running: bool, now: float) -> Board:
    seen, nodes = overview(state, running, now), _graph(state)
    # The page has no place for these, and they grow with the run.
    seen = replace(
        seen, spend=replace(seen.spend, by_task={}), rescued={}, blocked=dict(islice(seen.blocked.items(), ROWS))
    )
    seen = replace(seen, tests=replace(seen.tests, retired={}, reverted=[]))
    steering = islice(reversed(state.memory.by_kind[NoteKind.STEERING].values()), ROWS)
    return Board(
        now=now if running else state.time,
        overview=seen,
        points=[*state.history.points, point_of(state, state.seconds_at(now))],
        lanes=_lanes(state, now),
        graph=nodes,
        tasks_left_out=len(state.backlog.tasks) - len(nodes),
        sessions=[row(state, session) for session in islice(reversed(state.team.sessions.values()), ROWS)],
        verdicts=[verdict(state, number) for number in islice(reversed(state.reviews.verdicts), ROWS // 5)],
        steering={note.number: note.text for note in steering},
        tasks=task_rows(state, {*(node.id for node in nodes), *islice(reversed(state.user.dropped), ROWS)}),
    )


def row(state: State, s: Session) -> Row:
    outcome = s.outcome or (None if s.number in state.history.tallies else Outcome.INTERRUPTED)
    return Row(s.number, s.agent, s.role, s.subject, outcome, bool(s.landed), s.started, s.ended, s.usd)


def _lanes(state: State, now: float) -> dict[str, list[Span]]:
    history = state.history
    running = (Span(n, "gate" if t.is_at_the_gate else "working", t.since, now) for n, t in history.tallies.items())
    lanes: defaultdict[str, list[Span]] = defaultdict(list)
    for span in (*list(history.spans)[-SPANS:], *running):
        lanes[state.team.sessions[span.session].agent].append(span)
    return dict(sorted(lanes.items(), key=lambda lane: (len(lane[0]), lane[0])))


def _graph(state: State) -> list[Node]:
    """Of a long list, the tasks around the front: those in hand or stuck, then the next ones, and the last done."""
    urgent = [name for name in (*state.backlog.claims, *state.backlog.blocked) if name in state.backlog.tasks]
    chosen = {*urgent[:NODES]}
    for names in (
        islice(reversed(state.backlog.done), NODES // 4),
        state.backlog.unfinished,
        reversed(state.backlog.tasks),
    ):
        chosen.update(
            islice((name for name in names if name in state.backlog.tasks and name not in chosen), NODES - len(chosen))
        )
    tasks = {name: task for name, task in state.backlog.tasks.items() if name in chosen}
    columns, found = depths(tasks, lambda task: 1), statuses(state)
    latest = {session.task: session.number for session in state.team.sessions.values() if session.task in chosen}

    def node(task: Task) -> Node:
        status = found.get(task.id, "done" if state.is_done(task.id) else "open")
        needs = [name for name in task.depends_on if name in chosen][:EDGES]
        is_check = task.origin is Origin.CHECK
        return Node(task.id, one_line(task.title), status, columns[task.id] - 1, needs, is_check, latest.get(task.id))

    return list(map(node, tasks.values()))
