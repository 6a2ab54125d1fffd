"""Which results are one test, and what it is called."""

import shutil
import time
from datetime import datetime

import pytest

from test_harness.ids import family
from test_harness.volatile import masked

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
FAILS = '<failure message="no"/>'
NODE = """
    const {describe, it, test} = require('node:test'), assert = require('node:assert');
    describe('sum', () => {
        it('empty', () => assert.strictEqual(1, 0));
        describe('inner', () => it('empty', () => {}));
        it('later', {todo: true}, () => assert.fail());
        it('twin', () => { throw new TypeError('boom') });
        it('twin', () => {});
    });
"""


def case(name, body="", classname="c"):
    return f'<testcase classname="{classname}" name="{name}">{body}</testcase>'


def suite(name, *cases, host="vm"):
    return f'<testsuite name="{name}" hostname="{host}">{"".join(cases)}</testsuite>'


def reporting(project, *suites, status=0):
    project.write({"out.xml": f"<testsuites>{''.join(suites)}</testsuites>"})
    project.configure({"name": "unit", "run": f"cp out.xml {{report}}; exit {status}"})
    return project


@needs_node
@pytest.mark.parametrize("reporter", ["junit", "tap"])
def test_nodes_tests_have_the_same_ids_and_statuses_in_either_report(project, reporter):
    project.write({"a.test.js": NODE})
    run = f"node --test --test-reporter={reporter} --test-reporter-destination={{report}}; true"
    project.configure({"name": "unit", "run": run})
    assert project.reasons() == {
        "unit::sum::empty": "Expected values to be strictly equal: 1 !== 0",
        "unit::sum::inner::empty": "passed",
        "unit::sum::later": "skipped",
        "unit::sum::twin": "boom",
        "unit::sum::twin #2": "passed",
    }


@needs_node
def test_nodes_tap_gives_the_error_that_kept_tests_from_running(project):
    hook = "describe('db', () => { before(() => { throw new Error('no server') }); it('reads', () => {}) })"
    project.write({"a.test.js": f"const {{describe, it, before}} = require('node:test'); {hook}"})
    project.write({"b.test.js": "require('./gone')"})
    project.configure({"name": "unit", "run": "node --test --test-reporter=tap"})
    assert project.reasons() == {
        "unit::db::reads": "no server",
        "unit::b.test.js": "Error: Cannot find module './gone'",
    }


def test_the_id_without_suites_still_selects_its_test(project):
    reporting(project, suite("sum", case("empty", FAILS, "test")), suite("count", case("empty", "", "test")), status=1)
    assert project.statuses("unit::test::empty #2") == {"unit::count::empty": "passed"}
    assert project.statuses(*project.ids("unit::test::empty"))["unit::sum::empty"] == "failed"
    assert project.run("show", "unit::test::empty").stdout.startswith("FAILED unit::sum::empty: no")


def test_namesakes_are_told_apart_by_suite_and_by_browser_and_other_ids_stay_short(project):
    reporting(
        project,
        suite("a.js", case("twin"), case("only")),
        suite("b.js", case("twin", FAILS)),
        *(suite("c", case("loads"), host=browser) for browser in ("firefox", "webkit")),
    )
    assert project.statuses() == {
        "unit::a.js::c::twin": "passed",
        "unit::c::only": "passed",
        "unit::b.js::c::twin": "failed",
        "unit::firefox::c::loads": "passed",
        "unit::webkit::c::loads": "passed",
    }


@pytest.mark.parametrize(
    ("cases", "status", "statuses"),
    [
        ([case("a", FAILS), case("a", FAILS), case("b"), case("a")], 0, {"a": "passed", "b": "passed"}),
        ([case("a", FAILS), case("a"), case("b", FAILS), case("b", FAILS)], 1, {"a": "passed", "b": "failed"}),
        ([case("a", '<flakyFailure message="no"/>')], 0, {"a": "passed"}),
        ([case("a", FAILS + '<rerunFailure message="no"/>')], 1, {"a": "failed"}),
        # Nothing says that these runners retry.
        ([case("a", FAILS), case("a")], 1, {"a": "failed", "a #2": "passed"}),
        ([case("a", FAILS), case("a"), case("b", FAILS)], 1, {"a": "failed", "a #2": "passed", "b": "failed"}),
        ([case("a", FAILS).replace(">", ' failure="no">', 1), case("a")], 0, {"a": "failed", "a #2": "passed"}),
        ([case("a"), case("a", FAILS)], 0, {"a": "passed", "a #2": "failed"}),
        (
            [case("a", FAILS + '<skipped type="todo"/>'), case("b", "<skipped/>" + FAILS)],
            1,
            {"a": "skipped", "b": "failed"},
        ),
    ],
)
def test_attempts_are_one_test_and_a_todo_may_fail(project, cases, status, statuses):
    found = reporting(project, suite("c", *cases), status=status).statuses()
    assert found == {f"unit::c::{name}": status for name, status in statuses.items()}


