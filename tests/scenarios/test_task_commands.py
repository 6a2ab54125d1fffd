"""`swarm tasks`, `add`, `retry`, `drop`, `diff`, `revert` and `take`. The agents are scripted."""

import json

import pytest

from orchestrator.journal import events as ev
from tests.support.team import CHECKS, WORK, verified

# Each task writes its file and a test of that. `b` also reads a's file.
WITH_TESTS = """
mkdir -p checks; echo "test -e $SWARM_TASK" > checks/$SWARM_TASK.sh
[ $SWARM_TASK != b ] || echo "test -e a" >> checks/b.sh
grep -o 'to have it done again.*' > $SWARM_TASK; git add -A; git commit -qm "Do $SWARM_TASK"; task done
"""


def test_tasks_are_added_dropped_and_retried_before_and_during_a_run(team):
    team.configure(tasks=verified("a", "b", "c"), attempts=1)
    assert "Dropped c" in team.swarm("drop", "C", "-m", "not wanted")
    assert "Added d" in team.swarm("add", "Write d\nwith $(care)", "--id", "d", "--verify", "test -e d", "--after", "b")
    assert "already" in team.swarm("add", "Again", "--id", "D", status=2)
    assert "no task called `x`" in team.swarm("add", "Late", "--after", "x", status=2)
    assert team.states() == {"a": "open", "b": "open", "c": "dropped", "d": "open"}

    first = team.start().puppet()
    assert (first.task, "taken out: c. not wanted" in first.prompt) == ("b", True)
    assert "dropped c" in first.fail("task claim c")
    first.commit({"half": "done\n"})
    first.exit(1)
    second = team.puppet(2)
    assert team.states() == {"a": "claimed", "b": "blocked", "c": "dropped", "d": "blocked"}
    assert "+done" in team.swarm("diff", "b")

    team.swarm("retry", "b", "-m", "Mind the gap")
    second.commit({"a": ""})
    team.swarm("drop", "a")
    assert team.event(ev.SessionEnded, session=2).detail == "the user dropped a"
    third = team.puppet(3)
    assert "The user says: Mind the gap" in third.prompt
    third.finish()
    assert "with $(care)" in team.puppet(4).prompt
    team.puppet(4).finish()
    assert "2 tasks done, 2 dropped" in team.finish() and "a" not in team.files()

    row = team.tasks()["d"]
    assert (row["files"], team.upstream("show", f"{row['commits'][0]}:d")) == (["d"], "4")
    assert "+4" in (diff := team.swarm("diff", "d")) and "current_tasks" not in diff
    assert f"d: done; $0.00; {row['commits'][0][:7]}; d" in team.swarm("report")
    assert "swarm revert d" in team.swarm("drop", "d", status=2)


@pytest.mark.thorough
def test_a_revert_takes_its_tests_along_names_what_needs_it_and_stays_out(team):
    tasks = [*verified("a", "c"), *verified("b", depends_on=["a"])]
    team.configure(WITH_TESTS, tasks=tasks, tests=[CHECKS], files={"checks/first.sh": "test -e c\n"}, agents=2)
    team.commit({"checks/always.sh": ""})
    team.swarm("run")
    assert "swarm revert a b" in team.swarm("revert", "a", status=2) and "a" in team.files()

    assert "with 2 tests" in team.swarm("revert", "c", "-m", "Unwanted")  # one of which stays, and fails
    assert not {"c", "checks/c.sh"} & set(team.files())
    assert "2 tasks done, 1 dropped" in team.swarm("run") and len(team.state.team.sessions) == 3
    assert [task.get("passes") for task in json.loads(team.upstream("show", "main:feature_list.json"))] == [
        True,
        False,
        True,
    ]

    team.swarm("revert", "b", "--redo", "-m", "Be brief")
    team.swarm("retry", "c")
    assert "5 tests passing" in team.swarm("run")
    assert team.upstream("show", "main:b").endswith("Be brief")
    assert "b: done, redone" in team.swarm("report")


@pytest.mark.thorough
def test_a_revert_during_a_run_holds_back_what_has_yet_to_build_on_it(team):
    team.configure(tasks=[*verified("a", "x"), *verified("b", depends_on=["a", "x"])]).start()
    team.puppet().finish()
    other = team.puppet(2)
    assert "Later work that depends on it: b." in team.swarm("revert", "a")
    other.finish()
    assert "b needs a, which you reverted" in team.finish(3)
    assert "a" not in team.files() and team.states() == {"a": "reverted", "x": "done", "b": "blocked"}


@pytest.mark.thorough
@pytest.mark.parametrize("is_running", [False, True])
def test_a_person_finishes_a_task_from_its_saved_work(team, isolated, is_running):
    stuck = "echo half > saved; git add saved; git commit -qm Half; task busy 5; git push -n; " + (
        "sleep 600" if is_running else "exit 1"
    )
    team.configure(stuck, kind=isolated, tasks=verified("a"), attempts=1)
    if is_running:
        team.start().event(ev.FirstEdited)
    else:
        team.swarm("run", status=3)
        assert "half" in team.swarm("take", "a", "sh", "-c", "cat saved; exit 7", status=7)
        assert team.states() == {"a": "blocked"}
    output = team.swarm("take", "a", "sh", "-c", "mv saved a; git add -A; git commit -qm Finish; task done")
    assert "## Your task" in output and "a is done" in output
    assert team.upstream("show", "main:a") == "half"
    team.finish() if is_running else team.configure(WORK, kind=isolated).swarm("run")
    assert [session.agent for session in team.state.team.sessions.values()].count("agent-01") == 1
