"""What the ratchet makes of a change that shifts ids, from `harness`'s own results."""

import shutil

import pytest

from orchestrator.journal import events as ev
from orchestrator.rules import ratchet, renames, varying_ids, verdicts
from orchestrator.rules.ratchet import CaseResult, SuiteReport
from orchestrator.tasks import Task
from test_harness.selection import Patterns
from tests.harness.test_identity import FAILS, case, reporting, suite
from tests.support.states import state_after

STATUSES = {"+": "passed", "-": "failed", "~": "skipped"}


def run(project):
    results = project.report()["results"]
    return SuiteReport(tuple(CaseResult(**r | {"aliases": tuple(r.get("aliases", ()))}) for r in results))


def written(*results):
    return SuiteReport(tuple(CaseResult(result[1:], STATUSES[result[0]]) for result in results))


def branch(report):
    return state_after(ratchet.measured(state_after(), report, Patterns(), {}))


def lost(state, report, retired=()):
    report = renames.with_retired(renames.follow(state.tests, report), state.tests, retired)
    return ratchet.regressions(sorted(state.tests.passing.keys() - set(retired)), report).tests


def test_pytests_cases_are_followed_by_their_arguments(project):
    def having(cases, passing):
        body = f"def test_a(case): assert case[0] in {passing!r}"
        project.write({"test_a.py": f"import pytest\n@pytest.mark.parametrize('case', {[[c] for c in cases]})\n{body}"})
        return run(project)

    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    state, first, last = branch(having("abx", "ab")), "test_a.py::test_a[case0]", "test_a.py::test_a[case1]"
    assert lost(state, having("yxba", "ab")) == []  # reordered, behind a new case that fails
    assert lost(state, having("cabx", "acx")) == [last]  # broken, though more pass than before
    without_first = having("bx", "ab")
    assert lost(state, without_first) == [first]
    assert lost(state, without_first, [first]) == lost(state, without_first, [last]) == []


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
def test_gos_unnamed_subtests_are_counted(project):
    def having(cases):
        loop = f'for _, ok := range []bool{{{cases}}} {{ t.Run("", func(t *testing.T) {{ if !ok {{ t.Fail() }} }}) }}'
        project.write(
            {"go.mod": "module m\n", "a_test.go": f'package m\nimport "testing"\nfunc TestA(t *testing.T) {{ {loop} }}'}
        )
        return run(project)

    state = branch(having("false, true"))
    assert lost(state, having("true, false, true")) == []
    assert lost(state, having("true, true, false, false")) == ["unit::m::TestA/#01"]
    assert list(project.statuses(*project.ids("unit::m::TestA/"))) == [f"unit::m::TestA/#0{n}" for n in range(4)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["+a.py::t[1-2]", "+a.py::t[3-4]"], ["+a.py::t[1-5]", "+a.py::t[3-4]"], []),
        (["+a.py::t[1-2]", "+a.py::t[3-4]"], ["-a.py::t[1-5]", "+a.py::t[3-4]", "+a.py::t[6]"], ["a.py::t[1-2]"]),
        (["+a.py::t[a]", "-a.py::t[b]"], ["+a.py::t[b]"], ["a.py::t[a]"]),
        (["+a.py::t[a]"], ["~a.py::t[a]", "+a.py::t[b]"], ["a.py::t[a]"]),
        (["+a.py::t[a]"], ["-a.py::t[a]", "+a.py::t[b]"], ["a.py::t[a]"]),
        (["+a.py::t[1]", "+a.py::t[2]"], ["+a.py::t[1]", "+a.py::t[2]", "-a.py::t[3]"], []),
        (["+a.py::t"], ["+a.py::t[a]", "+a.py::t[b]"], []),
        (["+a.py::t[a]"], ["+a.py::u[a]"], ["a.py::t[a]"]),
        (["+u::C::t[1]"], ["+u::C::t[1]", "-u::C::t[2]"], ["u::C::t[1]"]),
        (["+u::a"], ["+u::a", "-u::a #2"], ["u::a"]),
        (["-u::a", "+u::a #2"], ["+u::a", "-u::a #2", "+u::a #3"], []),
        (["-u::a", "+u::a #2"], ["+u::a", "-u::a #2"], ["u::a #2"]),
        (["+u::a", "+u::a #2"], ["+u::a"], ["u::a #2"]),
        (["+u::1", "-u::2"], ["+u::1", "+u::2", "-u::3"], []),
        (["+u::1"], ["+u::1", "-u::2"], ["u::1"]),
        (["+u::sorts (12ms)"], ["+u::sorts (<*>)"], []),
        (["+u::sorts 1 ms", "+u::adds 0.5s"], ["+u::sorts 2 ms", "+u::adds 10ms"], []),
        (["+u::sorts 1ms"], ["-u::sorts 2ms"], ["u::sorts 1ms"]),
        (["+u::waits 1s", "+u::waits 2s"], ["+u::waits 1s", "+u::waits 2s", "-u::waits 3s"], []),
        (["+u::waits 1s", "+u::waits 2s"], ["+u::waits 2s"], ["u::waits 1s"]),
        (["+u::order <*>"], ["+u::order 7f", "+u::order totals"], []),
        (["+u::order <*>"], ["+u::order totals", "-u::order 7f"], ["u::order <*>"]),
        (["+u::order <*>", "+u::order totals"], ["+u::order totals"], ["u::order <*>"]),
    ],
)
def test_a_shift_loses_nothing_and_hides_nothing(before, after, expected):
    assert lost(branch(written(*before)), written(*after)) == expected