# Reports a failed attempt as pytest-rerunfailures does, or withholds it as flaky does.
RERUNS = """
    from _pytest.runner import runtestprotocol

    def pytest_runtest_protocol(item, nextitem):
        for is_last in (False, True):
            item._initrequest()
            reports = runtestprotocol(item, nextitem=nextitem, log=False)
            for report in reports:
                report.outcome = "rerun" if report.failed and not is_last else report.outcome
                if report.outcome != "rerun" or not {withholds}:
                    item.ihook.pytest_runtest_logreport(report=report)
        return True
"""


@pytest.mark.parametrize("settings", [{"preset": "pytest"}, {"run": "pytest --junitxml=o.xml", "report": "o.xml"}])
@pytest.mark.parametrize("withholds", [False, True])
def test_pytests_reruns_are_one_test(project, settings, withholds):
    tests = "runs = []\ndef test_flaky(): runs.append(1); assert runs[1:]\ndef test_bad(): assert False\n"
    project.write({"conftest.py": RERUNS.format(withholds=withholds), "test_a.py": tests})
    project.configure({"name": "unit", **settings})
    assert project.statuses() == {"test_a.py::test_flaky": "passed", "test_a.py::test_bad": "failed"}


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("sorts (12ms)", "sorts (<*>)"),
        ("sorts in 0.31s", "sorts in <*>"),
        ("sorts in 9ms", "sorts in <*>"),
        ("TestAt/UTC_m=+0.000347815", "TestAt/UTC_m=+<*>"),
        ("TestSort/took_12µs", "TestSort/took_<*>"),
        ("made {now}Z", "made <*>Z"),
        ("user-{epoch}123", "user-<*>"),
        ("t[<Cart object at 0x7f54732c9d50>]", "t[<Cart object at <*>>]"),
        ("[1] shop.Cart@1b6d3586", "[1] shop.Cart@<*>"),
        ("GET localhost:41873/a", "GET localhost:<*>/a"),
        ("reads /tmp/tmpk2_9xq1z/a.txt", "reads /tmp/<*>/a.txt"),
        ("order 9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d", "order <*>"),
        ("/project/test/a.js", "test/a.js"),
        *((name, name) for name in ("waits 100ms", "t[5s]", "parses 2001-02-03T04:05:06Z", "t[0xdeadbeef]")),
        *((name, name) for name in ("reads /tmp/a.txt", "mails a@facade.org", "GET localhost:8080", "t[1000000000]")),
    ],
)
def test_only_what_plainly_varies_is_masked(name, mask):
    assert masked(name.format(now=datetime.now().isoformat(), epoch=int(time.time())), "/project/") == mask


def test_a_masked_id_selects_its_test_and_masking_never_merges_two(project):
    reporting(project, suite("c", case("sorts (12ms)"), case("waits (1s)"), case("waits (2s)")))
    assert list(project.statuses()) == ["unit::c::sorts (<*>)", "unit::c::waits (1s)", "unit::c::waits (2s)"]
    assert list(project.statuses("unit::c::sorts (12ms)")) == ["unit::c::sorts (<*>)"]

    project.write(
        {"test_a.py": "import pytest\n@pytest.mark.parametrize('x', [object()], ids=repr)\ndef test_a(x): pass"}
    )
    project.configure({"name": "unit", "preset": "pytest"})
    test = "test_a.py::test_a[<object object at <*>>]"
    assert project.statuses(test) == project.statuses(*project.ids(test)) == {test: "passed"}


@pytest.mark.parametrize(
    ("test", "start"),
    [
        ("a.py::T::t[x::y[0]]", "a.py::T::t"),
        ("u::sums #2", "u::sums"),
        ("u::m/p::TestA/x#01", "u::m/p::TestA/"),
        ("u::C::t(int)[2]", "u::C::t(int)"),
        ("u::C::t with data set #3", "u::C::t"),
        ("u::In/Suite::Test/0", "u::In/Suite::Test"),
        ("u::m::t::case_2", "u::m::t"),
        ("u::waits 9ms #2", "u::waits <*>"),
        *((test, test) for test in ("cases/12", "u::m/p::TestA", "u::draws [empty]")),
    ],
)
def test_a_case_belongs_to_its_parametrized_test(test, start):
    assert family(test) == start
