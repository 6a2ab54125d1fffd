"""One timeout may be the machine's fault. Two make a task, which says what is known of them."""

import re

import pytest

from orchestrator.journal import events as ev
from tests.support.team import WORK, verified

pytestmark = pytest.mark.thorough

SLOW_ONCE = 'test -e "$STAGE/{0}" || {{ touch "$STAGE/{0}"; sleep 600; }}'
USAGE = r"[\d.]+s of CPU time, load [\d.]+ on \d+ cores"
CASES = {"name": "cases", "cases": "cases/*", "run": "sh {case}", "timeout": "2s"}


def test_a_check_or_a_test_that_times_out_once_makes_no_task(team):
    files = {"cases/a": SLOW_ONCE.format("case")}
    team.configure(
        WORK, tasks=verified("a"), files=files, tests=[CASES], smoke=SLOW_ONCE.format("smoke"), gate={"timeout": "6s"}
    )

    team.swarm("run")

    assert [check.failure for check in team.events(ev.CheckTried)] == [None]
    assert [claim.task for claim in team.events(ev.Claimed)] == ["a"] and "cases/a" in team.state.tests.passing


def test_a_smoke_check_that_times_out_twice_goes_to_an_agent(team):
    team.configure(tasks=["a"], smoke='echo >> "$STAGE/tries"; sleep 600', gate={"timeout": "4s"}).start()

    failure = team.event(ev.CheckTried).failure

    assert re.search(rf"timed out after 4s \({USAGE}\)\nIt has no pass on record", failure)
    assert (team.stage / "tries").read_text() == "\n\n"


def test_what_begins_to_hang_on_the_branch_is_reported_with_its_last_pass(team):
    tasks = [{"id": "a", "verify": "test -e a && sh verify.sh"}]
    team.configure(WORK, tasks=tasks, files={"cases/a": "", "verify.sh": ""}, tests=[CASES], gate={"timeout": "6s"})
    team.swarm("run")
    last_pass = team.state.tests.verified[:7]
    team.git("pull", "-q", "swarm", "main")
    team.configure(files={"cases/a": "sleep 600", "verify.sh": "sleep 600"}, tests=[CASES], gate={"timeout": "6s"})

    reason = team.start().event(ev.TaskReopened, task="a").reason

    assert re.search(rf"timed out after 6s \({USAGE}\)\. It last passed on {last_pass}", reason)
    team.puppet(2).run("echo > verify.sh; git commit -qam Mend; task done")
    (task,) = team.until(lambda: [task for event in team.events(ev.FailuresReassigned) for task in event.tasks])
    assert re.search(rf"cases/a: It timed out with {USAGE}\. It last passed on {last_pass}", task.details)


def test_the_goals_checks_run_without_the_build_cache(team):
    tasks = [{"id": "a", "verify": "test -e a && touch built"}]
    team.configure(WORK, tasks=tasks, files={".gitignore": "built\n"}, goal={"verify": ["ls built"]}).start()

    assert "built" in team.event(ev.GoalChecked).failures[0]
