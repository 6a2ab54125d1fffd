"""Whether a tested tree may land, and what it then finishes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from orchestrator import ids
from orchestrator.journal.events import TaskDone
from orchestrator.journal.state import State
from orchestrator.rules.diagnostic_tasks import left_of
from orchestrator.rules.ratchet import CaseResult, SuiteReport, new_failures, regressions
from orchestrator.tasks import Origin, Task
from test_harness.selection import Patterns

OWN = 0  # in place of a session's number, for swarm's notes


@dataclass(frozen=True)
class LandingRequest:
    """A push that waits to land."""

    session: int
    commit: str
    subject: str
    finishes: tuple[Task, ...] = ()
    retires: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()  # protected files that it may change
    plans: tuple[Task, ...] = ()  # the tasks that a planner adds
    after: tuple[str, ...] = ()  # tasks that must be done first, or be finished by a push ahead of it in its stack
    base: str = ""  # the queued work that its session began on. Only what it changes from there is merged

    @property
    def is_own(self) -> bool:
        return self.session == OWN


@dataclass(frozen=True)
class GateFailure:
    broken: dict[str, str] = field(default_factory=dict)  # passed on the branch, and fail here
    missing: tuple[str, ...] = ()  # passed on the branch, and did not run here
    unfinished: dict[str, dict[str, str]] = field(default_factory=dict)  # task to its tests that do not pass
    unverified: dict[str, str] = field(default_factory=dict)  # task to the output of its `verify`
    clues: dict[str, str] = field(default_factory=dict)  # new failures, which may be why tests are missing
    breakdown: str | None = None

    def __bool__(self) -> bool:
        return bool(self.broken or self.missing or self.unfinished or self.unverified or self.breakdown)

    @property
    def lost(self) -> list[str]:
        return [*self.broken, *self.missing]

    @property
    def tasks(self) -> list[str]:
        return [*self.unverified, *self.unfinished]


def failure(
    state: State, required: Collection[str], finishing: Sequence[Task], report: SuiteReport, retires: Sequence[str] = ()
) -> GateFailure:
    if report.breakdown:
        return GateFailure(breakdown=report.breakdown)
    lost, retired = regressions(required, report, state.tests.quarantined), Patterns(retires)
    outputs = {task.id: report.failed_checks.get(ids.id_of(ids.VERIFY, task.id)) for task in finishing}

    def left(task: Task) -> dict[str, str]:
        if task.origin is Origin.DIAGNOSTICS:
            return left_of(state, task, finishing, report)
        return _not_passing(state, task, report, retired)

    return GateFailure(
        broken={test: reason for test, reason in lost.broken.items() if not _is_echo(test, reason, lost.broken)},
        missing=lost.missing,
        unfinished={task.id: tests for task in finishing if (tests := left(task))},
        unverified={task: output for task, output in outputs.items() if output},
        clues=new_failures(state, report) if lost.missing else {},
    )


def _is_echo(test: str, reason: str, broken: Collection[str]) -> bool:
    """A `verify` that fails by running a test which is reported anyway."""
    return ids.is_a(ids.VERIFY, test) and reason.partition("` fails: ")[2].partition(": ")[0] in broken


def is_judged_by_tests(task: Task) -> bool:
    return bool(task.tests) and not task.verify and task.origin is not Origin.FLAKY


def tests_of(task: Task) -> Patterns:
    """The gate's own tasks name exact ids, apart from the hidden tests, which they may not name."""
    is_exact = task.is_from_the_gate and task.tests != (ids.HIDDEN,)
    return Patterns(ids=task.tests) if is_exact else Patterns(task.tests)


def results_of(task: Task, report: SuiteReport) -> list[CaseResult]:
    named, verify = tests_of(task), ids.id_of(ids.VERIFY, task.id)
    if not (named or task.verify):
        return []
    return [r for r in report.results if r.is_among(named) or r.id == verify]


def _not_passing(state: State, task: Task, report: SuiteReport, retired: Patterns) -> dict[str, str]:
    if not is_judged_by_tests(task):
        return {}
    results = [result.id for result in results_of(task, report)]
    lost = regressions(results, replace(report, renamed={}), state.tests.quarantined)
    # A broken build or module has no result of its own once it is mended, but the tests within it have.
    excused = {*results, *(test for test in task.tests if task.is_from_the_gate and test in retired)}
    absent = Patterns(test for test in task.tests if test not in excused)
    present = {name for r in report.results for alias in r.names for name in (*absent.matching(alias), r.suite)}
    unknown = {test: "there is no such test" for test in absent.patterns if test not in present}
    return lost.broken | dict.fromkeys(lost.missing, "skipped") | unknown


def finished(state: State, request: LandingRequest) -> list[TaskDone]:
    """A task that was released or rewritten while its push waited is no longer that push's to finish."""
    held = {claim.task for claim in state.claims_of(request.session)}
    return [
        TaskDone(task.id, request.session, verified=bool(task.verify or task.tests))
        for task in request.finishes
        if task.id in held and task.asks_the_same_as(state.backlog.tasks.get(task.id, task))
    ]


def landing_message(state: State, requests: Sequence[LandingRequest], done: Collection[str] = ()) -> str:
    subject = f"Land: {requests[0].subject}" if len(requests) == 1 else f"Land {len(requests)} pushes"
    pushes = [f"{state.team.sessions[request.session].holder}: {request.subject}" for request in requests]
    return "\n".join([subject, "", *pushes, "", *(f"Done: {task}" for task in done)]).rstrip()
