"""The pure decisions."""

import pytest

from orchestrator.agents.claude import Claude
from orchestrator.agents.codex import Codex
from orchestrator.config.schema import Ratchet
from orchestrator.inside.check import shown_by
from orchestrator.journal import events as ev
from orchestrator.journal.effects import apply
from orchestrator.journal.ratchet import RatchetRecord
from orchestrator.journal.state import State
from orchestrator.rules.affinity import in_turn
from orchestrator.rules.batching import patience
from orchestrator.rules.failures import failure_tasks
from orchestrator.rules.measures import judged, new_baselines, number_in
from orchestrator.rules.paths import Protection
from orchestrator.rules.ratchet import CaseResult, Cause, SuiteReport, regressions, retirable
from orchestrator.rules.runner_settings import changes_settings, folder_ruled_by
from orchestrator.rules.schedule import ranks, statuses
from orchestrator.rules.session_end import pause_after
from orchestrator.tasks import Task
from test_harness.config import parse_suites
from tests.support.reference import REFERENCE
from tests.support.states import state_after


def task(name, *needs, **fields):
    return Task(name, name, depends_on=needs, **fields)


def test_the_longest_chain_goes_first_then_priority_then_the_lists_order():
    tasks = [task("plain"), task("later", priority=2), task("urgent", priority=1), task("wide"), task("deep")]
    tasks += [task("w1", "wide"), task("w2", "wide"), task("w3", "wide"), task("d1", "deep"), task("d2", "d1")]

    order = list(ranks({task.id: task for task in tasks}))
    assert order[:6] == ["deep", "wide", "d1", "urgent", "later", "plain"]


def test_what_needs_a_blocked_task_is_blocked_until_the_next_run():
    events = [ev.TasksListed((task("c", "b"), task("b", "a"), task("a"), task("d"))), ev.TaskBlocked("a", "hard")]

    assert statuses(state_after(*events)) == {"a": "blocked", "b": "blocked", "c": "blocked", "d": "open"}
    assert set(statuses(state_after(*events, ev.RunStarted("", 1, "", ""))).values()) == {"open"}


def test_time_between_runs_is_not_counted():
    state = State()
    start, end = ev.RunStarted("", 1, "", ""), ev.RunEnded(ev.GoalState.STOPPED, "")
    for time, event in [
        (0, start),
        (10, end),
        (500, start),
        (507, ev.GoalChecked(())),
        (9000, ev.Interrupted()),
        (9001, start),
    ]:
        apply(state, event, time)

    assert state.seconds == 17


def test_a_test_that_passed_may_not_fail_vanish_or_be_skipped():
    results = [CaseResult("fails", "failed", "why"), CaseResult("skipped", "skipped"), CaseResult("fine", "passed")]
    lost = regressions(
        ["fails", "skipped", "gone", "fine"], SuiteReport((*results, CaseResult("never passed", "failed")))
    )

    assert (lost.broken, lost.missing) == ({"fails": "why"}, ("skipped", "gone"))


def test_only_tests_known_to_be_outside_protected_files_can_be_retired():
    state = state_after(ev.Measured(0, {"a": "tests/test_a.py", "b": "src/b.py", "c": "", "@hidden/d": ""}))

    assert retirable(state, ["*"], Protection((), ["tests/**"])) == {"b"}
    assert retirable(state, ["a", "c", "@hidden"], Protection((), ())) == {"a", "c"}


@pytest.mark.parametrize(
    ("pattern", "covered", "free"),
    [
        ("tests/**", "tests/a/b\n.py", "src/tests/a.py"),
        ("tests", "src/tests/a.py", "tests2/a.py"),
        ("./tests/", "tests/a.py", "src/tests/a.py"),
        ("*.expected", "a/b.expected", "a/b.expected.py"),
        ("src/*.c", "src/a.c", "src/deep/a.c"),
        ("**/golden/*", "golden/a", "goldens/a"),
    ],
)
def test_protected_patterns(pattern, covered, free):
    protection = Protection((), [pattern])

    assert protection.forbids(covered, is_new=False) and not protection.forbids(covered, is_new=True)
    assert not protection.covers(free)


def test_failures_wait_while_a_listed_task_might_own_them():
    report, measured = SuiteReport(causes=(Cause("abc", "boom", ("t1", "t2")),)), ev.Measured(0, failing=("t1", "t2"))
    waiting, done = (state_after(ev.TasksListed((task("vague", marked_done=b),)), measured) for b in (False, True))

    assert failure_tasks(waiting, report) == ()
    assert [task.id for task in failure_tasks(done, report)] == ["fix-abc"]


