"""The ratchet on diagnostics, the tasks that they become, and the ways of silencing them."""

from dataclasses import replace

import pytest

from orchestrator.config.schema import Config
from orchestrator.journal import events as ev
from orchestrator.journal.effects import apply
from orchestrator.journal.ratchet import DiagnosticCounts
from orchestrator.journal.state import State
from orchestrator.launch.protection import protection_for
from orchestrator.rules import checkers, diagnostics
from orchestrator.rules.diagnostic_tasks import MOST_DIAGNOSTICS, diagnostic_tasks, left_of
from orchestrator.rules.diagnostics import Edits
from orchestrator.rules.ratchet import CaseResult, CheckedFile, Complaint, SuiteReport
from orchestrator.tasks import Task
from test_harness.selection import Patterns

STOPPED = CaseResult("lint", "failed", "the checker stopped early", suite="lint", is_explained=True)


def file(path, marks, depth=0, shift=0):
    """`marks` may be a count."""
    is_cut_short = marks == ev.CUT_SHORT
    marks = range(abs(marks)) if isinstance(marks, int) else marks
    said = tuple(Complaint(line + shift, 1, f"bad {mark}", str(mark)) for line, mark in enumerate(marks, 1))
    check = CheckedFile(said, is_cut_short, depth)
    return CaseResult(f"lint::{path}", "failed" if said else "passed", "bad", path, "lint", check=check)


@pytest.mark.parametrize(
    ("before", "after", "lands"),
    [
        ({"a": 5, "b": 0}, {"a": 3, "b": 0}, True),
        ({"a": 5, "b": 0}, {"a": 0, "b": 1}, False),
        ({"a": 5, "b": 2}, {"a": 0, "b": 3}, False),
        ({"a": 5, "b": 0}, {"a": 5}, True),
        ({"a": 5}, {"a": 0, "new": 1}, False),
        ({"a": 5, "b": 2}, {"x/a": 5, "x/b": 2}, True),
        ({"a": 5, "b": 2}, {"x/a": 5, "x/b": 3}, False),
        ({"a": 5, "b": 0}, {"b": 1}, False),
        ({"a": 5}, {"a": ev.CUT_SHORT}, False),
        ({"a": ev.CUT_SHORT}, {"a": 500}, True),
    ],
)
def test_no_files_count_may_rise(before, after, lands):
    edits = Edits({*before, *after}, after.keys() - before.keys(), before.keys() - after.keys())
    report = SuiteReport(tuple(file(*entry) for entry in after.items()))
    verdict = diagnostics.judged("lint", DiagnosticCounts(before), report, Patterns(), lambda: edits)
    assert verdict.status == ("passed" if lands else "failed")


def test_a_push_may_not_stop_the_tool_but_may_let_it_get_further():
    def status(is_stopped, *results):
        branch, edits = DiagnosticCounts({"a": 5}, is_stopped), Edits({"a"})
        return diagnostics.judged("lint", branch, SuiteReport(results), Patterns(), lambda: edits).status

    assert status(False, STOPPED, file("a", 1)) == "failed"
    assert status(True, STOPPED, file("a", 4), file("b", 90)) == status(True, file("a", 0), file("b", 90)) == "passed"
    assert status(True, STOPPED, file("a", 6)) == "failed"


def assign(state, *files, agents=1):
    tasks = diagnostic_tasks(state, files, agents)
    apply(state, ev.FailuresAssigned(tuple(tasks)), 0)
    return tasks


def test_small_files_are_grouped_as_far_as_the_team_stays_busy():
    files = [file(f"m{n:03}.py", 1) for n in range(128)]
    assert [len(assign(State(), *files, agents=agents)) for agents in (1, 16, 64)] == [13, 64, 128]
    assert sorted(path for task in assign(State(), *files) for path in task.files) == [one.file for one in files]


def test_what_others_import_goes_first_and_each_task_has_its_own_messages():
    first, second = assign(State(), file("a.py", ["x"]), file("base.py", ["y"], depth=1))
    assert first.priority < second.priority and first.files == ("base.py",)
    assert "base.py:1:1: bad y" in first.details and "a.py" not in first.details


def test_a_task_keeps_its_id_until_its_files_are_clean():
    state, files = State(), [file(f"m{n}.py", 1) for n in range(8)]
    before = assign(state, *files)
    state.backlog.claims[before[3].id] = ev.Claimed(before[3].id, 1, "", "")
    after = assign(state, files[1], *files[4:7])
    assert [task.id for task in after] == [before[3].id, before[0].id, before[2].id]
    assert after[0] == before[3] and after[1].files == ("m1.py",) and state.is_done(before[1].id)


