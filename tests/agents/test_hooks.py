"""The aids through the real `claude` and `codex`, against the scripted stand-in for a model."""

import json
import shlex

import pytest

from orchestrator.journal import events as ev
from tests.conftest import installed, require
from tests.support.plans import FIRST_PLAN
from tests.support.real_clis import MODELS, configure
from tests.support.standin import KEY, StandIn
from tests.support.team import WORK, verified


def test_steering_arrives_at_the_next_tool_call_and_unlanded_work_is_sent_back_twice(team, standin, cli):
    standin.commands = ["touch $STAGE/waiting; until [ -e $STAGE/go ]; do sleep 0.1; done; touch unlanded; false"]
    configure(team, standin, cli, "none", attempts=1).start().until((team.stage / "waiting").exists)
    team.swarm("steer", "Prefer tabs")
    team.swarm("pause")
    (team.stage / "go").touch()
    team.until(lambda: "The user says" in team.logs())
    assert team.status()["goal"]["state"] == "paused" and len(standin.requests) == 1
    team.swarm("resume")
    team.finish(3)

    bodies = [body for _, _, body in standin.requests]
    assert ["The user says: Prefer tabs" in body for body in bodies] == [False, True, True, True]
    assert ["has not landed" in body for body in bodies] == [False, False, True, True]


def test_a_team_mixes_clis_and_each_key_goes_only_to_its_own_provider(team, standin):
    with StandIn() as second:
        standin.commands = second.commands = [WORK]
        team.environment |= {"FIRST_KEY": KEY, "SECOND_KEY": "the-second-dummy-key"}
        agent = {"cli": installed("claude"), "model": MODELS["claude"], "base_url": standin.url, "key_env": "FIRST_KEY"}
        other = {"cli": installed("codex"), "model": MODELS["codex"], "base_url": second.url, "key_env": "SECOND_KEY"}
        standin.may_answer.clear()
        second.may_answer.clear()
        team.configure(
            None,
            require("bubblewrap"),
            verified("a", "b"),
            agent=agent,
            agents=2,
            roles={"other": other | {"agents": 1}},
        )
        team.start().until(lambda: standin.requests and second.requests)
        standin.may_answer.set()
        second.may_answer.set()
        team.finish()

    assert {headers["x-api-key"] for _, headers, _ in standin.requests} == {KEY}
    assert {headers["Authorization"] for _, headers, _ in second.requests} == {"Bearer the-second-dummy-key"}
    assert set(team.status()["spend"]["by_role"]) == {"worker", "other"}


def scripted_model(body):
    """What to do follows only from what the conversation has been told."""
    writes = [f"printf %s {shlex.quote(text)} > {name}" for name, text in FIRST_PLAN.items()]
    if "You plan the work" in body and "Plan from `agent_notes/SPEC.md`" in body:
        return [
            " && ".join(
                [
                    "grep Greet agent_notes/SPEC.md",
                    "mkdir checks",
                    *writes,
                    "git add . && git commit -qm Plan && task done",
                ]
            )
        ]
    if "You check work" in body:
        return ["grep -q helo $SWARM_TASK && task verdict NEEDS_WORK -m Misspelled || task verdict PASS -m Read"]
    if "You decide whether" in body:
        return ["cat hello world both && task verdict PASS -m 'All three are there'"]
    land = "git add . && git commit -qm Work && task done"
    if "hello: Say hello\\n" in body:
        return [f"echo {'hello' if 'Misspelled' in body else 'helo'} > hello && {land}"]
    if "world: Name the world\\n" in body:
        dies = "echo world > world; kill -9 $SWARM_LOOP; sleep 60"
        return ["git pull -q origin $SWARM_RESCUE && task done" if "unlanded work changes world" in body else dies]
    if "The user approved it" not in body:
        return ["task ask 'The check should cover both' --change checks/starts.sh"]
    return [f"echo hello world{'!' * ('Be cheerful' in body)} > both && echo 'cat both' >> checks/starts.sh && {land}"]


@pytest.mark.thorough
def test_an_empty_repository_and_a_spec_become_a_finished_project(team, standin):
    standin.choose = scripted_model
    team.environment["ANTHROPIC_API_KEY"] = KEY
    team.swarm("init", "--agent", installed("claude"))
    settings = team.root / "swarm.yaml"
    text = (
        settings.read_text().replace("agents: 4", "agents: 2").replace("  cli:", f"  base_url: {standin.url}\n  cli:")
    )
    settings.write_text(text.replace("sandbox:", f"sandbox:\n  kind: {require('bubblewrap')}"))
    (team.root / "idea.md").write_text("Greet the world.\n")

    team.start("idea.md", "--yes", command="plan").event(ev.Asked, task="both")
    team.swarm("steer", "Be cheerful")
    team.swarm("approve")
    output = team.finish()

    assert "Achieved: 3 tasks done, 3 passed by the evaluator, 1 test passing, the judge agrees" in output
    assert [team.upstream("show", f"main:{name}") for name in ("hello", "world", "both")] == [
        "hello",
        "world",
        "hello world!",
    ]
    report = json.loads(team.swarm("report", "--json"))
    assert [verdict["findings"] for verdict in report["verdicts"] if not verdict["passes"]] == ["Misspelled"]
    assert [end.outcome for end in team.events(ev.SessionEnded)].count(ev.Outcome.KILLED) == 1
    assert report["interventions"] == {"total": 3, "answers": 2, "steers": 1}
    assert set(report["cost"]["by_role"]) == {"planner", "worker", "evaluator", "judge"}
    assert set(report["cost"]["by_model"]) == {"claude-sonnet-5-5", "claude-haiku-5-5"}
    team.git("pull", "swarm", "main")
