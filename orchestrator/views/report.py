"""What a run came to: its outcome and the evidence, what is left, what it cost, and what to do differently."""

from dataclasses import dataclass, field
from statistics import median

from orchestrator.journal.events import NoteKind
from orchestrator.journal.gate import GateSeconds
from orchestrator.journal.state import State
from orchestrator.roles import CODE_REVIEWER
from orchestrator.rules.schedule import parallelism, statuses, waits_for
from orchestrator.rules.unrun_tests import not_run
from orchestrator.tasks import Origin
from orchestrator.text import counted, one_line
from orchestrator.views.agents import AgentRecord, agent_records
from orchestrator.views.conflicts import Conflicts, advice_on_conflicts, conflicts
from orchestrator.views.overview import GoalStatus, Question, Tests, overview
from orchestrator.views.spend import Spend
from orchestrator.views.tasks import TaskRow, task_rows

FORMAT = 1
NOTABLE = 0.25  # the share of agent time from which a loss earns advice

_GATE_REMEDIES = {
    "suite": "the suite: make it faster, give it more `gate.workers`, or set `gate.sample`",
    "checks": "`verify` commands and ratchets: write each `verify` as `harness <test id>`, which the suite then proves",
    "reruns": "reruns that trace failures: steady the flaky tests, and use a preset, so that tests can run singly",
    "startup": "starting sandboxes: move what `sandbox.setup` installs into the image",
}


@dataclass(frozen=True)
class Completion:
    done: int
    total: int
    share: float | None
    checked: int  # by a command or by tests, or by the evaluator
    evaluated: int
    unverified: int
    landings: int


@dataclass(frozen=True)
class ReviewVerdict:
    session: int
    role: str
    passes: bool
    tasks: tuple[str, ...]
    findings: str
    scores: dict[str, float]
    evidence: tuple[str, ...]  # in .swarm/evidence/


@dataclass(frozen=True)
class Left:
    task: str
    title: str
    why: str


@dataclass(frozen=True)
class Failures:
    tries: int  # that ended without the task done, or in NEEDS_WORK
    repeated: int  # those on a task that had failed before
    by_task: dict[str, int]
    refusals: dict[str, int]


@dataclass(frozen=True)
class FirstEdit:
    median_seconds: float | None
    sessions: int
    sessions_without: int


@dataclass(frozen=True)
class AgentSeconds:
    useful: float
    refused: float
    waiting: float
    idle: float

    def share(self, seconds: float) -> float:
        return seconds / max(1e-9, self.useful + self.refused + self.waiting + self.idle)


@dataclass(frozen=True)
class Report:
    format: int
    agent: str | None
    agents: int
    branch: str | None
    tip: str | None
    goal: GoalStatus
    completion: Completion
    tests: Tests
    verdicts: list[ReviewVerdict]
    blind_spots: list[str]
    scope_changes: list[str]
    left: list[Left]
    questions: list[Question]
    cost: Spend
    repeated_failures: Failures
    time_to_first_edit: FirstEdit
    interventions: dict[str, int]
    agent_seconds: AgentSeconds
    advice: list[str]
    gate_seconds: GateSeconds = field(default_factory=GateSeconds)
    conflicts: Conflicts = field(default_factory=Conflicts)
    tests_not_run: list[str] = field(default_factory=list)  # files that agents landed
    suppressions: list[str] = field(default_factory=list)  # that agents landed, with the user's leave
    tasks: list[TaskRow] = field(default_factory=list)
    behaviour_changes: list[str] = field(default_factory=list)  # to guarded tests, as agents explained them
    by_agent: list[AgentRecord] = field(default_factory=list)


def report(state: State, running: bool, now: float) -> Report:
    seen, history, seconds = overview(state, running, now), state.history, _agent_seconds(state)
    tasks, failed = seen.tasks, history.failed_tries
    checked = sum(verified for task, verified in state.backlog.done.items() if task not in state.backlog.checks)
    share = round(tasks.done / tasks.total, 4) if tasks.total else None
    workers = [session for session in state.team.sessions.values() if not session.duty and session.outcome]
    delays = [session.first_edit - session.started for session in workers if session.first_edit]
    return Report(
        format=FORMAT,
        agent=seen.agent,
        agents=state.run.agents if state.run else 0,
        branch=seen.branch,
        tip=seen.tip,
        goal=seen.goal,
        completion=Completion(
            tasks.done, tasks.total, share, checked, len(state.reviews.passed), tasks.unverified, state.git.landings
        ),
        tests=seen.tests,
        verdicts=[verdict(state, session) for session in state.reviews.verdicts],
        blind_spots=[note.text for note in state.memory.by_kind[NoteKind.BLIND_SPOT].values()],
        scope_changes=[
            f"{name} is checked by `{new.verify}`, not `{old.verify}`" if new else f"{name} was dropped: {old.title}"
            for name, (old, new) in state.questions.amended.items()
        ]
        + [
            f"{name} may change {one_line(', '.join(paths), 400)}"
            for name, paths in state.questions.permits.items()
            if paths
        ],
        left=_left(state),
        questions=seen.questions,
        cost=seen.spend,
        repeated_failures=Failures(
            failed.total(), failed.total() - len(failed), dict(failed.most_common()), dict(history.refusals)
        ),
        time_to_first_edit=FirstEdit(
            round(median(delays), 1) if delays else None, len(delays), len(workers) - len(delays)
        ),
        interventions={"total": history.interventions.total(), **history.interventions},
        agent_seconds=seconds,
        advice=_advice(state, seconds),
        gate_seconds=GateSeconds(**{part: round(spent, 1) for part, spent in vars(state.gate.seconds).items()}),
        conflicts=conflicts(state),
        tests_not_run=not_run(state.tests, sorted(state.tests.new_files)),
        suppressions=list(state.tests.suppressions),
        tasks=task_rows(state),
        behaviour_changes=list(state.tests.behaviour_changes),
        by_agent=agent_records(state),
    )


