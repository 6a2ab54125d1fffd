"""Whether a tested tree may land, and how a refusal is worded."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.journal.events import TaskDone
from orchestrator.journal.state import State
from orchestrator.rules.ratchet import Report, new_failures, regressions
from orchestrator.tasks import Origin, Task
from orchestrator.text import counted, last_lines, one_line
from test_harness.selection import Patterns
from test_harness.summary import error_lines

CONFLICTS_SHOWN = 20


@dataclass(frozen=True)
class Request:
    """A push that waits to land."""

    session: int
    commit: str
    subject: str
    finishes: tuple[Task, ...] = ()
    retires: tuple[str, ...] = ()


@dataclass(frozen=True)
class Objection:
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


def objection(
    state: State, required: set[str], finishing: Sequence[Task], report: Report, retires: Sequence[str]
) -> Objection:
    if report.breakdown:
        return Objection(breakdown=report.breakdown)
    lost = regressions(required, report)
    return Objection(
        broken=lost.broken,
        missing=lost.missing,
        unfinished={task.id: tests for task in finishing if (tests := _not_passing(task, report, Patterns(retires)))},
        unverified={task.id: report.failed_checks[task.id] for task in finishing if task.id in report.failed_checks},
        clues=new_failures(state, report) if lost.missing else {},
    )


def is_judged_by_tests(task: Task) -> bool:
    return bool(task.tests) and not task.verify


def _not_passing(task: Task, report: Report, retired: Patterns) -> dict[str, str]:
    if not is_judged_by_tests(task):
        return {}
    is_failure = task.origin is Origin.FAILURE
    named = Patterns(ids=task.tests) if is_failure else Patterns(task.tests)
    results = {result.id: result for result in report.results if result.id in named or result.suite in named.patterns}
    problems = {test: result.reason or result.status for test, result in results.items() if result.status != "passed"}
    # A broken build or module has no result of its own once it is mended, but the tests within it have.
    absent = Patterns(test for test in task.tests if test not in results and not (is_failure and test in retired))
    present = {name for result in report.results for name in (*absent.matching(result.id), result.suite)}
    return problems | {test: "there is no such test" for test in absent.patterns if test not in present}


def finished(state: State, request: Request) -> list[TaskDone]:
    """A task that was released or rewritten while its push waited is no longer that push's to finish."""
    held = {claim.task for claim in state.claims_of(request.session)}
    return [
        TaskDone(task.id, request.session, verified=bool(task.verify or task.tests))
        for task in request.finishes
        if task.id in held and task.asks_the_same_as(state.tasks.get(task.id, task))
    ]


def landing_message(state: State, requests: Sequence[Request]) -> str:
    subject = f"Land: {requests[0].subject}" if len(requests) == 1 else f"Land {len(requests)} pushes"
    return "\n".join([subject, "", *(f"{state.sessions[r.session].holder}: {r.subject}" for r in requests)])


def protected(path: str) -> str:
    return f"{one_line(path)} is protected: only the user may change it. Undo that change, and push again."


def refusal(objection: Objection) -> str:
    if objection.breakdown:
        return f"Refused: {last_lines(objection.breakdown, 12)}"
    failures = [*objection.broken.items(), *objection.clues.items()]
    failures += [(test, "passed on the branch, and is now missing or skipped") for test in objection.missing]
    lines = error_lines([*failures, *(pair for tests in objection.unfinished.values() for pair in tests.items())])
    for task, output in objection.unverified.items():
        errors = [one_line(line, 400) for line in output.splitlines() if line.startswith("ERROR ")]
        lines += errors[:6] or [f"ERROR verify {task}: the command failed", last_lines(output, 6)]
    if objection.lost:
        headline = f"Refused: merged with the branch, this breaks {counted(len(objection.lost), 'passing test')}."
    else:
        headline = f"Refused: {', '.join(objection.tasks)} is not done yet."
    if objection.missing and not objection.clues:
        lines.append("To remove an unprotected test on purpose, end a commit message with `Retires: <test id>`.")
    return "\n".join([headline, *lines, "Pull, fix it, commit, and push again. You keep your claim."])


def conflict(paths: Sequence[str], branch: str) -> str:
    lines = [f"CONFLICT {one_line(path)}" for path in paths[:CONFLICTS_SHOWN]]
    remedy = f"Run `git pull --no-rebase origin {branch}`, resolve, commit, and push again."
    return "\n".join([f"Refused: this conflicts with the branch in {counted(len(paths), 'file')}.", *lines, remedy])