def test_a_task_that_names_a_suite_owns_its_failures():
    state = state_after(ev.TasksListed((task("all", tests=("unit",)),)), ev.Measured(0, failing=("a.py::t", "b.c")))
    results = (CaseResult("a.py::t", "failed", suite="unit"), CaseResult("b.c", "failed", suite="cases"))

    (made,) = failure_tasks(state, SuiteReport(results, (Cause("abc", "boom", ("a.py::t", "b.c")),)))
    assert made.tests == ("b.c",)


def test_a_failure_task_closes_when_its_tests_pass_and_reopens_under_the_same_id():
    assigned = ev.FailuresAssigned(
        failure_tasks(State(tests=RatchetRecord(failing={"t1"})), SuiteReport(causes=(Cause("abc", "boom", ("t1",)),)))
    )

    assert statuses(state_after(assigned, ev.FailuresAssigned(()))) == {"fix-abc": "done"}
    assert statuses(state_after(assigned, ev.FailuresAssigned(()), assigned)) == {"fix-abc": "open"}


def test_the_pause_after_failures_doubles_up_to_a_minute():
    assert [pause_after(count) for count in (0, 1, 2, 3, 4, 9, 10**6)] == [0, 0, 0.5, 1, 2, 60, 60]


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the reference streams are not beside this checkout")
@pytest.mark.parametrize("ending", ["success", "401", "429", "context-overflow", "budget-spent"])
@pytest.mark.parametrize(("name", "cli"), [("claude", Claude(None)), ("codex", Codex(None))])
def test_captured_streams_have_one_result_which_is_an_error_unless_they_succeeded(name, cli, ending):
    lines = (REFERENCE.parent / f"streams/{name}-{ending}.jsonl").read_text().splitlines()

    (result,) = [reading for reading in map(cli.read, lines) if reading.is_result]
    assert (result.error is None) == (ending == "success")


@pytest.mark.parametrize(
    ("command", "is_shown"),
    [
        ("harness 'a/*' b", True),
        ("harness a/one c", False),
        ("harness a/one absent", False),
        ("harness a/one && false", False),
        ("harness a/one\nfalse", False),
        ("harness --fast a/one", False),
        ("harness", False),
    ],
)
def test_a_verify_is_skipped_only_when_the_suite_has_just_shown_that_it_passes(command, is_shown):
    results = [{"id": test, "status": "failed" if test == "c" else "passed"} for test in ("a/one", "a/two", "b", "c")]

    assert (command in shown_by(results, [command])) is is_shown


@pytest.mark.parametrize(
    ("command", "suite", "is_shown"),
    [
        ("pytest t/a.py::one -q", {}, True),
        ("python3 -m pytest -xq --tb=short ./t/a.py 't/b.py::case[1]'", {"run": "pytest -q t"}, True),
        ('harness --full "t/a.py"', {}, True),
        ("pytest t/b.py::case", {}, False),
        ("pytest t/b.py::case[12]", {}, False),
        ("pytest t/a.py::absent", {}, False),
        ("pytest t/a.py::skipped", {}, False),
        ("pytest u", {}, False),
        ("pytest", {}, False),
        ("pytest t/a.py -W error", {}, False),
        ("pytest t/a.py --cov-fail-under=90", {}, False),
        ("pytest t/a.py | grep -q 9", {}, False),
        ("FAST=0 pytest t/a.py", {}, False),
        ("pytest t/a.py", {"run": "pytest -m 'not slow'"}, False),
        ("pytest t/a.py", {"run": "pytest t/a.py::one"}, False),
        ("pytest t/a.py", {"env": {"FAST": "1"}}, False),
        ("make lint", {}, True),
        ("make types", {}, False),
    ],
)
def test_a_suite_proves_only_the_commands_that_would_do_the_same(command, suite, is_shown):
    others = [{"name": name, "run": f"make {name}"} for name in ("lint", "types")]
    suites = parse_suites([{"name": "unit", "preset": "pytest"} | suite, *others])
    statuses = dict.fromkeys(["t/a.py::one", "t/b.py::case[1]", "u/c.py::one"], "passed")
    statuses |= {"t/a.py::skipped": "skipped", "t/b.py::case[2]": "failed"}
    results = [{"id": test, "status": status, "suite": "unit"} for test, status in statuses.items()]
    results += [{"id": n, "status": status, "suite": n} for n, status in (("lint", "passed"), ("types", "failed"))]

    assert (command in shown_by(results, [command], suites)) is is_shown
    broke_off = {"id": "unit", "status": "failed", "suite": "unit"}
    assert shown_by([*results, broke_off], [command], suites) <= {"make lint"}


def test_the_gate_waits_for_company_only_where_sessions_are_short_beside_the_suite():
    assert patience([3, 4, 900], suite_seconds=4) == 8
    assert patience([1000, 1100, 5], suite_seconds=60) == 0
    assert patience([0.1], suite_seconds=0) == 0


