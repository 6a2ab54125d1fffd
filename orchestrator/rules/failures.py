"""Turns the causes among the branch's failing tests into tasks, one each."""

from collections.abc import Collection, Sequence

from orchestrator.journal.state import State
from orchestrator.rules.ratchet import Cause, Report
from orchestrator.tasks import Origin, Task
from orchestrator.text import counted, one_line
from test_harness.selection import Patterns

TESTS_SHOWN = 10


def failure_tasks(state: State, report: Report, finishing: Collection[str] = ()) -> tuple[Task, ...]:
    """A task for each cause, leaving out the tests that an unfinished task already answers for."""
    unfinished = [task for task in state.tasks.values() if not state.is_done(task.id) and task.id not in finishing]
    planned = [task for task in unfinished if task.origin is not Origin.FAILURE]
    if any(task.origin is Origin.LISTED and not task.tests for task in planned):
        return ()  # Any failing test might be that task's, so the rest waits until it is done.

    # A claimed task keeps its tests while any fails, even if half a fix has changed the reason.
    failing = {test for cause in report.causes for test in cause.tests}
    held = [task for task in unfinished if task.origin is Origin.FAILURE and task.id in state.claims]
    tasks = {task.id: task for task in held if failing.intersection(task.tests)}
    taken = {test for task in tasks.values() for test in task.tests}
    spoken_for = Patterns(pattern for task in planned for pattern in task.tests)
    taken |= {result.id for result in report.results if result.suite in spoken_for.patterns}
    for cause in report.causes:
        free = [test for test in cause.tests if test not in taken and test not in spoken_for]
        if free:
            task = _task(cause, free)
            tasks.setdefault(task.id, task)
    return tuple(sorted(tasks.values(), key=lambda task: (-len(task.tests), task.id)))


def _task(cause: Cause, tests: Sequence[str]) -> Task:
    shown = [f"- {one_line(test)}" for test in tests[:TESTS_SHOWN]]
    return Task(
        id=f"fix-{cause.id}",
        title=f"Fix {counted(len(tests), 'failing test')}: {one_line(cause.reason)}",
        details="\n".join(["They fail for one reason. `harness show ID` prints one in detail.", *shown]),
        tests=tuple(tests),
        origin=Origin.FAILURE,
    )
