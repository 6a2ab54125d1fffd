"""While the user is away: a detached run, a machine that sleeps, and notices."""

import json
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from orchestrator.journal import events as ev
from orchestrator.journal.store import read_events
from tests.support.standin import KEY, Failure
from tests.support.team import SWARM, Puppet, verified, wait_for


def notices(team):
    file = team.stage / "notices"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def test_a_detached_run_outlives_the_session_that_started_it_and_its_mistakes_are_still_shown(team):
    assert "no such package" in team.configure(sandbox={"setup": "echo no such package; false"}).swarm(
        "run", "-d", status=2
    )
    team.configure(tasks=verified("a"))
    script = '"$0" run --detach > started; kill -HUP 0'
    subprocess.run(["sh", "-c", script, SWARM], cwd=team.root, env=team.environment, start_new_session=True)

    try:
        assert "Detached" in (team.root / "started").read_text() and "another `swarm run`" in team.swarm(
            "run", "-d", status=2
        )
        wait_for((team.stage / "1.json").exists)
        Puppet(team.stage, 1).finish()
        wait_for(lambda: "Achieved" in (team.project.logs / "run.txt").read_text())
    finally:
        team.swarm("stop")


@pytest.mark.thorough
def test_time_for_which_everything_stood_still_is_no_stall_and_counts_against_no_limit(team):
    agent = (
        team.configure(tasks=verified("a"), agent={"stall": "11s"}, sandbox={"frozen_after": "11s"}).start().puppet()
    )
    agent.run("task news")
    everything = [supervisor := psutil.Process(team.process.pid), *supervisor.children(recursive=True)]
    for number, seconds in ((signal.SIGSTOP, 12), (signal.SIGCONT, 0)):
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        time.sleep(seconds)
    agent.run("task busy 1")
    agent.finish()
    team.finish()

    (began, _), *_, (ended, _) = read_events(team.project.journal, kinds=(ev.RunStarted, ev.RunEnded))
    assert team.state.seconds < ended - began - 10 and len(team.state.team.sessions) == 1


def test_the_users_command_hears_of_a_question_a_long_pause_and_a_failure(team, standin):
    team.environment["ANTHROPIC_API_KEY"] = KEY
    standin.mishaps = [Failure(429, "usage limit", headers={"retry-after": 3}), Failure(401, "revoked")]
    model = {"api": "anthropic", "base_url": standin.url, "model": "claude-sonnet-4-5"}
    notify = {"run": f"cat >> {team.stage}/notices; exit 3", "after": "2s"}
    agent = team.configure(tasks=verified("a", "b"), agent=model, notify=notify).start().puppet()
    agent.run("task claim b; task ask --task b 'Is $(this) right?'")
    agent.start("""curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" \\
        -d '{"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": []}'""").wait()

    assert "`notify` exited 3" in team.finish(2)
    assert [notice["event"] for notice in notices(team)] == ["approval", "paused", "failed"]
    assert "Is $(this) right?" in notices(team)[0]["message"] and "Check the key" in notices(team)[2]["message"]
