"""Naming tests, and sampling them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_harness.history import Record, SuiteHistory
from test_harness.results import Status
from test_harness.sampling import sample_within
from test_harness.selection import Patterns, Sample, Selection, matches

CASES = [f"t/{number:02}.sh" for number in range(60)]
PINNED = [
    "t/08.sh",
    "t/13.sh",
    "t/17.sh",
    "t/19.sh",
    "t/21.sh",
    "t/32.sh",
    "t/35.sh",
    "t/38.sh",
    "t/40.sh",
    "t/44.sh",
    "t/45.sh",
    "t/46.sh",
    "t/48.sh",
]
SUITE = {"name": "programs", "cases": "t/*.sh", "run": "sh {case}"}


@pytest.fixture
def cases(project):
    project.write(dict.fromkeys(CASES, ""))
    project.configure(SUITE)
    return project


@pytest.mark.parametrize(
    ("pattern", "test", "expected"),
    [
        ("tests/a", "tests/a/b.c", True),
        ("./tests/a/", "tests/a/b.c", True),
        ("tests/a", "tests/ab.c", False),
        ("t.py::test_a", "t.py::test_a[1]", True),
        ("t.py::test_a", "t.py::test_ab", False),
        ("t.py::test_a[*]", "t.py::test_a[1-2]", True),
        ("t.py::test_a[z-a]", "t.py::test_a[z-a]", True),
        ("tests/test_*.py", "tests/test_a.py::test_b", True),
        ("tests/**/b.c", "tests/b.c", True),
        ("tests/**/b.c", "tests/ab.c", False),
        ("t/0[1-3].c", "t/02.c", True),
        ("t/foo-*.c", "t/foo-1.cc", False),
        ("", "t/a.c", False),
    ],
)
def test_what_a_pattern_names(pattern, test, expected):
    assert matches(pattern, test) is expected


@given(st.text("ab/*?[]-", max_size=6), st.text("ab/", min_size=1, max_size=4), st.text("ab/[]-", max_size=4))
def test_a_group_is_never_passed_over_when_a_test_in_it_is_named(pattern, group, name):
    if matches(pattern, f"{group}::{name}"):
        assert Patterns([pattern]).reach(group)


@given(st.text(), st.sampled_from([(10, 10), (1, 100), (12.5, 8)]))
def test_every_test_is_in_exactly_one_agents_sample(test, shares):
    percent, agents = shares
    assert sum(Sample.for_agent(agent, percent).holds(test) for agent in range(1, agents + 1)) == 1


def test_a_sample_is_the_same_on_every_machine():
    assert [test for test in CASES if Sample.for_agent(1, 10).holds(test)] == PINNED


def test_an_agents_sample_survives_new_tests_and_says_what_it_is(cases):
    before = set(cases.statuses("--fast", SWARM_AGENT="agent-03"))
    cases.write({f"t/new-{number}.sh": "" for number in range(60)})
    assert {test for test in cases.statuses("--fast", "--agent", "3") if "new" not in test} == before != set()
    assert "(10% sample; --full runs all)" in cases.run("--fast", "t").stdout


def test_the_tasks_tests_and_earlier_failures_are_in_every_sample(cases):
    mine, broken = [test for test in CASES if test not in PINNED][:2]
    cases.write({broken: "exit 1"})
    cases.configure(SUITE, task_tests=[mine])
    cases.run()
    cases.write({broken: ""})
    assert set(cases.statuses("--fast")) == {*PINNED, mine, broken}
    assert set(cases.statuses("--fast")) == {*PINNED, mine}


@pytest.mark.parametrize(
    ("seconds", "arguments", "env", "sampled"),
    [
        (600, [], {"SWARM_AGENT": "agent-01"}, True),
        (600, ["--full"], {"SWARM_AGENT": "agent-01"}, False),
        (600, ["t"], {"SWARM_AGENT": "agent-01"}, False),
        (600, [], {}, False),
        (2, [], {"SWARM_AGENT": "agent-01"}, False),
        (100, ["--within", "10s"], {}, True),
    ],
)
def test_a_slow_suite_is_sampled_by_default_only_in_a_sandbox(cases, seconds, arguments, env, sampled):
    cases.configure(SUITE, suite_seconds=seconds)
    report = cases.report(*arguments, **env)
    assert (report["sample"], report["passed"]) == (sampled, len(PINNED if sampled else CASES))


@pytest.mark.parametrize(("recorded", "fewest", "most"), [(1000, 200, 200), (100, 150, 250)])
def test_within_fills_the_time_from_recorded_durations(recorded, fewest, most):
    tests = [f"t{number}" for number in range(1000)]
    history = {"unit": SuiteHistory(5.0, 1000, dict.fromkeys(tests[:recorded], Record(Status.PASSED, 0.125)))}
    sample = sample_within(30, 4, Selection(), history, None)
    assert fewest <= sum(map(sample.holds, tests)) <= most


def test_within_steps_over_a_test_that_alone_would_overrun():
    tests = dict.fromkeys(CASES, Record(Status.PASSED, 0.1)) | {PINNED[0]: Record(Status.PASSED, 100)}
    sample = sample_within(10, 1, Selection(), {"unit": SuiteHistory(0, len(tests), tests)}, None)
    assert [test for test in tests if not sample.holds(test)] == [PINNED[0]]


def test_a_name_that_proves_nothing_does_not_pass(cases):
    cases.configure(SUITE, {"name": "tap", "run": "echo 1..1; echo 'ok 1 - later # SKIP'"})
    for arguments, message in [
        (["t/01.sh", "t/foo-*.sh"], "no test matches 't/foo-*.sh'"),
        (["t/1.sh"], "did you mean"),
        (["t/01.sh", "tap::later"], "was skipped"),
        (["--fast", "1", next(test for test in CASES if test not in PINNED)], "none of the named tests"),
    ]:
        done = cases.run(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr


def test_exact_ids_start_only_the_suites_that_have_them(cases):
    cases.configure(SUITE, {"name": "other", "run": "touch ran"})
    assert cases.statuses(*cases.ids("t/01.sh", "t/gone.sh", "t/*")) == {"t/01.sh": "passed"}
    assert not (cases.root / "ran").exists()
    assert cases.statuses(*cases.ids("other")) == {"other": "passed"}


def test_a_path_may_be_given_from_a_subfolder(cases):
    assert cases.statuses("07.sh", folder="t") == {"t/07.sh": "passed"}
