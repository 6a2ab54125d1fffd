"""Turns what is wrong on the branch into tasks: one for each cause of failure, and one for each flaky test."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from orchestrator import ids
from orchestrator.journal.state import State
from orchestrator.rules import timeouts
from orchestrator.rules.ratchet import Cause, SuiteReport
from orchestrator.tasks import Origin, Task
from orchestrator.text import counted, one_line
from test_harness.selection import Patterns

TESTS_SHOWN = 10

_ONE_REASON = "They fail for one reason. `harness show ID` prints one in detail."
_UNSEEN = (
    "Only the gate can run them. Look for what the goal asks that the code does not do; `task done` gives a count."
)
_FIX_HIDDEN = Task("fix-hidden", "Make the hidden tests pass", _UNSEEN, tests=(ids.HIDDEN,), origin=Origin.FAILURE)
_STEADY_HIDDEN = Task("flaky-hidden", "Steady the hidden tests", _UNSEEN, tests=(ids.HIDDEN,), origin=Origin.FLAKY)


def failure_tasks(state: State, report: SuiteReport) -> tuple[Task, ...]:
    """A task for each cause, leaving out the tests that an unfinished task already answers for."""
    if not state.tests.failing or (spoken_for := tests_spoken_for(state)) is None:
        return ()

    # A claimed task keeps its tests while any fails, even if half a fix has changed the reason.
    held = [
        task
        for task in state.backlog.unfinished.values()
        if task.origin is Origin.FAILURE and task.id in state.backlog.claims
    ]
    tasks = {task.id: task for task in held if state.tests.failing.intersection(task.tests)}
    taken = {test for task in tasks.values() for test in task.tests}
    taken |= {*state.tests.faulty_files, *(result.id for result in report.results if result.is_explained)}
    taken |= {result.id for result in report.results if result.status == "failed" and result.is_among(spoken_for)}
    free = {test for test in state.tests.failing - taken if test not in spoken_for}
    for cause in report.causes:
        if tests := [test for test in cause.tests if test in free]:
            task = _task(cause, tests)
            if timeouts.is_timeout(cause.reason):
                task = _with_evidence(state, task, report)
            tasks.setdefault(task.id, task)
    if any(ids.is_a(ids.HIDDEN, test) for test in free):
        tasks[_FIX_HIDDEN.id] = _FIX_HIDDEN
    return tuple(sorted(tasks.values(), key=lambda task: (-len(task.tests), task.id)))


def tests_spoken_for(state: State) -> Patterns | None:
    """By unfinished tasks. None while a listed one names no tests, since any failing test might be that task's."""
    planned = [task for task in state.backlog.unfinished.values() if not task.is_from_the_gate]
    if any(task.origin is Origin.LISTED and not task.tests for task in planned):
        return None
    return Patterns(pattern for task in planned for pattern in task.tests)


def flaky_tasks(state: State) -> tuple[Task, ...]:
    return tuple(dict.fromkeys(_flaky_task(test, reason) for test, reason in state.tests.quarantined.items()))


def _task(cause: Cause, tests: Sequence[str]) -> Task:
    shown = [f"- {one_line(test)}" for test in tests[:TESTS_SHOWN]]
    return Task(
        id=f"fix-{cause.id}",
        title=f"Fix {counted(len(tests), 'failing test')}: {one_line(cause.reason)}",
        details="\n".join([_ONE_REASON, *shown]),
        tests=tuple(tests),
        origin=Origin.FAILURE,
    )


def _with_evidence(state: State, task: Task, report: SuiteReport) -> Task:
    """The figures differ from run to run, which is no reason to rewrite the task."""
    if (known := state.backlog.unfinished.get(task.id)) and (known.title, known.tests) == (task.title, task.tests):
        return known
    results = {result.id: [result] for result in report.results if result.usage}
    lines = (f"- {one_line(t)}: {timeouts.evidence(state, t, results.get(t, ()))}" for t in task.tests[:TESTS_SHOWN])
    return replace(task, details="\n".join([_ONE_REASON, *lines]))


def _flaky_task(test: str, reason: str) -> Task:
    if ids.is_a(ids.HIDDEN, test):
        return _STEADY_HIDDEN
    return Task(
        id=f"flaky-{hashlib.sha256(test.encode(errors='replace')).hexdigest()[:8]}",
        title=f"Steady the flaky test {one_line(test)}",
        details=f"It passed and failed on the same tree, with: {one_line(reason, 400)}\n"
        "Remove the cause; a retry or a longer sleep only hides it. The gate runs it many times before this is done.",
        tests=(test,),
        origin=Origin.FLAKY,
    )
