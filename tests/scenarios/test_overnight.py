"""Why it ended, spend, hangs and exhaustion: what must not happen while nobody is watching."""

import json
import shutil
import signal

import pytest

from orchestrator.agents.claude import Claude
from orchestrator.agents.install import folder_of
from orchestrator.journal import events as ev
from orchestrator.journal.events import Outcome
from orchestrator.sandbox import docker, engine
from orchestrator.shipped import cache_folder
from orchestrator.supervisor.disk_monitor import oversized
from tests.conftest import require
from tests.support.model_calls import REQUEST, model_call
from tests.support.standin import KEY, Failure
from tests.support.states import state_after
from tests.support.team import CHECKS, PUPPET, WORK, verified, write

CALL = REQUEST.format(
    method="POST", path="/model/v1/messages", body='{"model": "claude-sonnet-4-5", "max_tokens": 20000}'
)


def with_gateway(team, standin, command=PUPPET, key_env="DUMMY_KEY", agent=(), **settings):
    team.environment[key_env] = KEY
    agent = {"api": "anthropic", "base_url": standin.url, "key_env": key_env, **dict(agent)}
    return team.configure(command, agent=agent, **settings)


def as_claude(team, standin, script, agent=(), **settings):
    """A shell script in the place of Claude Code, which prints that program's events."""
    cache = team.stage / "cache" / cache_folder().name
    program = cache / folder_of(Claude.package).relative_to(cache_folder()) / "claude"
    write(program.parent, {program.name: f"#!/bin/sh\n{script}"})
    program.chmod(0o755)
    team.environment |= {"XDG_CACHE_HOME": str(cache.parent), "DUMMY_KEY": KEY}
    agent = {"cli": "claude", "base_url": standin.url, "key_env": "DUMMY_KEY", **dict(agent)}
    return team.configure(None, agent=agent, **settings)


def outcomes(team):
    return [end.outcome for end in team.events(ev.SessionEnded)]


def test_a_result_that_is_a_rate_limit_pauses_the_team_and_then_one_agent_probes(team, standin):
    result = json.dumps({"type": "result", "subtype": "success", "is_error": True, "api_error_status": 429})
    both_work = "until task list | grep -q '^0 open'; do sleep 0.1; done"
    script = f"[ $SWARM_SESSION = 1 ] && {{ {both_work}; echo '{result}'; exit 1; }}\n{PUPPET}"
    as_claude(team, standin, script, agents=2, tasks=["a", "b"], attempts=1).start()
    model_call(team.puppet(3))

    kinds = [type(event) for event in team.events(ev.OutageStarted | ev.Probing | ev.OutageEnded | ev.SessionStarted)]
    assert kinds[2:] == [ev.OutageStarted, ev.Probing, ev.SessionStarted, ev.OutageEnded]
    assert outcomes(team) == [Outcome.RATE_LIMITED] and not any(team.state.backlog.tries.values())


@pytest.mark.thorough
def test_waiting_for_a_quota_stops_every_clock(team, standin):
    standin.mishaps = [Failure(429, "wait", headers={"retry-after": 9})]
    limits = {"agent": {"timeout": "6s", "stall": "5s"}, "budget": {"hours": 8.5 / 3600}, "unverified": "accept"}
    with_gateway(team, standin, f"{CALL}\ntask done", tasks=["only"], **limits).swarm("run")

    assert outcomes(team) == [Outcome.FINISHED] and standin.times[1] - standin.times[0] >= 9


def test_what_a_tool_prints_about_a_rate_limit_changes_nothing(team, standin):
    quoted = json.dumps({"type": "result", "is_error": True, "api_error_status": 429, "result": "rate limit reached"})
    event = json.dumps({"type": "user", "message": {"content": [{"type": "tool_result", "content": quoted}]}})
    as_claude(team, standin, f"printf '%s\\n' '{event}'; exit 1", tasks=["only"], attempts=1).swarm("run", status=3)

    assert outcomes(team) == [Outcome.FAILED] and team.events(ev.OutageStarted) == []


def test_a_cli_that_stays_after_its_result_is_ended_as_a_success(team, standin):
    script = f"""cat > /dev/null; {WORK}; sleep 100 & echo '{{"type": "result"}}'; sleep 100"""
    as_claude(team, standin, script, agent={"linger": "0.5s"}, tasks=verified("a")).swarm("run")

    assert outcomes(team) == [Outcome.FINISHED]


