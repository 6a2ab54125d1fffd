"""What a terminal shows: the panel, the report, events, help, and a shell in a sandbox."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from click.testing import CliRunner
from rich.console import Console

from orchestrator.commands import COMMANDS, swarm
from orchestrator.journal import events as ev
from orchestrator.journal.effects import apply
from orchestrator.journal.state import State
from orchestrator.tasks import Task
from orchestrator.views.follower import Follower
from orchestrator.views.overview import overview
from orchestrator.views.panel import panel
from orchestrator.views.report import report
from tests.conftest import require
from tests.support.team import SWARM, WORK, shell, verified


def played(*timed):
    state = State()
    for time, *events in timed:
        for event in events:
            apply(state, event, time)
    return state


def started(number, task):
    return ev.SessionStarted(number, f"agent-{number:02}", task, "", f"{number}.log"), ev.Claimed(task, number, "", "")


@pytest.mark.parametrize("agents", [16, 200])
def test_the_panel_fits_80_by_24_and_has_what_matters(tmp_path, agents):
    tasks = [Task(f"任务-{number}-" + "long" * 20, "") for number in range(1, agents + 1)]
    state = played(
        (
            0,
            ev.RunStarted("A goal\x1b[2J " * 30, agents, "scripted", "docker", 50, hours=8),
            ev.TasksListed(tuple(tasks)),
        ),
        *((number, *started(number, task.id)) for number, task in enumerate(tasks, 1)),
        (300, ev.PushQueued(2, "c"), ev.Asked(3, "third", "May I?"), ev.Spent(1, "m", 10, 12.5)),
    )
    (tmp_path / "1.log").write_text("$ old\n$ cargo [bold]test\n    output\n")
    console = Console(width=80, height=24)
    with console.capture() as capture:
        console.print(panel(overview(state, True, 3600), tmp_path, 80, 24, "Ctrl-C stops."))
    screen = capture.get()

    assert len(screen.splitlines()) <= 24 and "\x1b" not in screen
    for shown in (
        f"0/{agents} tasks",
        "$12.50 of $50.00",
        "7h00m left",
        "1 at the gate",
        "May I?",
        "59m59s  $ cargo [bold]test",
    ):
        assert shown in screen
    assert screen.count("agent-") == 16 if agents == 16 else screen.count("●") > 199


def test_agent_time_is_accounted_for_and_advice_follows_from_it():
    chain = (Task("a", ""), Task("b", "", depends_on=("a",)))
    state = played(
        (0, ev.RunStarted("", 4, "", ""), ev.TasksListed(chain), *started(1, "a")),
        (10, ev.FirstEdited(1)),
        (100, ev.PushQueued(1, "x")),
        (110, ev.PushRefused(1, "x", "CONFLICT a")),
        (140, ev.PushQueued(1, "y")),
        (
            150,
            ev.PushLanded(1, "y", ""),
            ev.TaskDone("a", 1, True),
            ev.SessionEnded(1, ev.Outcome.FINISHED),
            *started(2, "b"),
        ),
        (160, ev.OutageStarted("limit", 200, True)),
        (200, ev.OutageEnded()),
        (
            250,
            ev.SessionEnded(2, ev.Outcome.STALLED),
            ev.Released("b", 2, "it stalled", True),
            ev.RunEnded(ev.GoalState.UNMET, ""),
        ),
    )
    found = report(state, False, 999)

    assert vars(found.agent_seconds) == {"useful": 100, "refused": 30 + 60, "waiting": 20 + 4 * 40, "idle": 3 * 210}
    assert found.advice == ["The plan keeps only 1 agent busy, of 4. Run fewer, or drop dependencies."]
    assert (found.left[0].why, found.time_to_first_edit.median_seconds) == ("it stalled", 10)


def test_events_watch_and_status_agree_with_the_journal_after_a_run(team):
    team.configure(WORK, tasks=verified("a")).swarm("run")
    events = [json.loads(line) for line in team.swarm("events", "--json").splitlines()]

    assert [event["kind"] for event in events] == [type(event).__name__ for event in team.events(object)]
    assert json.loads(team.swarm("events", "--json", "--after", str(len(events) - 1)))["data"]["state"] == "achieved"
    assert "1/1 tasks done" in team.swarm("watch")
    remembered = team.status()
    team.project.last_status(as_json=True).unlink()
    assert team.status() == remembered


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(command):
    text = CliRunner().invoke(swarm, [command, "--help"]).output

    assert f"swarm {command}" in text.partition("\n")[2]


def test_help_lists_every_command_once_in_a_group():
    groups = CliRunner().invoke(swarm, ["--help"]).output.partition("\nSet up:\n")[2]

    assert sorted(re.findall(r"^  (\w+) ", groups, re.MULTILINE)) == sorted(COMMANDS)
    assert re.search(r"\nRun:\n  plan .*\n  run .*\n  stop ", groups)


def test_bash_completes_commands_and_options(team):
    script = """source <(swarm completion bash)
    try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _swarm_completion swarm; echo "${COMPREPLY[@]}"; }
    try swarm pu; try swarm publish --b"""
    environment = team.environment | {"PATH": f"{os.path.dirname(SWARM)}:{team.environment['PATH']}"}

    assert shell(["bash", "-c", script], team.root, environment).stdout.split() == ["publish", "--branch"]


def test_a_shell_is_in_the_sandbox_even_when_the_set_up_is_broken(team):
    team.configure(kind=require("docker"), sandbox={"setup": "touch ~/begun; echo no such package; false"})
    ours, theirs = pty.openpty()
    visit = subprocess.Popen(
        [SWARM, "shell"], cwd=team.root, env=team.environment, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while not screen.endswith(b"$ "):
            screen += os.read(ours, 65536)
        os.write(ours, b'echo "$(id -u) $PWD $(ls ~) $(test -t 0 && echo terminal)"; exit 7\r')
        while chunk := os.read(ours, 65536):
            screen += chunk

    assert visit.wait() == 7 and b"no such package" in screen and b"1000 /workspace begun terminal" in screen
    assert not team.project.state.exists()


def test_a_shell_runs_one_command_with_piped_input_and_all_of_its_output(team):
    team.configure()
    done = subprocess.run(
        [SWARM, "shell", "sh", "-c", "cat; seq 500000"],
        cwd=team.root,
        env=team.environment,
        input=b"\xff\n",
        capture_output=True,
    )

    assert done.returncode == 0 and done.stdout == b"\xff\n" + b"".join(b"%d\n" % n for n in range(1, 500_001))


def test_a_follower_keeps_a_killed_runs_work_and_starts_over_with_a_new_journal(team):
    agent = team.configure(tasks=verified("a")).start().puppet()
    agent.commit({"b": "1\n"})
    agent.run("git push")
    follower = Follower(team.root)
    team.process.kill()
    team.process.wait()

    assert follower.look().goal.state == "paused" and follower.look().history.time.useful > 0
    team.swarm("clean", "--all", "--force")
    assert list(follower.look_ahead().backlog.tasks) == ["a"] and follower.look().team.sessions == {}
