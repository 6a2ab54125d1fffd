"""Guarded tests may be edited, as long as their old versions pass against the new code too."""

from collections.abc import Collection, Container, Mapping

from orchestrator import ids
from orchestrator.config.schema import Guarded
from orchestrator.journal.ratchet import RatchetRecord
from orchestrator.journal.state import State
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.tasks import Task
from orchestrator.text import counted, one_line
from test_harness.summary import error_lines

TRAILERS = ("Changes-Behaviour", "Changes-Behavior")


def tests_touched(tests: RatchetRecord, edited: Collection[str]) -> set[str] | None:
    """None for all of them, if a file is no test's own, as a helper or a fixture is not.

    Those that fail on the branch count too: their files are not known, and an edit could make one pass.
    """
    if not set(tests.passing.values()).issuperset(edited):
        return None
    return {test for test, file in tests.passing.items() if file in edited} | tests.failing


def tasks_checked_by(state: State, edited: Collection[str]) -> list[Task]:
    """The unfinished ones whose `verify` names one of these files. In a suite's file, it may name a test to come."""
    scripts = set(edited).difference(state.tests.passing.values())
    return [task for task in state.backlog.unfinished.values() if any(path in (task.verify or "") for path in scripts)]


def only_in_the_old(old: SuiteReport, new: SuiteReport, required: Container[str]) -> dict[str, str]:
    """What fails in its old version and not in the new one, with the reasons. A flaky test shows nothing."""
    before, after, unsteady = old.by_id, new.by_id, old.unsteady | new.unsteady
    failed = {
        test: result.reason or "failed"
        for test, result in before.items()
        if result.status == "failed" and not result.check and not (test in after and after[test].status == "failed")
    }
    unrun = (test for test in sorted(new.passed - old.passed) if test in required and test not in failed)
    found = failed | dict.fromkeys(unrun, "is missing or skipped")
    own = (test for test in found if ids.is_a(ids.VERIFY, test) or not ids.is_reserved(test))
    return {test: found[test] for test in own if test not in unsteady}


def refusal(guarded: Guarded, edited: Collection[str], failures: Mapping[str, str]) -> str:
    ask = f'`task ask "why" --change PATH` for each of {one_line(", ".join(edited), 400)}'
    how = f"end a commit message with `{TRAILERS[0]}: <why>`" if guarded.changes == "explain" else ask
    tests = counted(len(failures), "test")
    return "\n".join(
        [
            f"Refused: this changes behaviour. Without your edits to the tests, your code fails {tests}.",
            *error_lines(failures.items()),
            f"Make them pass as they were, commit, and push again. If the task needs the change, {how}.",
        ]
    )
