"""The one projection of the state that `status` and the live view both show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from orchestrator import ids
from orchestrator.journal.events import Asked, GoalState, OutageStarted, Reverted
from orchestrator.journal.outages import first_to_end
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import CODE_REVIEWER, EVALUATOR, JUDGE, PLANNER
from orchestrator.rules.schedule import statuses
from orchestrator.text import counted, duration
from orchestrator.views.gate import GateStatus, gate_status
from orchestrator.views.spend import Spend, spend_of

PAUSED_BY_YOU = "by you. `swarm resume` goes on."

_DOING = {PLANNER: "planning", EVALUATOR: "evaluating", JUDGE: "judging", CODE_REVIEWER: "reviewing"}


@dataclass(frozen=True)
class GoalStatus:
    state: GoalState
    outcome: str
    reason: str

    @property
    def word(self) -> str:
        """`state` is stored as `paused` both when the user has paused the team and when the run has stopped."""
        return "stopped" if self.state is GoalState.STOPPED and self.reason != PAUSED_BY_YOU else str(self.state)

    @property
    def headline(self) -> str:
        return self.word.capitalize() + (f": {self.reason}" if self.reason else "")


@dataclass(frozen=True)
class Tasks:
    open: int
    claimed: int
    done: int
    blocked: int
    unverified: int
    unreviewed: int  # done, and yet to be evaluated

    @property
    def total(self) -> int:
        return self.open + self.claimed + self.done + self.blocked


@dataclass(frozen=True)
class Tests:
    passing: int
    failing: int
    quarantined: dict[str, str]  # flaky tests, and how each failed
    retired: dict[str, str]  # and why
    measures: dict[str, float]  # the numeric ratchets' baselines
    verified: str | None  # the last commit on which the whole suite ran
    unverified_pushes: int  # landed since then, on a sample
    reverted: list[Reverted]


@dataclass(frozen=True)
class Waiting:
    cause: str  # quota, provider or disk
    reason: str
    until: str | None  # in ISO 8601, with this machine's offset
    roles: tuple[str, ...] = ()  # if the rest of the team works on

    @property
    def line(self) -> str:
        who = f" ({', '.join(self.roles)} only)" if self.roles else ""
        return f"Waiting{f' until {self.until}' if self.until else ''}{who}: {self.reason}"


@dataclass(frozen=True)
class Fallback:
    endpoint: str
    instead_of: str
    reason: str
    until: str

    @property
    def line(self) -> str:
        return f"Using {self.endpoint} until {self.until}, instead of {self.instead_of}: {self.reason}"


@dataclass(frozen=True)
class Question:
    number: int
    task: str | None  # None for a first plan
    text: str
    requests: list[str]  # what a yes would allow
    push: str = ""  # the commit to review, if that is the question

    @property
    def line(self) -> str:
        about = f" on {self.task}" if self.task else ""
        if self.push:
            return f"Question {self.number}{about}: {self.text} `swarm diff` shows it."
        return f"Question {self.number}{about}: {''.join(f'[{request}] ' for request in self.requests)}{self.text}"


@dataclass(frozen=True)
class Activity:
    agent: str
    session: int
    role: str
    task: str | None
    doing: str
    seconds: float
    log: str


@dataclass(frozen=True)
class Overview:
    running: bool
    agent: str | None
    sandbox: str | None
    branch: str | None
    tip: str | None
    goal: GoalStatus
    tasks: Tasks
    tests: Tests
    spend: Spend
    waiting: Waiting | None
    questions: list[Question]
    bad_edits: list[str]
    landings: int
    team: int  # how many agents it is meant to have
    queued: int
    agents: list[Activity]
    blocked: dict[str, str]
    rescued: dict[str, list[str]]  # refs with unlanded work, and the unfinished tasks that it is for
    kept_workspaces: list[str]
    fallbacks: list[Fallback] = field(default_factory=list)
    gate: GateStatus = field(default_factory=GateStatus)
    remote_problems: list[str] = field(default_factory=list)

    @property
    def progress(self) -> str:
        tasks, tests = self.tasks, self.tests
        parts = [f"{tasks.done}/{tasks.total} tasks done"]
        parts += [f"{tasks.unreviewed} to evaluate"] if tasks.unreviewed else []
        parts += [f"{tasks.unverified} unverified"] if tasks.unverified and not tasks.unreviewed else []
        parts += [f"{tasks.blocked} blocked"] if tasks.blocked else []
        parts += [f"{tests.passing}/{total} tests pass"] if (total := tests.passing + tests.failing) else []
        parts += [f"{len(tests.quarantined)} flaky"] if tests.quarantined else []
        parts += [counted(self.spend.sessions, "session"), duration(self.spend.seconds)]
        return ", ".join(parts + ([self.spend.total] if self.spend.tokens else []))


def overview(state: State, running: bool, now: float) -> Overview:
    goal = GoalStatus(state.goal.state, state.run.goal if state.run else state.goal.intended, state.goal.reason)
    if state.team.is_paused and state.goal.state is GoalState.PURSUING:
        goal = replace(goal, state=GoalState.STOPPED, reason=PAUSED_BY_YOU)
    is_live = state.goal.state is GoalState.PURSUING
    counts = Counter(statuses(state).values())
    unverified = sum(map(state.is_unverified, state.backlog.tasks.values()))
    unreviewed = len(state.reviews.waiting) if state.run and state.run.has_evaluator else 0
    working = sorted(state.team.open_sessions.values(), key=lambda session: (len(session.agent), session.agent))
    return Overview(
        running=running,
        agent=state.run.agent if state.run else None,
        sandbox=state.run.sandbox if state.run else None,
        branch=state.git.branch or None,
        tip=state.git.tip or None,
        goal=goal,
        tasks=Tasks(counts["open"], counts["claimed"], counts["done"], counts["blocked"], unverified, unreviewed),
        tests=Tests(
            state.tests_passing,
            len(state.tests.failing),
            state.tests.quarantined,
            state.tests.retired,
            {ids.name_in(test): value for test, value in state.tests.values.items()},
            state.tests.verified,
            len(state.tests.unaudited),
            state.tests.reverts,
        ),
        spend=spend_of(state, now),
        waiting=waiting(state) if is_live else None,
        questions=[question(number, asked) for number, asked in state.questions.open.items()],
        bad_edits=list(state.bad_edits.values()) if is_live else [],
        landings=state.git.landings,
        team=state.run.agents if state.run else 0,
        queued=sum(len(session.queued) for session in state.team.sessions.values()),
        agents=[_activity(session, now) for session in working if is_live],
        blocked={task: reason for task, reason in state.backlog.blocked.items() if not state.is_done(task)},
        rescued=state.backlog.rescued,
        kept_workspaces=[session.kept_at for session in state.team.sessions.values() if session.kept_at],
        fallbacks=fallbacks(state) if is_live else [],
        gate=gate_status(state, now) if is_live else GateStatus(),
        remote_problems=list(state.remote.problems.values()) if is_live else [],
    )


def waiting(state: State) -> Waiting | None:
    """What holds the team up or, failing that, some of its roles."""
    if state.team.disk_low:
        return Waiting("disk", state.team.disk_low, None)
    if state.outages.team_wait:
        return _waiting_for(state.outages.team_wait)
    outages = state.outages
    blocked = {role: outages.blocking(role) for role in (outages.routing.endpoints if outages.routing else ())}
    if first := first_to_end(outage for each in blocked.values() for outage in each if not outage.is_probing):
        return _waiting_for(first.pause, [role for role, each in blocked.items() if first in each])
    return None


def _waiting_for(pause: OutageStarted, roles: Sequence[str] = ()) -> Waiting:
    return Waiting("quota" if pause.is_quota else "provider", pause.reason, _local_time(pause.until), tuple(roles))


def fallbacks(state: State) -> list[Fallback]:
    """Those that are in use."""
    outages, found = state.outages.by_endpoint, []
    for names in state.outages.routing.endpoints.values() if state.outages.routing and outages else ():
        used = next((name for name in names if name not in outages or outages[name].pause.is_brief), None)
        if used and used != names[0]:
            pause = outages[names[0]].pause
            found.append(Fallback(used, names[0], pause.reason, _local_time(pause.until)))
    return list(dict.fromkeys(found))


def _local_time(time: float) -> str:
    return datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds")


def question(number: int, asked: Asked) -> Question:
    requests = [f"change {path}" for path in asked.paths] + ["drop the task"] * asked.drops
    return Question(
        number, asked.task, asked.text, requests + ([f"verify by `{asked.verify}`"] if asked.verify else []), asked.push
    )


def _activity(session: Session, now: float) -> Activity:
    doing = "saving" if session.outcome else "at the gate" if session.queued else _DOING.get(session.role, "working")
    return Activity(
        session.agent,
        session.number,
        session.role,
        session.subject,
        doing,
        round(now - session.started, 1),
        session.log,
    )