@pytest.mark.thorough
def test_a_long_test_that_was_announced_is_left_alone(team, standin):
    use = {"type": "tool_use", "name": "Bash", "input": {"command": "make check", "timeout": 60_000}}
    event = json.dumps({"type": "assistant", "message": {"content": [use]}})
    ways = f"a) echo '{event}'; sleep 5;; b) task busy 1; sleep 5;; c) harness > /dev/null;; d) sleep 100;;"
    files = {"checks/slow.sh": '[ -z "$SWARM_SESSION" ] || sleep 5\n'}
    settings = {"tasks": list("abcd"), "tests": [CHECKS], "files": files, "agents": 4, "attempts": 1}
    as_claude(team, standin, f"case $SWARM_TASK in {ways} esac", {"stall": "3s"}, **settings).swarm("run", status=3)

    ended = {session.task: session.outcome for session in team.state.team.sessions.values()}
    assert ended == dict.fromkeys("abc", Outcome.FINISHED) | {"d": Outcome.STALLED}


def test_sessions_that_land_only_notes_end_the_run(team):
    script = "task claim notes-$SWARM_SESSION; echo more >> NOTES; git add .; git commit -qm Notes; task done"
    output = team.configure(script, budget={"no_progress": 3}).swarm("run", status=3)

    assert "Unmet: no task was done and no test newly passed in 3 sessions" in output and team.state.git.landings == 3


def test_a_reservation_left_open_by_a_kill_is_charged_and_the_cap_holds(team, standin):
    standin.may_answer.clear()
    with_gateway(team, standin, CALL, tasks=["only"], budget={"usd": 0.35}).start()
    team.until(lambda: standin.requests)
    team.process.send_signal(signal.SIGKILL)
    team.process.wait()
    standin.may_answer.set()

    spend = team.status()["spend"]
    assert 0.3 < spend["usd"] == spend["estimated_usd"] == spend["by_task"]["only"] < 0.35
    assert "of it estimated" in team.swarm("run", status=3)
    assert len(standin.requests) == 1 and team.status()["goal"]["state"] == "budget-limited"


def test_agents_that_wrap_up_when_told_end_the_run_as_budget_limited_and_use_no_try(team, standin):
    prices = {"claude-sonnet-4-5": {"input": 0, "output": 1000}}  # two cents a call, and $4.10 at the least to make one
    script = f"until task news | grep 'nearly used up'; do\n{CALL}\ndone; task note 'I got this far'"
    with_gateway(team, standin, script, tasks=["a", "b"], attempts=1, prices=prices, budget={"usd": 4.4})

    assert "Left: a, b" in team.swarm("run", status=3)
    assert outcomes(team) == [Outcome.FINISHED] and team.state.goal.state == "budget-limited"


def test_an_outage_is_not_a_run_of_failing_sessions():
    def failures_after(*events):
        ended = [ev.SessionStarted(1, "a", None, "", ""), ev.SessionEnded(1, Outcome.PROVIDER_FAULT)]
        return state_after(*events, *ended).team.failures_in_a_row

    assert (failures_after(ev.OutageStarted("529", 5, is_quota=False)), failures_after()) == (0, 1)


def test_a_workspace_that_takes_most_of_a_small_disk_is_oversized_and_even_growth_is_not():
    assert oversized({"a": 9, "b": 1, "gate": 1}, free=8, limit=50) == ["a"]
    assert oversized({"a": 9, "b": 8, "gate": 8}, free=2, limit=50) == []


def test_spend_is_shown_by_agent_task_role_and_model(team, standin):
    output = with_gateway(team, standin, f"{CALL}\n{WORK}", tasks=verified("a", "b")).swarm("run")

    spend, each = team.status()["spend"], pytest.approx(0.002025)
    assert spend["by_task"] == {"a": each, "b": each} and spend["usd_a_landed_task"] == each
    assert spend["by_agent"]["agent-01"] == spend["by_role"]["worker"] == spend["by_model"]["claude-sonnet-4-5"]
    assert spend["usd_an_hour"] > 0 and "of $50.00" in output


@pytest.mark.parametrize(("budget", "status"), [({}, 0), ({"usd": 1}, 3)])
def test_with_a_subscription_dollars_cap_nothing_unless_the_user_asks(team, standin, budget, status):
    prices = {"claude-sonnet-4-5": {"input": 10**6, "output": 10**6}}
    script = f"call() {{\n{CALL}\n}}\ncall | grep -q ^200 && task done"
    settings = {"tasks": ["a"], "prices": prices, "budget": budget, "unverified": "accept"}
    with_gateway(team, standin, script, "CLAUDE_CODE_OAUTH_TOKEN", **settings).swarm("run", status=status)

    assert team.status()["spend"]["is_subscription"] and team.state.spending.usd == (0 if status else 1420)


