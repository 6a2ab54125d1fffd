"""Scripted agents that revert, amend, reset and merge. What is accepted is on the branch."""

import re
import shutil

import pytest

from orchestrator.journal import events as ev
from tests.support.team import CHECKS, shell

SOUND = {"checks/sound.sh": "! test -e poison\n"}


@pytest.fixture
def agent(team):
    team.configure(tasks=["a", "b"], tests=[CHECKS], files=SOUND, gate={"wait": "1s"}, unverified="accept")
    return team.start().puppet()


def push(agent, options=""):
    """Its verdict, however long that takes."""
    while "Queued" in (said := agent.run(f"git push {options} || true")):
        pass
    return said


def test_a_revert_of_a_push_that_is_still_queued_lands_after_it(team, agent):
    team.hold_the_gate()
    agent.commit({"oops": ""})
    assert "Queued" in agent.fail("git push")
    agent.run("git revert --no-edit HEAD")
    assert "Queued" in agent.fail("git push")
    team.release_the_gate()

    assert "Landed" in push(agent)
    assert "oops" not in team.files()


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_reset_of_a_push_is_refused_with_a_remedy_that_works(team, agent, is_queued):
    agent.commit({"kept": ""})
    agent.commit({"debug.log": "", "more": ""})
    if is_queued:
        team.hold_the_gate()
        agent.fail("git push")
    else:
        push(agent)
    agent.run("git reset -q --hard HEAD~")

    said = agent.fail("git push --force")
    assert "debug.log" in said and ("is at the gate" if is_queued else "has landed") in said
    assert agent.fail("git push --force") == said
    if is_queued:
        team.release_the_gate()
    agent.run(re.search("`(git merge .*?)`", said)[1])
    agent.commit({"debug.log": None})
    assert "Landed" in push(agent)
    assert "debug.log" not in team.files() and "kept" in team.files()


@pytest.mark.parametrize("is_queued", [False, True])
def test_amends_of_a_push_land_as_the_agent_has_them(team, agent, is_queued):
    if is_queued:
        team.hold_the_gate()
    agent.commit({"kept": "1", "debug.log": ""})
    for change in ("git rm -q debug.log; echo 2 > kept", "echo 3 > kept; touch more"):
        agent.run("git push --force || true") if is_queued else push(agent, "--force")
        agent.run(f"{change}; git add -A; git commit -q --amend -m Work")
    agent.run("git push --force || true")
    if is_queued:
        team.release_the_gate()
    agent.commit({"kept": "4"})

    assert "Landed" in push(agent)
    assert team.upstream("diff", "--stat", "main", agent.run("git rev-parse HEAD").strip()) == ""
    assert "debug.log" not in team.files()


def test_a_deletion_beside_a_claim_lands_after_a_criss_cross_merge(team, agent):
    agent.commit({"one": ""})
    push(agent)
    agent.run("git fetch -q")
    agent.commit({"scratch": ""})
    push(agent)
    agent.run("git merge -q --no-edit origin/main")
    agent.commit({"scratch": None, "current_tasks/b.txt": "mine\n"})

    assert "Landed" in push(agent)
    assert "scratch" not in team.files() and "current_tasks/b.txt" in team.locks()


@pytest.mark.parametrize(("file", "verdict"), [("poison", "ERROR checks/sound.sh"), ("good", "Landed on main")])
def test_asking_again_repeats_the_verdict_and_tests_nothing(team, agent, file, verdict):
    agent.commit({file: ""})

    assert verdict in push(agent) and verdict in push(agent)
    assert len(team.events(ev.PushQueued)) == len(team.events(ev.PushLanded | ev.PushRefused)) == 1


def test_a_queued_push_that_is_repeated_is_examined_once(team, tmp_path):
    calls, spy = tmp_path / "calls", tmp_path / "spy" / "git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$*" >> {calls}\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    team.configure(tasks=["a"], tests=[CHECKS], files=SOUND, gate={"wait": "0.1s"})
    team.environment["PATH"] = f"{spy.parent}:{team.environment['PATH']}"
    agent = team.start().puppet()
    team.hold_the_gate()
    commit = agent.commit({"work": ""})

    assert all("Queued" in agent.fail("git push") for _ in range(3))
    assert calls.read_text().count(f"rev-list --objects {commit} ") == 1
    team.release_the_gate()


def test_a_repeated_push_finishes_a_task_that_has_been_claimed_since(team, agent):
    team.hold_the_gate()
    command = f"git push --push-option=done=b origin {agent.commit({'work': ''})}:refs/for/main"
    assert "Queued" in agent.fail(command)
    agent.run("task claim b")
    assert "Queued" in agent.fail(command)
    team.release_the_gate()

    team.event(ev.TaskDone, task="b")