@pytest.mark.parametrize(
    ("pattern", "near", "far"),
    [
        ("tests/**", ["conftest.py", "tests/a/conftest.py", "pytest.py", ".cargo/config.toml"], ["src/conftest.py"]),
        ("a/tests/test_b.py", ["a/pytest.ini", "a/tests/.mocharc.yml"], ["a/tests/c/conftest.py", "ab/pytest.ini"]),
        ("a/tests/", ["a/tests/deep/jest.config.js"], ["b/.rspec", "a/tests/my_conftest.py"]),
        ("*_test.go", ["any/where/go.work"], ["any/main.go"]),
    ],
)
def test_runner_settings_count_where_they_could_rule_a_protected_test(pattern, near, far):
    def counts(path):
        return (folder := folder_ruled_by(path)) is not None and Protection((), [pattern]).reaches(folder)

    assert list(filter(counts, near + far)) == near


@pytest.mark.parametrize(
    ("name", "before", "after", "is_change"),
    [
        ("pyproject.toml", b"", b"[project]\r\nname = 'a'\r\n", False),
        ("pyproject.toml", b"[tool.pytest.ini_options]\na = 1", b"\xef\xbb\xbftool.pytest.ini_options.a = 1", False),
        ("pyproject.toml", b"", b"tool.pytest.ini_options.addopts = '-k nothing'", True),
        ("pyproject.toml", b"", b"somewhere/else.toml", True),
        ("setup.cfg", b"[metadata]\nname = a", b"[metadata]\nname = 100%", False),
        ("tox.ini", b"[tox]", b"[tox]\n[pytest]\naddopts = --co", True),
        ("package.json", b'{"jest": {}}', b'{"jest": {}, "dependencies": {}}', False),
        ("package.json", b"", b'{"jest": {"testMatch": []}}', True),
    ],
)
def test_in_a_manifest_only_the_runners_section_counts(name, before, after, is_change):
    assert changes_settings(name, lambda: (before, after)) is is_change


@pytest.mark.parametrize(
    ("line", "number"),
    [("12\r", 12), ("4096\ttarget/a1", 4096), ("p95: 1.5e2 ms", 150), ("1,234", None), ("9ms", None), ("1 of 2", None)],
)
def test_a_ratchet_reads_one_plain_number(line, number):
    assert number_in(line) == number


def test_where_higher_is_better_a_baseline_rises_only_by_more_than_the_tolerance():
    ratchet, baselines = Ratchet(name="speed", run="x", better="higher", tolerance=5), {"@measure/speed": 50}
    reports = [SuiteReport(readings={"@measure/speed": text}) for text in ("44", "45", "55", "56")]

    assert [judged(ratchet, report, baselines).status for report in reports] == ["failed", *["passed"] * 3]
    assert [new_baselines([ratchet], report, baselines) for report in reports] == [{}, {}, {}, {"@measure/speed": 56}]


def test_files_that_a_held_tasks_pushes_changed_steer_the_next_choice():
    tasks = (task("held"), Task("near", "Tidy the codegen"), Task("far", "Tidy the lexer"))
    events = [ev.TasksListed(tasks), ev.SessionStarted(1, "a", "held", "", ""), ev.Claimed("held", 1, "held.txt", "")]

    def choice(*more):
        return next(in_turn(state_after(*events, *more), iter(tasks[1:]), {"near": (0, 0), "far": (0, 0)}, 2)).id

    assert choice() == "near"
    assert choice(ev.PushQueued(1, "c", ("src/codegen.rs",))) == choice(ev.Editing(1, ("src/codegen.rs",))) == "far"


@pytest.mark.parametrize("verdict", [ev.PushLanded(1, "c", ""), ev.PushRefused(1, "c", "")])
def test_a_duty_is_forgotten_once_its_session_is_saved_and_has_its_verdicts(verdict):
    started = ev.SessionStarted(1, "a", None, "", "", "docs", duty="role:docs")
    ended, saved, queued = ev.SessionEnded(1, ev.Outcome.FINISHED, ""), ev.WorkSaved(1), ev.PushQueued(1, "c")
    review = ev.SessionStarted(1, "a", None, "", "", "evaluator", duty="review:task:a")

    for events in ([ended], [queued, verdict], [queued, ended, saved]):
        assert state_after(started, *events).duties.latest == {"role:docs": 1}
    for events in ([ended, saved], [ended, ev.WorkspaceKept(1, "", "")], [queued, ended, saved, verdict]):
        assert state_after(started, *events).duties.latest == {}
    assert state_after(review, ended).duties.latest == {}
