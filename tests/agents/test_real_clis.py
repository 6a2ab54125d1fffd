"""The real `claude` and `codex` programs, in real sandboxes, against the scripted stand-in for a model."""

import json
from datetime import datetime

import pytest

from orchestrator.journal.events import OutageStarted, Outcome, SessionEnded, Spent
from tests.conftest import installed, require, thorough
from tests.support.real_clis import GREET, MODELS, configure
from tests.support.standin import CUT, HANG_UP, KEY, SILENCE, STALL, Failure

# The stand-in reports the same usage on every call. These are its dollars at list prices.
COST_OF_A_CALL = {
    "claude": (100 * 2 + 1000 * 0.1 + 300 * 2.5 + 20 * 10) / 1e6,
    "codex": (400 * 2 + 1000 * 0.1 + 20 * 10) / 1e6,
}


@pytest.mark.parametrize("kind", ["bubblewrap", thorough("docker")])
def test_the_cli_takes_a_task_from_claim_to_landing_and_never_sees_the_key(team, standin, cli, kind):
    standin.commands = [
        "cat current_tasks/$SWARM_TASK.txt && harness --fast",
        "(env; cat /proc/[0-9]*/environ | tr '\\0' '\\n') > environment; echo hello > greeting",
        "git add -A && git commit -qm Greet && task done",
    ]
    output = configure(team, standin, cli, require(kind)).start().finish()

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


@pytest.mark.parametrize(
    "failure",
    [
        Failure(401, f"invalid key {KEY}"),
        thorough(Failure(402, "payment required")),
        thorough(Failure(403, "this key may not use the model")),
        thorough(Failure(400, "Your credit balance is too low", "invalid_request_error")),
    ],
    ids=lambda failure: str(failure.status),
)
def test_a_bad_key_or_an_empty_account_stops_the_run_after_one_request(team, standin, cli, failure):
    standin.failure = failure
    output = configure(team, standin, cli, require("bubblewrap")).start().finish(2)

    assert "Check the key in $DUMMY_KEY" in output.splitlines()[-1] and KEY not in output + team.logs()
    assert len(standin.requests) == 1 and team.state.backlog.tries["greet"] == 0


@pytest.mark.thorough
def test_a_session_lives_through_every_passing_fault(team, standin, cli):
    """Each fault is followed by a good answer, which takes the script one step further."""
    faults = [Failure(429, "slow down", headers={"retry-after": 2}), Failure(429, "no header"), Failure(500, "oops")]
    faults += [Failure(529, "Overloaded", "overloaded_error"), CUT, HANG_UP, SILENCE, STALL]
    standin.mishaps = [answer for fault in faults for answer in (fault, None)]
    standin.commands = ["task busy 1"] * len(faults) + [GREET]
    configure(team, standin, cli, require("bubblewrap"), stall="4s").start()
    team.finish()

    assert [end.outcome for end in team.events(SessionEnded)] == [Outcome.FINISHED]
    assert [pause.is_quota for pause in team.events(OutageStarted)] == [True, True] + [False] * 6
    assert standin.times[1] - standin.times[0] >= 2
    assert sum(spent.is_estimate for spent in team.events(Spent)) == 4


def test_a_long_limit_holds_the_session_and_shows_the_reset(team, standin, cli):
    standin.failure = Failure(429, "usage limit reached", headers={"retry-after": 3600})
    configure(team, standin, cli, require("bubblewrap")).start().event(OutageStarted)

    assert datetime.fromisoformat(team.status()["waiting"]["until"]).timestamp() > standin.times[0] + 3590
    assert "Waiting until" in team.swarm("status")
    assert len(standin.requests) == 1 and team.events(SessionEnded) == []


@pytest.mark.thorough
def test_a_refused_connection_stops_the_run_in_the_end_and_costs_nothing(team, standin, cli):
    standin.shutdown()
    standin.server_close()
    output = configure(team, standin, cli, require("bubblewrap")).start().finish(2)

    assert f"Check {standin.url}" in output and team.state.spending.usd == team.state.backlog.tries["greet"] == 0


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ("prompt is too long: 250000 tokens > 200000 maximum", Outcome.CONTEXT_FULL),
        thorough("bad", Outcome.PROVIDER_FAULT),
    ],
)
def test_a_full_context_or_a_rejected_request_hands_over_at_no_cost_to_the_task(team, standin, cli, message, outcome):
    standin.commands, standin.failure = [GREET], Failure(400, message, "invalid_request_error")
    configure(team, standin, cli, require("bubblewrap"), attempts=1).start()
    assert team.event(SessionEnded).outcome is outcome
    standin.failure = None

    team.finish()
    assert f"ended as {outcome}" in standin.requests[-1][2]


@pytest.mark.thorough
def test_a_small_budget_lets_work_happen_warns_the_agent_and_can_be_raised(team, standin, cli):
    # Each call costs $1 here, and the least that one may ask for costs over $200.
    prices = {MODELS[cli]: {"input": 0.001, "output": 50_000}}
    least = 4096 * 0.05
    standin.commands = ["echo 1 > begun"] + ["true"] * 50
    configure(team, standin, cli, require("bubblewrap"), prices=prices, budget=limits(least + 40))
    output = team.swarm("run", status=3)

    bodies = [json.loads(body) for _, _, body in standin.requests]
    caps = [body.get("max_tokens") or body["max_output_tokens"] for body in bodies]
    assert caps == sorted(caps, reverse=True) and caps[0] < 5000 and caps[-1] >= 4096
    warned = ["budget is nearly used up" in body for _, _, body in standin.requests]
    assert warned == sorted(warned) and not warned[1] and warned[-2]
    assert "Raise `budget.usd`" in output and "Left: greet (begun, and saved)" in output
    assert (team.status()["goal"]["state"], team.state.backlog.tries["greet"]) == ("budget-limited", 0)

    standin.commands = [GREET]
    configure(team, standin, cli, "bubblewrap", prices=prices, budget=limits(1000)).swarm("run")


def limits(usd):
    return {"usd": usd, "task_usd": 10 * usd, "session_usd": 10 * usd}


@pytest.mark.thorough
def test_doctor_runs_every_roles_cli_in_a_container_and_calls_no_model(team, standin):
    judge = {"cli": installed("codex"), "model": MODELS["codex"], "base_url": standin.url}
    output = configure(team, standin, installed("claude"), require("docker"), judge=judge).swarm("doctor")

    assert "(Claude Code)" in output and "codex-cli" in output
    assert standin.requests == []