def test_a_test_is_held_when_it_gains_or_loses_a_namesake_in_another_suite(project):
    alone = run(reporting(project, suite("old", case("a"))))
    both = run(reporting(project, suite("new", case("a")), suite("old", case("a"))))
    broken = run(reporting(project, suite("new", case("a")), suite("old", case("a", FAILS))))
    assert lost(branch(alone), both) == lost(branch(both), alone, ["unit::new::c::a"]) == []
    assert lost(branch(alone), broken) == ["unit::c::a"]


def test_a_test_is_held_when_its_namesake_in_another_file_goes(project):
    def having(*files):
        cases = (f'<testcase classname="test" name="a" file="{project.root / file}"/>' for file in files)
        return run(reporting(project, *cases))

    project.write({"a.js": "", "b.js": ""})
    assert lost(branch(having("a.js", "b.js")), having("b.js")) == ["unit::a.js::test::a"]


def test_attempts_that_an_earlier_release_stored_as_tests_are_one_test():
    state = branch(written("+a.py::t", "+unit::a.py::t", "+unit::a.py::t #2", "+other::a.py::t"))
    assert lost(state, SuiteReport((CaseResult("a.py::t", "passed", suite="unit"),))) == ["other::a.py::t"]


def test_a_set_among_the_arguments_has_one_fingerprint_in_every_process(project):
    project.write(
        {"test_a.py": "import pytest\n@pytest.mark.parametrize('x', [[set('abcdefgh')]])\ndef test_a(x): pass"}
    )
    fingerprints = set()
    for seed in "12":
        project.env["PYTHONHASHSEED"] = seed
        fingerprints.add(run(project).results[0].fingerprint)
    assert len(fingerprints) == 1 and all(fingerprints)


def test_a_task_is_done_when_its_case_passes_with_a_corrected_value():
    state, task = branch(written("-a.py::t[2-5]")), Task("fix", "Fix", tests=("a.py::t[2-5]",))
    assert not verdicts.failure(state, [], [task], renames.follow(state.tests, written("+a.py::t[2-4]")))
    assert verdicts.failure(state, [], [task], renames.follow(state.tests, written("-a.py::t[2-4]")))


@pytest.mark.parametrize(
    ("first", "second", "templates"),
    [
        (["order 7f of 2", "user 81"], ["user 9", "order c3 of 2"], ["order <*> of 2", "user <*>"]),
        (["zz adds", "aa sums"], ["bb adds", "yy sums"], ["<*> adds", "<*> sums"]),
        (["greets Ann Lee warmly"], ["greets Bo warmly"], ["greets <*> warmly"]),
        (
            ["seed 1", "seed 2", "seed fixed"],
            ["seed 3", "seed 4", "seed fixed"],
            ["seed <*>", "seed <*> #2", "seed fixed"],
        ),
        (["adds", "on Mondays"], ["adds"], ["adds"]),
    ],
)
def test_two_runs_of_one_tree_show_what_varies(first, second, templates):
    runs = [written(*(f"+u::{name}" for name in names)) for names in (first, second)]
    learnt = varying_ids.between_runs(state_after(ev.Measured(0)).tests, *runs)
    assert [result.id for result in learnt.results] == [f"u::{name}" for name in templates]
    assert lost(branch(learnt), runs[1]) == []
