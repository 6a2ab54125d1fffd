"""What events do to the record of the branch's tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from orchestrator import ids
from orchestrator.journal import events as ev
from orchestrator.journal.ratchet import DiagnosticCounts
from orchestrator.journal.state import State

Push = TypeVar("Push", bound=ev.Provisional)


def apply_to_tests(state: State, event: ev.Event) -> None:
    match event:
        case ev.Measured(seconds, passing, failing, gone, values):
            state.tests.has_baseline, state.tests.is_measured, state.tests.suite_seconds = True, True, seconds
            update_tests(state, passing, failing, gone)
            state.tests.values |= values
            state.tests.fingerprints |= event.fingerprints
        case ev.DiagnosticsCounted():
            _count(state, event)
        case ev.Sighted(passing, gone):
            update_tests(state, passing, (), gone)
            state.tests.last_passes |= dict.fromkeys(passing, state.git.tip)
        case ev.Retired(tests, reason):
            state.tests.retired |= dict.fromkeys(tests, reason)
            if verified := state.tests.verified:
                held = (test for test in tests if test in state.tests.passing)
                state.tests.last_passes = dict.fromkeys(held, verified) | state.tests.last_passes
        case ev.Quarantined(tests):
            state.tests.quarantined |= tests
        case ev.Steadied(tests):
            state.tests.quarantined = {test: why for test, why in state.tests.quarantined.items() if test not in tests}
        case ev.PushLanded(new_tests=added, removed_tests=removed):
            state.tests.new_files.update(added)
            state.tests.new_files.difference_update(removed)
            state.tests.suppressions += event.suppressions
            state.tests.behaviour_changes += (f"{event.subject}: {why}" for why in event.explanations)
        case ev.Sampled():
            state.tests.unaudited.append(event)
            state.tests.unchecked.append(event)
        case ev.LandedWarm():
            state.tests.unchecked.append(event)
        case ev.ColdChecked(through=through):
            tried = [push.tried for push in state.tests.unchecked]
            del state.tests.unchecked[: tried.index(through) + 1 if through in tried else 0 if through else None]
        case ev.ColdCheckFailed():
            reset_tests(state)
            state.tests.has_baseline = False
        case ev.Doubted(tasks=tasks, is_cold=True):
            state.tests.cold_for.update(tasks)
        case ev.OwnFilesWithheld(what, reason):
            state.tests.withheld[what] = reason
        case ev.RunStarted():
            state.tests.has_baseline, state.tests.withheld = False, {}
        case ev.Verified(commit, audited):
            state.tests.verified, state.tests.unaudited = commit, state.tests.unaudited[audited:]
            state.tests.last_passes = {
                t: at for t, at in state.tests.last_passes.items() if t not in state.tests.passing
            }
        case ev.Reverted(tried=tried):
            state.tests.reverts.append(event)
            state.tests.unaudited = [_without(push, tried) for push in state.tests.unaudited]
            state.tests.unchecked = [_without(push, tried) for push in state.tests.unchecked]


def _count(state: State, event: ev.DiagnosticsCounted) -> None:
    tests, gone = state.tests, set(event.gone)
    before = tests.diagnostics.pop(event.suite, DiagnosticCounts()).by_path
    if counts := {path: count for path, count in before.items() if path not in gone} | event.counts:
        tests.diagnostics[event.suite] = DiagnosticCounts(counts, event.is_stopped)
    tests.failing.difference_update(ids.of_file(event.suite, path) for path in (*gone, *event.counts))
    tests.failing.update(ids.of_file(event.suite, path) for path, count in event.counts.items() if count)


def _without(push: Push, reverted: str) -> Push:
    return replace(push, brought=(), retires=(), is_revertible=False) if push.tried == reverted else push


def update_tests(state: State, passing: Mapping[str, str], failing: Sequence[str], gone: Sequence[str]) -> None:
    for test in (*failing, *gone):
        for known in (state.tests.passing, state.tests.quarantined, state.tests.values):
            known.pop(test, None)
    for test in gone:
        state.tests.fingerprints.pop(test, None)
    for test in passing:
        state.tests.retired.pop(test, None)
    state.tests.failing.difference_update(passing, gone)
    state.tests.passing.update((test, file) for test, file in passing.items() if not is_void(state, test))
    state.tests.failing.update(failing)


def reset_tests(state: State) -> None:
    state.tests.resets += 1
    state.tests.unchecked = []
    state.tests.unaudited, state.tests.is_measured, state.goal.failures = [], False, None


def is_void(state: State, test: str) -> bool:
    """A `verify` is in the ratchet only for as long as its task is done."""
    if not ids.is_a(ids.VERIFY, test):
        return False
    task = state.backlog.tasks.get(ids.name_in(test))
    return not (task and task.verify and state.is_done(task.id))
