"""How sessions and runs end."""

import re

import pytest

from orchestrator.journal.events import Claimed, Outcome, SessionEnded
from tests.support.team import CHECKS, WORK, verified


@pytest.mark.parametrize(
    ("script", "settings", "outcome"),
    [
        ("sleep 100", {"agent": {"stall": "2s"}}, Outcome.STALLED),
        ("while sleep 0.1; do echo busy; done", {"agent": {"timeout": "2s"}}, Outcome.TIMED_OUT),
        ("yes", {"sandbox": {"log_size": "1m"}}, Outcome.FLOODED),
        ("tr -d '\\n' < /dev/zero", {"sandbox": {"log_size": "10m"}}, Outcome.FLOODED),
        ("sleep 100 & cat > /dev/null; echo 'rate limit 429'", {}, Outcome.FINISHED),
        ("sh -c 'kill -9 $$'; exit $?", {}, Outcome.KILLED),
        ("echo oops; exit 3", {}, Outcome.FAILED),
    ],
)
def test_each_way_of_ending_has_its_outcome(team, script, settings, outcome):
    team.configure(script, tasks=["only"], attempts=1, **settings).swarm("run", status=3)

    assert [end.outcome for end in team.events(SessionEnded)] == [outcome]
    assert team.status()["tasks"]["blocked"] == 1 and len(team.logs()) < 1.1 * 2**20


def test_an_agent_that_always_fails_at_once_stops_the_run_and_its_last_lines_are_shown(team):
    output = team.configure("echo 'no such flag'; exit 1", agents=4).swarm("run", status=3)

    assert re.search(r"Unmet: \d+ sessions in a row failed.*\nno such flag", output)


def test_the_session_limit_stops_the_run_and_raising_it_goes_on(team):
    team.configure(WORK, tasks=verified("a", "b", "c"), agents=3, budget={"sessions": 2}).swarm("run", status=3)
    status = team.status()
    assert (status["goal"]["state"], status["tasks"]["done"], status["spend"]["sessions"]) == ("budget-limited", 2, 2)

    team.configure(WORK, agents=3, budget={"sessions": 3}).swarm("run")
    team.swarm("run")
    assert team.status()["spend"]["sessions"] == 3


def test_the_hours_limit_ends_running_sessions(team):
    team.configure("sleep 100", budget={"hours": 0.001}).swarm("run", status=3)

    assert team.status()["goal"]["state"] == "budget-limited"


def test_an_unverified_task_does_not_achieve_the_goal_unless_the_user_accepts_it(team):
    output = team.configure("task done", tasks=["only"]).swarm("run", status=3)
    assert output.index("without `verify`") < output.index("claimed")
    assert team.status()["tasks"]["unverified"] == 1
    assert "passes" not in team.upstream("show", "main:feature_list.json")

    team.configure("false", unverified="accept").swarm("run")


def test_with_no_tasks_agents_name_their_own_work_until_the_goals_check_passes(team):
    script = f'test -z "$SWARM_TASK" && task claim "step $SWARM_SESSION" && SWARM_TASK=$SWARM_SESSION && {WORK}'
    team.configure(script, goal={"outcome": "Two files", "verify": "test -e 2"}).swarm("run")

    assert [claim.task for claim in team.events(Claimed)] == ["step 1", "step 2"]


def test_a_failing_goal_check_is_not_achieved_though_every_task_is_done(team):
    team.configure(WORK, tasks=verified("a"), goal={"verify": "echo too slow; false"})

    assert "too slow" in team.swarm("run", status=3)


def test_with_the_gate_off_anything_lands_and_the_suite_still_decides_the_goal(team):
    files = {"checks/a.sh": "! [ -e a ]\n"}
    team.configure(WORK, tasks=verified("a"), tests=[CHECKS], files=files, gate={"enabled": False})

    assert "ERROR checks/a.sh" in team.swarm("run", status=3)
    assert "a" in team.files()


def test_setup_runs_once_for_each_workspace_and_again_when_a_manifest_changes(team):
    script = f'echo "ran $(wc -l < ~/setups)"; [ $SWARM_TASK = b ] && echo new > requirements.txt; {WORK}'
    manifests = "$(ls swarm.yaml requirements.txt | wc -l)"
    in_the_gate = f"test $(wc -l < ~/setups) -le {manifests} && test $(tail -1 ~/setups) = {manifests}"
    tasks = [{"id": name, "verify": in_the_gate} for name in "abc"]
    team.configure(script, tasks=tasks, sandbox={"setup": f"echo {manifests} >> ~/setups"}).swarm("run")

    assert re.findall(r"ran (\d)", team.logs()) == ["1", "1", "2"]


def test_a_broken_setup_stops_the_run_before_any_session(team):
    team.configure(WORK, tasks=["a"], sandbox={"setup": "echo no such package; false"})

    assert "no such package" in team.swarm("run", status=2)
    assert team.state.team.sessions == {}