def test_a_commit_that_is_queued_as_work_can_go_on_to_finish_a_task(team, agent):
    team.hold_the_gate()
    agent.commit({"work": ""})
    agent.fail("git push")
    assert "Queued" in agent.fail("git push --push-option=done=a")
    team.release_the_gate()

    assert "a is done" in push(agent, "--push-option=done=a")
    landed = [event.commit for event in team.events(ev.PushLanded)]
    assert len(landed) == len(set(landed)) == 2


def test_markers_that_a_page_already_shows_may_move_but_new_ones_may_not_land(team):
    page = "".join(f"{sign * 7}{rest}\n" for sign, rest in [("<", " ours"), ("=", ""), (">", " theirs")])
    agent = team.configure(tasks=["a"], files={"doc/conflicts.md": page}).start().puppet()
    agent.commit({"doc/conflicts.md": None, "docs/conflicts.md": f"# Conflicts\n{page}"})
    assert "Landed" in push(agent)

    agent.commit({"code.py": page.replace("ours", "HEAD")})
    assert "code.py holds conflict markers" in push(agent)


@pytest.mark.thorough
def test_going_back_from_an_amended_push_to_the_first_is_a_reset(team, agent):
    first = agent.commit({"file": "1"})
    push(agent)
    agent.run("echo 2 > file; git commit -qa --amend -m Work")
    assert "Landed" in push(agent)
    agent.run(f"git reset -q --hard {first}")

    assert "file would stay" in push(agent)


@pytest.mark.thorough
def test_a_reset_of_a_revert_that_is_queued_is_refused(team, agent):
    team.hold_the_gate()
    agent.commit({"file": ""})
    agent.fail("git push")
    agent.run("git revert --no-edit HEAD")
    agent.fail("git push")
    agent.run("git reset -q --hard HEAD~")

    assert "file would stay" in agent.fail("git push")
    assert len(team.state.team.sessions[1].queued) == 2


@pytest.mark.thorough
def test_a_reset_to_before_a_conflict_was_resolved_is_refused(team, agent):
    agent.commit({"file": "text\n"})
    push(agent)
    team.git("pull", "-q", "swarm", "main")
    team.git("rm", "-q", "file")
    team.commit({})
    team.git("push", "swarm", "main")
    agent.commit({"file": "changed\n"})
    agent.run("git pull --no-rebase; git rm -q file; echo > more; git add more; git commit -qm Resolve")
    push(agent)
    agent.run("git reset -q --hard HEAD~")

    assert "so file, more would stay" in push(agent)


@pytest.mark.thorough
def test_a_claim_written_over_the_lock_of_a_holder_who_has_left_is_a_claim(team):
    first, second = team.configure(agents=2, tasks=["a", "b"], attempts=1000).start().puppets(2)
    task = team.state.team.sessions[2].task
    first.run("git pull -q")
    second.run(f"task release {task} -m 'Not for me'")
    first.commit({f"current_tasks/{task}.txt": "mine now\n"})

    assert f"Claimed {task}" in first.run("git push")


@pytest.mark.parametrize("change", ["git mv file moved", "echo more >> file"])
@pytest.mark.thorough
def test_a_reset_is_refused_after_someone_else_has_changed_the_file(team, agent, change):
    agent.commit({"file": "text\n"})
    push(agent)
    team.git("pull", "-q", "swarm", "main")
    shell(change, team.root, team.environment)
    team.commit({})
    team.git("push", "swarm", "main")
    agent.run("git reset -q --hard HEAD~")

    assert "would stay" in push(agent)


@pytest.mark.thorough
def test_removing_a_lock_finishes_its_task_though_the_push_that_claimed_it_was_refused(team, agent):
    agent.commit({"current_tasks/b.txt": "mine\n", "poison": ""})
    assert "ERROR checks/sound.sh" in push(agent)
    agent.commit({"current_tasks/b.txt": None, "poison": None, "work": ""})

    assert "b is done" in push(agent)


def test_asking_again_repeats_the_refusal_of_a_claim_that_comes_with_work(team):
    holder, late = team.configure(agents=2).start().puppets(2)
    holder.run("task claim lexer")
    late.commit({"current_tasks/lexer.txt": "mine\n", "lexer.py": ""})

    assert "lexer is held by" in push(late) and "lexer is held by" in push(late)
    assert "lexer.py" not in team.files()
