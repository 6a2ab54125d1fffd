"""`swarm publish`, and finding the session behind a commit."""

import re

import pytest

from orchestrator.journal.events import PushQueued
from tests.support.team import CHECKS, WORK, verified


def log(team, layout, branch="swarm-result"):
    return team.git("log", "--first-parent", "--reverse", f"--format={layout}", f"main..{branch}").splitlines()


def test_a_batch_becomes_a_commit_for_each_push_and_publishing_again_only_appends(team, tmp_path):
    files = {"checks/a.sh": "true\n", "current_tasks/README.md": "Locks\n"}
    agents = team.configure(tasks=verified("a", "b", "c"), agents=3, tests=[CHECKS], files=files).start().puppets(3)
    assert "nothing has landed" in team.swarm("publish", status=2)
    team.hold_the_gate()
    pushes, commits = [], []
    for agent in agents:
        commits.append(agent.commit({agent.task: "1\n"}, f"Make {agent.task}\n\nBecause.\n\nSwarm-Session: 99"))
        pushes.append(agent.start("git push" if agent is agents[2] else "task done"))
        team.event(PushQueued, session=agent.session)
    team.release_the_gate()
    assert [push.wait() for push in pushes] == [0] * 3 and "pushes" in team.upstream("log", "-1", "--format=%s")

    assert "Added 3 commits" in team.swarm("publish")
    layout = "%an %s %(trailers:separator=%x20,key=Swarm-Task,key=Swarm-Session)"
    assert log(team, layout) == [
        f"{a.name} Make {a.task} Swarm-Task: {a.task} Swarm-Session: {a.session}" for a in agents
    ]
    assert sorted(team.git("log", "--format=", "--name-only", "main..swarm-result").split()) == ["a", "b", "c"]
    first = log(team, "%H")
    for agent, own, published in zip(agents, commits, first, strict=True):
        for commit in (own[:8], published):
            assert set(re.findall(r"^\S+/(\d)", team.swarm("logs", commit), re.M)) == {str(agent.session)}

    agents[2].run("git pull -q && task note Hello")
    agents[2].finish()
    for agent in agents[:2]:
        agent.exit()
    team.finish()
    team.git("init", "-q", "--bare", str(tmp_path / "origin"))
    team.git("remote", "add", "origin", str(tmp_path / "origin"))
    assert "Pushed to origin" in team.swarm("publish", "--push", "origin")
    assert log(team, "%H")[:3] == first and log(team, "%s")[3:] == [
        "Work",
        "Mark finished tasks as passing",
        "Update the notes",
    ]
    assert team.git("rev-parse", "swarm-result:") == team.upstream("rev-parse", "main:")
    assert "has all that has landed" in team.swarm("publish") and team.git("status", "--porcelain") == ""
    team.git("fsck", "--strict")

    team.git("push", "-qf", "origin", f"{team.git('commit-tree', 'main:', '-m', 'Theirs')}:refs/heads/swarm-result")
    assert "nothing was forced" in team.swarm("publish", "--push", "origin", status=1)
    assert "cannot be a branch's name" in team.swarm("publish", "--branch", "a:b", status=2)
    assert "checked out" in team.swarm("publish", "--branch", "main", status=2)
    team.swarm("clean", "--all")


def test_the_users_later_commits_join_the_run_and_keep_their_ids(team):
    script = f"echo $SWARM_TASK > shared; {WORK}"
    team.configure(script, tasks=verified("a", "b", "c"), budget={"sessions": 1}).swarm("run", status=3)
    team.swarm("publish")
    team.configure(script, budget={"sessions": 2}).swarm("run", status=3)  # a commit beside the team's
    beside = team.git("rev-parse", "HEAD")

    team.git("merge", "-q", "--no-edit", "swarm-result")  # an older state, of a line that the team has changed since
    team.configure(script, budget={"sessions": 3}).swarm("run")
    team.swarm("publish")

    history = team.git("log", "--format=%H %s", "swarm-result")
    assert beside in history and team.git("rev-parse", "HEAD") in history and "Claim" not in history
    assert (history.count(" Work"), team.git("show", "swarm-result:shared")) == (3, "c")
    team.git("merge", "-q", "--ff-only", "swarm-result")


@pytest.mark.thorough
def test_taking_part_of_what_was_published_removes_nothing_from_the_team(team):
    team.configure(f"task note Hello; {WORK}", tasks=verified("a", "b")).swarm("run")
    team.swarm("publish")
    first, second, *_ = log(team, "%H")
    files = team.files()

    team.git("cherry-pick", second)
    team.git("push", "swarm", "main")
    assert team.files() == files
    team.git("merge", "--no-edit", first)
    team.git("push", "swarm", "main")
    assert team.files() == files

    team.commit({"own": "1\n"})
    team.git("push", "swarm", "main")
    team.swarm("publish")
    assert team.git("rev-parse", "HEAD") in team.git("rev-list", "swarm-result")
    assert "no log is of" in team.swarm("logs", team.git("rev-parse", "HEAD"), status=2)
