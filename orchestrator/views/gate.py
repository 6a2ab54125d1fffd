"""The gate's queue and its test runs, as `status`, `watch` and the page show them."""

from dataclasses import dataclass, field
from itertools import islice

from orchestrator.journal.events import RunPurpose
from orchestrator.journal.gate import RunProgress
from orchestrator.journal.state import State
from orchestrator.rules.queued_work import still_needed
from orchestrator.text import duration, one_line

PUSHES_LISTED = 100


@dataclass(frozen=True)
class QueuedPush:
    commit: str
    session: int
    agent: str
    title: str  # the tasks that it finishes, or its subject
    seconds: float  # in the queue
    doing: str


@dataclass(frozen=True)
class RunStatus:
    purpose: RunPurpose
    pushes: int
    shards: int
    seconds: float
    expected_seconds: float  # 0 until a run has been measured
    tests_run: int
    tests: int
    is_failing: bool
    share: float  # of the run that is behind it, as far as can be told
    line: str


@dataclass(frozen=True)
class GateStatus:
    runs: list[RunStatus] = field(default_factory=list)
    queue: list[QueuedPush] = field(default_factory=list)  # the oldest, up to a limit


def gate_status(state: State, now: float) -> GateStatus:
    tested = {commit for progress in state.gate.runs.values() for commit in progress.run.pushes}

    def push(commit: str) -> QueuedPush:
        (number, since), request = state.gate.queue[commit], state.backlog.requests.get(commit)
        title = (", ".join(task.id for task in request.finishes) or request.subject) if request else commit[:7]
        needed = still_needed(state, request.after) if request else ()
        doing = "being tested" if commit in tested else f"waits for {needed[-1]}" if needed else "waits"
        doing = "waits for a review" if state.reviews.is_pending(commit) else doing
        agent = state.team.sessions[number].agent
        return QueuedPush(commit, number, agent, one_line(title, 80), round(now - since, 1), one_line(doing, 80))

    runs = [_run_status(state, progress, now) for progress in state.gate.runs.values()]
    return GateStatus(runs, list(map(push, islice(state.gate.queue, PUSHES_LISTED))))


def _run_status(state: State, progress: RunProgress, now: float) -> RunStatus:
    run, seconds = progress.run, round(max(0, now - progress.since), 1)
    pushes = sum(commit in state.gate.queue for commit in run.pushes)
    what = {
        RunPurpose.STACK: f"{pushes} push{'es' * (pushes != 1)}" if run.pushes else "the notes",
        RunPurpose.BASELINE: "the branch, for a baseline",
        RunPurpose.COLD_CHECK: "the branch, as a fresh clone",
    }[run.purpose] + (f" in {run.shards} shards" if run.shards > 1 else "")
    parts = [f"{progress.tests:,} of {run.tests:,} tests"] if progress.tests else []
    parts += [duration(seconds) + (f" of about {duration(run.seconds)}" if run.seconds > max(1, seconds) else "")]
    parts += ["looking for the cause of a failure"] if progress.is_failing else []
    share = min(1, max(progress.tests / max(1, run.tests), seconds / run.seconds if run.seconds else 0))
    return RunStatus(
        purpose=run.purpose,
        pushes=pushes,
        shards=run.shards,
        seconds=seconds,
        expected_seconds=round(run.seconds, 1),
        tests_run=progress.tests,
        tests=run.tests,
        is_failing=progress.is_failing,
        share=round(share, 2),
        line=f"Testing {what}: {', '.join(parts)}",
    )
