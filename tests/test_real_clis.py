"""The real `claude` and `codex` programs, in real sandboxes, against the scripted stand-in for a model."""

import pytest

from orchestrator.agents import Claude, Codex
from orchestrator.agents.install import folder_of
from orchestrator.journal.events import Outcome, SessionEnded, Spent
from tests.conftest import require, unavailable
from tests.standin import KEY
from tests.team import CHECKS

MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.5"}
# The stand-in reports the same usage on every call. These are its dollars at list prices.
COST_OF_A_CALL = {
    "claude": (100 * 3 + 1000 * 0.3 + 300 * 3.75 + 20 * 15) / 1e6,
    "codex": (400 * 5 + 1000 * 0.5 + 20 * 30) / 1e6,
}


@pytest.fixture(params=["claude", "codex"])
def cli(request):
    if not folder_of({"claude": Claude, "codex": Codex}[request.param].package).is_dir():
        unavailable(f"{request.param} is not downloaded: run `make clis`")
    return request.param


def configure(team, standin, cli, kind, **settings):
    team.environment |= {"DUMMY_KEY": KEY, "ANTHROPIC_API_KEY": "another-key", "OPENAI_API_KEY": "another-key"}
    agent = {"cli": cli, "model": MODELS[cli], "base_url": standin.url, "key_env": "DUMMY_KEY"}
    tasks = [{"id": "greet", "description": "Write a greeting", "verify": "grep hello greeting"}]
    return team.configure(None, kind, tasks, {"checks/a.sh": "true\n"}, agent=agent, tests=[CHECKS], **settings)


def test_the_cli_takes_a_task_from_claim_to_landing_and_never_sees_the_key(team, standin, cli, isolated):
    standin.commands = [
        "cat current_tasks/$SWARM_TASK.txt && harness --fast",
        "(env; cat /proc/[0-9]*/environ | tr '\\0' '\\n') > environment; echo hello > greeting",
        "git add -A && git commit -qm Greet && task done",
    ]
    output = configure(team, standin, cli, isolated).start().finish()

    assert "The key in $DUMMY_KEY pays" in output
    assert [end.outcome for end in team.events(SessionEnded)] == [Outcome.FINISHED]
    assert "greet is done" in team.logs() and "The script has ended." in team.logs()
    assert len(list(team.project.logs.glob("*.jsonl"))) == 1

    _, headers, body = standin.requests[0]
    assert KEY in (headers["x-api-key"] or headers["Authorization"]) and "swarm-" not in str(headers.values())
    assert "Get your bearings" in body and "Write a greeting" in body
    seen_inside = team.upstream("show", "main:environment")
    assert "SWARM_TASK=greet" in seen_inside
    assert not any(
        key in seen_inside + team.logs() + output + repr(team.events(object)) for key in (KEY, "another-key")
    )
    assert [spent.usd for spent in team.events(Spent)] == pytest.approx([COST_OF_A_CALL[cli]] * 4)


def test_a_bad_key_stops_the_run_after_one_request(team, standin, cli):
    standin.failure = (401, f"invalid key {KEY}")
    output = configure(team, standin, cli, require("docker")).start().finish(2)

    assert "Check the key in $DUMMY_KEY" in output and KEY not in output + team.logs()
    assert len(standin.requests) == 1 and team.state.tries["greet"] == 0


def test_a_spent_budget_stops_the_run(team, standin, cli):
    standin.commands = ["true"] * 50
    configure(team, standin, cli, require("docker"), budget={"usd": COST_OF_A_CALL[cli] * 2.5}).start().finish(3)

    assert team.status()["goal"]["state"] == "budget-limited"
    assert len(standin.requests) == 3


def test_doctor_runs_the_cli_and_calls_no_model(team, standin, cli):
    output = configure(team, standin, cli, require("docker")).swarm("doctor")

    assert {"claude": "(Claude Code)", "codex": "codex-cli"}[cli] in output
    assert standin.requests == []
