"""However a run ends, the next one goes on from there, and nothing is left running."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from orchestrator.journal.events import Claimed, Outcome, SessionEnded, TaskDone, WorkRescued
from tests.conftest import require, thorough
from tests.support.leftovers import leftovers
from tests.support.team import CHECKS, SWARM

DAWDLE = """
if [ -n "$SWARM_RESCUE" ]; then git pull -q --no-rebase origin "$SWARM_RESCUE" && exec task done; fi
echo "$SWARM_TASK" > "$SWARM_TASK"; setsid sleep 300 & echo ready; exec sleep 300
"""
QUICK = 'echo "$SWARM_TASK" > "$SWARM_TASK"; git add .; git commit -qm "$SWARM_TASK"; task done'


def tasks(count):
    return [{"id": f"t{number}", "verify": f"test -e t{number}"} for number in range(count)]


@pytest.mark.parametrize("kind", ["docker", "none", thorough("bubblewrap")], indirect=True)
def test_ctrl_c_saves_the_work_and_the_next_run_resumes(team, kind):
    team.configure(DAWDLE, kind, agents=2, tasks=tasks(2)).start()
    team.until(lambda: team.logs().count("ready") == 2)
    os.killpg(team.process.pid, signal.SIGINT)

    team.finish(3)
    assert team.status()["goal"]["state"] == "paused"
    assert (team.locks(), leftovers(team, kind), len(team.events(WorkRescued))) == ([], [], 2)
    team.start().finish()
    assert leftovers(team, kind) == []


@pytest.mark.parametrize("kind", ["docker", "bubblewrap", thorough("none")], indirect=True)
def test_after_kill_9_the_next_run_leaves_no_orphan_and_spares_other_projects(new_team, kind):
    team, neighbour = (new_team(name).configure(DAWDLE, kind, tasks=tasks(1)).start() for name in ("a", "b"))
    for each in (team, neighbour):
        each.until(lambda each=each: "ready" in each.logs())
    theirs = leftovers(neighbour, kind)
    team.process.kill()
    team.process.wait()
    assert team.status()["goal"]["state"] == "paused"

    team.start().finish()

    assert [end.outcome for end in team.events(SessionEnded)] == [Outcome.INTERRUPTED, Outcome.FINISHED]
    assert (team.locks(), leftovers(team, kind)) == ([], [])
    assert neighbour.events(SessionEnded) == []
    assert theirs and {str(item) for item in theirs if "gate" not in str(item)} <= set(
        map(str, leftovers(neighbour, kind))
    )


def test_clean_removes_what_a_killed_run_left_but_keeps_unsaved_work(team):
    team.configure(DAWDLE, require("docker"), agents=2, tasks=tasks(1)).start()
    team.until(lambda: "ready" in team.logs())
    team.process.kill()
    team.process.wait()

    assert "Kept 1 workspace" in team.swarm("clean")
    assert len(leftovers(team, "docker")) == 2  # that workspace's volume, and its home's
    team.swarm("clean", "--all", "--force")
    assert leftovers(team, "docker") == []
    assert not team.project.state.exists() and team.git("remote") == ""


# For each folder named on stdin: the real `swarm run`, made to die just before or after its nth write to the journal,
# or left alone if n is 0. It forks, because starting Python each time would take longer than the runs.
CRASHER = """
import os, signal, sys
import orchestrator.commands.run
from orchestrator.commands import main
from orchestrator.journal.store import Journal

def step():
    global steps
    if (steps := steps - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

record = Journal.record
Journal.record = lambda self, *events: (step(), record(self, *events), step())
for order in sys.stdin:
    steps, folder = int(order.split()[0]), order.split(maxsplit=1)[1].strip()
    if os.fork() == 0:
        os.dup2(2, 1)
        os.chdir(folder)
        main()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.timeout(500)
@pytest.mark.thorough
def test_a_supervisor_killed_at_any_step_loses_nothing_and_lands_each_task_once(new_team):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CRASHER, "run"], env=new_team().environment, **pipes) as crasher:

        def run(team, step):
            print(step, team.root, file=crasher.stdin, flush=True)
            return int(crasher.stdout.readline())

        for step in itertools.count(1):
            team = new_team(str(step)).configure(QUICK, tasks=tasks(1))
            if run(team, step) == 0:  # the run has fewer steps than this
                break
            before = team.git("ls-remote", str(team.project.upstream), "main", check=False).split()[:1]

            assert run(team, 0) == 0, step
            assert len(team.events(TaskDone)) == 1, step
            assert set(before) <= set(team.upstream("rev-list", "--first-parent", "main").split()), step
            assert ("t0" in team.files(), team.locks(), leftovers(team, "none")) == (True, [], []), step
    assert step > 20


def test_an_agent_that_kills_every_process_costs_one_session(team, isolated):
    script = f'[ "$SWARM_SESSION" = 1 ] && kill -9 -1; {QUICK}'
    team.configure(script, isolated, agents=2, tasks=tasks(3)).start().finish()

    outcomes = [end.outcome for end in team.events(SessionEnded)]
    assert sorted(outcomes) == [Outcome.FINISHED] * 3 + [Outcome.KILLED]
    assert len(team.events(Claimed)) == 4


def test_processes_that_a_session_leaves_behind_do_not_reach_the_next(team, isolated):
    script = f"""
    if [ "$SWARM_SESSION" = 1 ]; then setsid sleep 300 & echo $! > ~/stray; else kill -0 $(cat ~/stray) && exit 1; fi
    {QUICK}"""
    team.configure(script, isolated, tasks=tasks(2)).start().finish()

    assert [end.outcome for end in team.events(SessionEnded)] == [Outcome.FINISHED] * 2


def test_a_second_run_is_refused_and_stop_ends_the_first(team):
    team.configure().start().puppet()

    assert f"pid {team.process.pid}" in team.swarm("run", status=2)
    assert "Stopped" in team.swarm("stop")
    team.finish(3)
    assert "No run is up" in team.swarm("stop")


def test_ctrl_c_still_stops_the_run_when_nobody_reads_its_output_and_nohup_is_respected(team):
    team.configure()
    team.process = subprocess.Popen(
        ["nohup", SWARM, "run"], cwd=team.root, env=team.environment, stdout=subprocess.PIPE
    )
    agent = team.puppet()
    team.process.stdout.close()
    team.process.send_signal(signal.SIGHUP)
    agent.exit()
    team.puppet(2)

    team.process.send_signal(signal.SIGINT)
    team.finish(3)


@pytest.mark.thorough
def test_a_frozen_gate_sandbox_is_replaced_and_its_push_is_not_blamed(team):
    team.configure(tasks=tasks(1), tests=[CHECKS], files={"checks/a.sh": "true\n"}, sandbox={"frozen_after": "10s"})
    agent = team.start().puppet()
    team.hold_the_gate()
    agent.commit({"t0": "1\n"})
    push = agent.start("until task done; [ $? != 75 ]; do :; done")
    team.wait_until_testing()
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get("SWARM_SANDBOX", "").startswith(f"{team.project.id}/gate"):
            with suppress(psutil.NoSuchProcess):
                process.suspend()
    team.release_the_gate()

    assert "t0 is done" in push.communicate()[0]
