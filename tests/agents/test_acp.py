"""The ACP client, against a scripted agent. `test_contract.py` has it against real ones."""

import io
import json
import sys
from pathlib import Path

import pytest

from orchestrator.agents.driven import read_event
from orchestrator.inside.acp_client import AcpClient
from orchestrator.journal.events import Outcome, SessionEnded
from tests.conftest import thorough

AGENT = f"{sys.executable} -IS {Path(__file__).parents[1] / 'support' / 'scripted_acp_agent.py'}"
TASKS = [{"id": "greet", "description": "Write a greeting", "verify": "grep hello greeting"}]


@pytest.mark.parametrize("behaviour", ["work", thorough("late")])
def test_steering_and_reminders_are_further_turns_and_updates_become_the_log(team, behaviour):
    servers = {".mcp.json": json.dumps({"mcpServers": {"docs": {"command": "sh", "env": {"A": "b"}}}})}
    team.configure(f"{AGENT} {behaviour}", tasks=TASKS, files=servers, agent={"cli": "acp", "mcp": ["docs"]})
    team.start().until((team.stage / "waiting").exists)
    team.swarm("steer", "Prefer tabs")
    (team.stage / "go").touch()
    team.finish()

    assert [end.outcome for end in team.events(SessionEnded)] == [Outcome.FINISHED]
    received = [json.loads(line) for line in (team.stage / "received").read_text().splitlines()]
    first, *_, second, third = (
        one["params"]["prompt"][0]["text"] for one in received if "prompt" in one.get("params", {})
    )
    assert "Write a greeting" in first and "The user says: Prefer tabs" in second and "has not landed" in third
    (server,) = received[1]["params"]["mcpServers"]
    assert server["command"].endswith("/bin/sh") and server["env"] == [{"name": "A", "value": "b"}]
    lines = team.logs().splitlines()
    assert {"A banner", "I will wait.", "$ echo hello > greeting"} <= set(lines)
    assert any(line.startswith("    ") and "greet is done" in line for line in lines)


@pytest.mark.parametrize(
    ("behaviour", "outcome", "detail"),
    [
        ("login", Outcome.FAILED, "asks to log in"),
        ("hang", Outcome.STALLED, "`agent.stall`"),
        thorough("max_tokens", Outcome.CONTEXT_FULL, "token limit"),
        thorough("killed", Outcome.KILLED, "by signal 9"),
    ],
)
def test_how_the_agent_stops_is_the_sessions_outcome(team, behaviour, outcome, detail):
    agent = {"cli": "acp", "stall": "2s" if behaviour == "hang" else "10m"}
    ended = team.configure(f"{AGENT} {behaviour}", tasks=TASKS, agent=agent).start().event(SessionEnded)

    assert ended.outcome is outcome and detail in ended.detail


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (f"{AGENT} refusal", "refused to go on"),
        (f"{AGENT} max_turn_requests", "limit of model calls"),
        (f"{AGENT} cancelled", "cancelled its turn unasked"),
        (f"{AGENT} bored", "unknown reason: bored"),
        (f"{AGENT} version", "speaks version 2"),
        (f"{AGENT} error", '`session/prompt` failed: Internal error {"details": "no such model"}'),
        (f"{AGENT} crash", "status 1 before it answered `session/prompt`. It last printed: A banner | Out of cheese"),
        ("no-such-agent --acp", "Check that `agent.command` starts ACP on stdio: the agent exited with status 127"),
        (r"printf '\377[1]\n{}\n'; seq 300; cat", "lines that are not ACP"),
        ("echo 'Your name?'; cat > /dev/null", "did not answer `initialize` in 1 s. It last printed: Your name?"),
    ],
    ids=lambda value: value.split()[-1],
)
def test_an_agent_that_goes_wrong_fails_with_the_cause(command, error, tmp_path, monkeypatch):
    monkeypatch.setenv("STAGE", str(tmp_path))
    monkeypatch.setattr(sys, "stdout", printed := io.StringIO())

    assert AcpClient(command, start_seconds=1 if "Your name" in command else 60).run("Work") == 1
    (result,) = (reading for reading in map(read_event, printed.getvalue().splitlines()) if reading.is_result)
    assert error in result.error