@pytest.mark.parametrize(
    "login", ['{"claudeAiOauth": {"refreshToken": "dummy"}}', "sk-ant-ort01-dummy", "eyJ.dummy.dummy"]
)
def test_a_rotating_login_is_refused(team, login):
    team.environment["ANTHROPIC_API_KEY"] = login
    output = team.configure(agent={"api": "anthropic"}).swarm("run", status=2)

    assert "claude setup-token" in output and "dummy" not in output


@pytest.mark.thorough
def test_through_the_relay_a_team_works_and_the_key_is_in_no_container_image_or_file(team, standin):
    script = f"{CALL}\nhead -c 3000000 /dev/urandom > big-$SWARM_TASK\n{WORK}"
    team.environment["OPENAI_API_KEY"] = "another-key"
    standin.may_answer.clear()
    with_gateway(
        team, standin, script, kind=require("docker"), sandbox={"relay": True}, agents=2, tasks=verified("a", "b")
    )
    team.start().until(lambda: len(standin.requests) == 2)
    client, ours = engine.connect(), {"label": f"{docker.PROJECT_LABEL}={team.project.id}"}
    containers = client.containers.list(filters=ours, ignore_removed=True)
    seen = repr([(container.attrs, container.image.attrs, container.image.history()) for container in containers])
    standin.may_answer.set()
    team.finish()

    assert "swarm-relay" in seen and "/door'" not in seen  # no folder of this machine's stands in for the door
    stored = [
        file.read_bytes()
        for top in (team.project.state, team.project.logs)
        for file in top.rglob("*")
        if file.is_file()
    ]
    assert not any(key in seen or key.encode() in b"".join(stored) for key in (KEY, "another-key"))
    assert {"big-a", "big-b"} <= set(team.files())
    assert client.containers.list(all=True, filters=ours) == client.volumes.list(filters=ours) == []


def test_an_engine_in_a_vm_is_recognised():
    here = engine.connect().info() if require("docker") else {}
    socket = "http+docker://localhost"

    assert not engine.Facts.of(here, socket).is_elsewhere
    assert engine.Facts.of(here | {"OperatingSystem": "Docker Desktop"}, socket).is_elsewhere
    assert engine.Facts.of(here | {"KernelVersion": "another"}, socket).is_elsewhere
    assert engine.Facts.of(here | {"PidsLimit": False}, socket).ignored_limits == ("processes",)


def test_each_kind_of_exhaustion_has_its_outcome_and_the_others_go_on(team, isolated):
    script = f"""case $SWARM_TASK in
    memory) python3 -c 'import time; x = b"x" * 400_000_000; time.sleep(100)';;
    forks) python3 -c '
import os, time
for _ in range(200):
    try: os.fork() or time.sleep(100)
    except OSError: break
time.sleep(100)';;
    disk) echo 1 > wanted; for n in $(seq 12); do head -c 20000000 /dev/zero >> junk; sleep 1; done; sleep 100;;
    *) {WORK};; esac"""
    sandbox = {"memory": "200m", "processes": 64, "disk": "30m"}
    tasks = verified("memory", "forks", "disk", "fine")
    team.configure(script, isolated, tasks, agents=3, sandbox=sandbox, attempts=1, gate={"max_push": "1m"})
    team.swarm("run", status=3)

    ended = {session.task: (session.outcome, session.detail[-10:]) for session in team.state.team.sessions.values()}
    assert ended == {
        "memory": (Outcome.OUT_OF_MEMORY, "ox.memory`"),
        "forks": (Outcome.EXHAUSTED, "processes`"),
        "disk": (Outcome.EXHAUSTED, "dbox.disk`"),
        "fine": (Outcome.FINISHED, ""),
    }
    assert "wanted" in team.files(*team.state.backlog.rescued) and team.status()["kept_workspaces"] == []


def test_the_team_pauses_at_the_floor_of_free_disk(team):
    floor = f"{shutil.disk_usage(team.root).total // 1024 + 1}k"
    team.configure(WORK, tasks=verified("a"), sandbox={"min_free": floor}).start().event(ev.Measured)

    assert team.status()["waiting"]["cause"] == "disk" and "below `sandbox.min_free`" in team.output
    assert team.state.team.sessions == {} and team.state.are_clocks_stopped