def test_fresh_gives_every_session_a_new_sandbox(team, isolated):
    script = f"test ! -e /tmp/seen && touch /tmp/seen && {{ {WORK}; }}"
    team.configure(script, isolated, tasks=verified("a", "b"), sandbox={"fresh": True}, attempts=1).swarm("run")

    assert len(team.state.team.sessions) == 2


def test_a_huge_prompt_arrives_intact_and_the_briefing_keeps_to_its_cap(team):
    prompt = "\"quotes\" 'and' $(touch pwned) `x` %s \\n é\r\n" * 7000
    tasks = [{"id": "only", "description": "é" * 20_000}]
    agent = team.configure(tasks=tasks, files={"AGENT_PROMPT.md": prompt}, goal="g" * 9000).start().puppet()
    agent.run("for n in $(seq 25); do task note $(printf %03000d $n); done; echo 1 > unlanded")
    agent.exit()

    received, prompt = team.puppet(2).prompt, prompt.replace("\r\n", "\n")
    assert received.startswith(prompt) and len(received[len(prompt) :].encode()) <= 8 * 1024
    assert "refs/rescue/agent-01/1" in received


@pytest.mark.thorough
def test_five_hundred_failures_with_five_causes_are_five_tasks_and_eleven_agents_wait(team):
    runner = """
    echo 1..500
    for cause in alpha bravo charlie delta echo; do for n in $(seq 100); do
        if [ -e $cause ]; then echo "ok - $cause-$n"
        else printf 'not ok - %s\\n  ---\\n  message: "%s is broken at line %s"\\n  ...\\n' $cause-$n $cause $n; fi
    done; done"""
    team.configure(agents=16, tests=[{"name": "unit", "run": "sh suite.sh"}], files={"suite.sh": runner})
    agents = team.start().puppets(5)

    assert len({agent.task for agent in agents}) == 5
    assert "is not done yet" in agents[0].fail("task done")
    for agent in agents:
        agent.commit({re.search(r"Fix 100 failing tests: .*?(\w+) is broken", agent.prompt)[1]: "mended\n"})
        agent.run("git push" if agent is agents[0] else "task done")  # passing tests close a task either way
        agent.exit()
    team.finish()
    assert team.status()["spend"]["sessions"] == 5


def test_tests_that_belong_to_a_listed_task_do_not_become_a_second_one(team):
    files = {"checks/listed.sh": "cat listed\n", "checks/stray.sh": "echo 'nobody owns this' >&2; false\n"}
    team.configure(agents=4, tasks=[{"id": "listed", "tests": "checks/listed.sh"}], tests=[CHECKS], files=files)
    listed, stray = team.start().puppets(2)

    assert [task.tests for task in team.state.backlog.tasks.values()] == [("checks/listed.sh",), ("checks/stray.sh",)]
    assert "nobody owns this" in stray.prompt
    assert "ERROR checks/listed.sh" in listed.fail("task done")
    listed.commit({"listed": "1\n"})
    listed.run("task done")
    assert team.state.backlog.done == {"listed": True}


def test_deleting_a_failing_test_does_not_finish_its_task_and_mending_a_build_does(team):
    suite = CHECKS | {"build": "cat mended"}
    agent = team.configure(tests=[suite], files={"checks/bad.sh": "false\n", "checks/a.sh": "true\n"}).start().puppet()
    agent.commit({"mended": "1\n"})
    agent.run("task done")
    agent.exit()

    agent = team.puppet(2)
    agent.commit({"checks/bad.sh": None})
    assert "ERROR checks/bad.sh: there is no such test" in agent.fail("task done")


def test_an_id_that_is_reused_for_new_work_is_not_done(team):
    team.configure(WORK, tasks=verified("US-001")).swarm("run")
    team.git("pull", "swarm", "main")

    team.configure(WORK, tasks=[{"id": "US-001", "verify": "false"}], attempts=1).swarm("run", status=3)
    assert team.status()["tasks"]["done"] == 0


def test_an_agents_own_task_neither_achieves_the_goal_nor_stands_in_for_the_users(team):
    script = "task add b --verify true; task claim b; task done b"
    team.configure(script, budget={"sessions": 1}).swarm("run", status=3)
    assert team.state.backlog.done == {"b": True}

    team.configure("task done", tasks=[{"id": "b", "verify": "false"}], attempts=1).swarm("run", status=3)
    assert team.status()["tasks"]["blocked"] == 1


def test_what_the_set_up_writes_into_the_workspace_stays_and_is_never_committed(team):
    setup = "mkdir -p modules; for n in $(seq 600); do echo 1 > modules/$n; done; echo 1 > 'a [b]'"
    files = {"checks/a.sh": "cat modules/1 'a [b]'\n"}
    team.configure(
        f"harness && {{ {WORK}; }}", tasks=verified("a", "b"), tests=[CHECKS], files=files, sandbox={"setup": setup}
    )

    team.swarm("run")
    assert team.files() == ["a", "b", "checks/a.sh", "feature_list.json", "swarm.yaml"]
    assert team.state.backlog.rescued == {}
