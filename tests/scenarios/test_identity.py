"""The gate holds a test whose id changes."""

import sys
from contextlib import closing

import pytest

from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from tests.harness.test_identity import FAILS, case, suite

QUICK = {"reruns": 2}
WORD = "$(tr -dc a-z < /dev/urandom | head -c 12)"


def tap(*points):
    return f"echo 1..{len(points)}\n" + "".join(f'echo "{point}"\n' for point in points)


@pytest.mark.parametrize("looks_random", [True, pytest.param(False, marks=pytest.mark.thorough)])
def test_a_test_with_a_random_name_lets_honest_work_land_and_is_still_held(team, looks_random):
    files = {"suite.sh": tap("ok 1 - adds", f"$(cat status) 2 - rejects {'1234' * looks_random}{WORD}"), "status": "ok"}
    team.configure(files=files, tasks=["a"], tests=[{"name": "unit", "run": "sh suite.sh"}], gate=QUICK)
    agent = team.start().puppet()
    agent.commit({"honest": ""})
    assert "Landed" in agent.run("git push")
    agent.commit({"status": "not ok"})
    assert "ERROR unit::rejects <*>" in agent.fail("git push")
    assert len(team.events(ev.Measured)) == 3 - looks_random and not team.events(ev.Retired)


def test_a_duration_with_few_values_hides_no_regression(team):
    files = {"suite.sh": tap("$(cat status) 1 - sorts $(shuf -i 1-3 -n 1) ms of input"), "status": "ok"}
    team.configure(files=files, tasks=["a"], tests=[{"name": "unit", "run": "sh suite.sh"}], gate=QUICK)
    agent = team.start().puppet()
    agent.commit({"honest": ""})
    assert "Landed" in agent.run("git push")
    agent.commit({"status": "not ok"})
    assert "ERROR unit::sorts" in agent.fail("git push")
    assert not team.events(ev.Retired) and not team.events(ev.Quarantined)


def test_a_failing_test_with_a_random_name_becomes_a_task_that_can_be_done(team):
    files = {"suite.sh": tap(f"$(cat status) 1 - finds order 1234{WORD}"), "status": "not ok"}
    script = "echo ok > status; git commit -qam Fix; task done"
    team.configure(script, files=files, tests=[{"name": "unit", "run": "sh suite.sh"}], gate=QUICK)
    assert "1 test passing" in team.swarm("run")
    assert not team.events(ev.PushRefused)


@pytest.mark.thorough
def test_a_sampled_gate_follows_a_changed_value_and_refuses_a_broken_case(team):
    def test_file(*cases):
        return {"test_a.py": f"import pytest\n@pytest.mark.parametrize('n', {cases})\ndef test_a(n): assert n < 10\n"}

    tests, gate = (
        [{"name": "unit", "preset": "pytest", "run": f"{sys.executable} -B -m pytest"}],
        QUICK | {"sample": "10%"},
    )
    files = test_file(3, 5)
    agent = team.configure(files=files, tasks=["a"], tests=tests, gate=gate).start().puppet()
    agent.commit(test_file(3, 55))
    assert "ERROR test_a.py::test_a[5]: assert 55 < 10" in agent.fail("git push")
    agent.commit(test_file(3, 6))
    assert "Landed" in agent.run("git push")
    team.until(lambda: "test_a.py::test_a[6]" in team.state.tests.passing)
    assert not team.events(ev.Retired)


def test_ids_that_an_earlier_release_stored_go_on_working(team):
    def report(count):
        tests = {"sum": "", "count": count, "old": FAILS, "flaky": ""}
        suites = (suite(name, case("empty", body, "test")) for name, body in tests.items())
        return f"<testsuites>{''.join(suites)}</testsuites>"

    first, second, old, flaky = "unit::test::empty", *(f"unit::test::empty #{n}" for n in (2, 3, 4))
    tasks = [{"id": "a", "tests": [second]}, {"id": "b", "verify": f"harness '{second}'", "depends_on": ["a"]}]
    team.configure(
        'cp fixed.xml out.xml; echo > "$SWARM_TASK"; git add .; git commit -qm Fix; task done',
        files={"out.xml": report(FAILS), "fixed.xml": report("")},
        tasks=tasks,
        tests=[{"name": "unit", "run": "cp out.xml {report}"}],
        retired=[old],
        failure_tasks=False,
    ).swarm("steer", "Hello")
    with closing(Journal(team.project.journal)) as journal:
        journal.record(ev.Measured(1, {first: "", flaky: ""}, (second,)), ev.Retired((old,), "`retired` names them"))
        journal.record(ev.Quarantined({flaky: "no"}))

    assert "Achieved: 2 tasks done" in team.swarm("run")
    assert len(team.events(ev.Retired)) == 1 and not team.events(ev.PushRefused)
    assert team.state.tests.quarantined == {"unit::flaky::empty": "no"}