def verdict(state: State, number: int) -> ReviewVerdict:
    given, role = state.reviews.verdicts[number], state.team.sessions[number].role
    tasks = state.team.sessions[number].covers if role == CODE_REVIEWER else given.tasks
    return ReviewVerdict(number, role, given.passes, tasks, given.findings, given.scores, given.evidence)


def _left(state: State) -> list[Left]:
    def why(name: str) -> str:
        task, handover = state.backlog.tasks[name], state.backlog.handovers.get(name)
        if name in state.backlog.blocked:
            return f"blocked: {state.backlog.blocked[name]}"
        if name in state.questions.held_up:
            return "it waits for your answer"
        if claim := state.backlog.claims.get(name):
            return f"{state.team.sessions[claim.session].holder} has it"
        if needs := waits_for(state, task):
            return f"it waits for {', '.join(needs[:3])}"
        return (handover and (handover.refusal or handover.release)) or "nobody has begun it"

    found = statuses(state)
    names = sorted(
        (name for name in state.backlog.unfinished if name in found), key=lambda name: name not in state.backlog.blocked
    )
    return [Left(name, state.backlog.tasks[name].title, one_line(why(name), 400)) for name in names]


def _agent_seconds(state: State) -> AgentSeconds:
    """Sessions that are still running count as useful so far."""
    history, time = state.history, state.history.time
    useful = time.useful + sum(tally.work + history.clock - tally.mark for tally in history.tallies.values())
    waiting = time.at_the_gate + time.paused
    idle = max(0, time.total - useful - time.refused - waiting)
    return AgentSeconds(*(round(seconds, 1) for seconds in (useful, time.refused, waiting, idle)))


def _advice(state: State, seconds: AgentSeconds) -> list[str]:
    time, refusals, agents = state.history.time, state.history.refusals, state.run.agents if state.run else 0
    busy, _ = parallelism(
        {id: task for id, task in state.backlog.tasks.items() if task.origin in (Origin.LISTED, Origin.CHECK)}
    )
    advice = []
    if seconds.share(seconds.idle) > NOTABLE and 0 < round(busy) < agents:
        advice.append(
            f"The plan keeps only {counted(round(busy), 'agent')} busy, of {agents}. Run fewer, or drop dependencies."
        )
    if (held := seconds.share(time.at_the_gate + time.behind_the_gate)) > NOTABLE:
        advice.append(f"Agents spent {held:.0%} of their time waiting for the gate. {_gate_remedy(state.gate.seconds)}")
    if seconds.share(time.paused) > NOTABLE:
        advice.append(
            f"The team stood still for {seconds.share(time.paused):.0%} of the time. "
            "If that was for rate limits, fewer agents would get as far."
        )
    if seconds.share(seconds.refused) > NOTABLE:
        is_crowded = refusals["conflict"] > refusals.total() / 2
        advice.append(
            f"{seconds.share(seconds.refused):.0%} of agent time went on work that was refused or never landed. "
            + (
                "Most refusals were conflicts: split the busiest files."
                if is_crowded
                else "Try smaller tasks, or `stronger`."
            )
        )
    if state.tests.quarantined:
        advice.append(
            f"The gate cannot guard {counted(len(state.tests.quarantined), 'flaky test')}. Steady them first."
        )
    return advice + advice_on_conflicts(state)


def _gate_remedy(seconds: GateSeconds) -> str:
    parts: dict[str, float] = vars(seconds)
    worst = max(parts, key=parts.__getitem__)
    share = f"{parts[worst] / sum(parts.values()):.0%}" if parts[worst] else "Most"
    return f"{share} of its time went on {_GATE_REMEDIES[worst]}."