@pytest.mark.parametrize("marks", [list(range(100)), ["same"] * 100])
def test_a_large_file_is_split_and_each_part_is_done_by_itself(marks):
    state = State()
    parts = assign(state, file("big.py", marks))
    assert len(parts) == 3 and all(len(part.marks) <= MOST_DIAGNOSTICS for part in parts)

    def left(finishing, remaining):
        return left_of(state, parts[0], finishing, SuiteReport((file("big.py", remaining, shift=7),)))

    assert not left(parts[:1], marks[34:])
    assert left(parts[:1], marks[33:])
    assert bool(left(parts[:2], marks[34:])) == (marks[0] == "same")
    state.backlog.unfinished.pop(parts[0].id)
    assert [task.id for task in assign(state, file("big.py", marks[34:], shift=7))] == [part.id for part in parts[1:]]


def test_a_listed_task_answers_for_the_files_that_it_names():
    state, listed = State(), Task("types", "Add types", tests=("lint::a.py",))
    apply(state, ev.TasksListed((listed,)), 0)
    assert [task.files for task in assign(state, file("a.py", 1), file("b.py", 1))] == [("b.py",)]
    apply(state, ev.TasksListed((replace(listed, tests=()),)), 0)
    assert not assign(state, file("b.py", 1))


def new_in(before, after):
    old, new = (
        [one for path, text in side.items() for one in checkers.suppressions_in(path, text.encode())]
        for side in (before, after)
    )
    return [one.text for one in checkers.added(old, new, before.keys() - after.keys())]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", "#type:ignore[misc]"),
        ("a.py", "# NOQA: E501"),
        ("a.py", "# ruff: noqa"),
        ("a.pyi", "# mypy: ignore-errors"),
        ("a.py", "# pylint: disable=all"),
        ("a.tsx", "@ts-ignore"),
        ("a.js", "eslint-disable-next-line no-undef"),
        ("a.rs", "#![allow(warnings)]"),
        ("a.rs", "#[cfg_attr(all(), allow(dead_code))]"),
        ("a.go", "//nolint:errcheck"),
        ("a.h", '#  pragma GCC diagnostic ignored "-Wunused"'),
        ("a.c", '_Pragma("clang diagnostic ignored \\"-Wall\\"")'),
        ("A.java", '@SuppressWarnings("unchecked")'),
    ],
)
def test_a_suppression_is_found_in_its_language_and_not_in_prose(path, line):
    assert new_in({}, {path: f"code\r\n{line}\r\n", "README.md": line}) == [line]


@pytest.mark.parametrize(
    ("after", "new"),
    [
        ({"a.py": "\n\nx = f()  # noqa: E501, F401"}, 0),
        ({"a.py": "y = f()  # noqa: F401 since it is exported"}, 0),
        ({"a.py": "", "b.py": "x = f()  # noqa: E501, F401"}, 0),
        ({"b.py": "y = f()  # noqa: E501"}, 0),
        ({"a.py": "", "b.py": "y = f()  # noqa: E501"}, 1),
        ({"a.py": "x = f()  # noqa"}, 1),
        ({"a.py": "x = f()  # noqa: E501 F821"}, 1),
        ({"a.py": "# noqa: E501\nx = f()"}, 1),
        ({"a.py": "x = f()  # noqa: E501, F401, F821"}, 1),
        ({"a.py": "x = f()  # noqa: E501, F401\n" * 2}, 1),
    ],
)
def test_a_suppression_may_move_or_narrow_but_not_widen_or_multiply(after, new):
    assert len(new_in({"a.py": "x = f()  # noqa: E501, F401"}, after)) == new


@pytest.mark.parametrize(
    ("allowed", "line", "is_allowed"),
    [
        ("type: ignore[import-untyped]", "import a  # type:ignore[import-untyped]", True),
        ("type: ignore[import-untyped]", "import a  # type: ignore  # type: ignore[import-untyped]", False),
        ("type: ignore[import", "import a  # type: ignore[import-not-found]", True),
        ("noqa: F401", "import a  # noqa: F401, F821", False),
        ("noqa", "import a  # noqa: F401, F821", True),
    ],
)
def test_what_is_allowed_lets_nothing_else_through(allowed, line, is_allowed):
    assert all(one.is_allowed_by(allowed) for one in checkers.suppressions_in("a.py", line.encode())) == is_allowed


@pytest.mark.parametrize("run", ["./tools/lint pkg/a.py", "true && python3 tools/lint pkg/a.py", "npm run lint"])
def test_what_launches_a_checker_is_protected_and_what_it_checks_is_not(run):
    config = Config(agent={"cli": "claude"}, tests=[{"name": "lint", "run": run, "diagnostics": "**/*.py"}])
    found = protection_for(config, ()).checkers
    assert "scripts" in found.sections_in("package.json") if "npm" in run else found.is_setting("tools/lint")
    assert not found.is_setting("pkg/a.py")
