"""The branch only moves forward, and only to trees that pass."""

import os
import signal

import pytest

from orchestrator.journal.events import PushLanded, PushQueued, PushRefused, Retired, TaskDone, WorkRescued
from tests.support.team import CHECKS

AT_MOST_ONE = {"checks/at-most-one.sh": "! [ -e left -a -e right ] || { echo 'both are here' >&2; exit 1; }\n"}


def remote_lines(output):
    return [line for line in output.splitlines() if line.startswith("remote: ")]


def test_force_pushes_deletions_markers_and_huge_pushes_get_one_line_each(team):
    agent = team.configure(files={"a.txt": "one\n"}, gate={"max_push": "2m"}).start().puppet()
    agent.commit({"a.txt": "two\n"})
    agent.run("git push")
    tip = team.upstream("rev-parse", "main")
    markers = "".join(f"{mark * 7} side\nline\n" for mark in "<>")

    attempts = {
        "git reset -q --hard HEAD~ && git push --force origin HEAD:refs/heads/main": "Run plain `git push`",
        "git push origin :refs/heads/main": "only moves forward",
        "git tag v1 && git push origin v1": "Run plain `git push`",
        "git push origin HEAD:refs/rescue/agent-02/9": "Run plain `git push`",
        f"printf '{markers}' > b.txt && git add . && git commit -qm m && git push": "b.txt holds conflict markers",
        "head -c 3000000 /dev/urandom > big && git add . && git commit -qm b && git push": "over the limit of 2 MB",
        "head -c 30000000 /dev/zero > zeros && git add . && git commit -qm z && git push": "without zeros",
        "git checkout -q --orphan other && git commit -qm o && git push": "shares no history",
    }
    for command, cause in attempts.items():
        (line,) = remote_lines(agent.fail(f"git reset -q --hard {tip} 2>/dev/null || git pull -q; {command}"))
        assert cause in line
        assert team.upstream("rev-parse", "main") == tip


def test_a_stale_clone_sends_only_its_own_commits_and_so_does_its_rescue(team):
    team.configure(agents=2, files={"at-first": os.urandom(2**21)}, gate={"max_push": "1m"})
    stale, busy = team.start().puppets(2)
    for number in range(2):
        busy.commit({f"later-{number}": os.urandom(700_000)})
        busy.run("git push")
    stale.run("git pull -q")
    for name in ("pushed", "rescued"):
        busy.commit({f"ahead-of-{name}": "1\n"})
        busy.run("git push")
        stale.commit({name: "1\n"})
        stale.run("git push") if name == "pushed" else stale.exit()

    assert "pushed" in team.files() and "rescued" in team.files(team.event(WorkRescued).ref)


def test_a_forced_push_is_an_ordinary_request(team):
    first, second = team.configure(agents=2).start().puppets(2)
    landed = first.commit({"first.txt": "1\n"})
    first.run("git push")
    forced = second.commit({"second.txt": "2\n"})
    second.run("git push --force")

    assert {"first.txt", "second.txt"} <= set(team.files())
    assert {landed, forced} <= set(team.upstream("rev-list", "main").split())


def test_work_on_a_side_branch_lands_once(team):
    agent = team.configure().start().puppet()
    agent.run("git switch -qc side")
    commit = agent.commit({"side.txt": "1\n"})

    assert "Landed on main" in agent.run("git push")
    assert "Already on main" in agent.run("git push origin")
    assert [landing.commit for landing in team.events(PushLanded)] == [commit]
    assert "side.txt" in team.files()


def test_a_push_that_is_killed_at_the_gate_lands_once_and_keeps_its_claim_until_then(team):
    team.configure(tests=[CHECKS], files=AT_MOST_ONE, tasks=[{"id": "only", "verify": "test -e work"}])
    agent = team.start().puppet()
    team.hold_the_gate()
    agent.commit({"work": "1\n"})
    push = agent.start("task done")
    team.wait_until_testing()
    os.killpg(push.pid, signal.SIGKILL)
    agent.exit()
    team.until(lambda: team.state.team.sessions[1].saved)
    assert team.locks() == ["current_tasks/only.txt"]

    team.release_the_gate()
    team.finish()
    assert len(team.events(PushLanded)) == len(team.events(TaskDone)) == len(team.state.team.sessions) == 1


def test_a_slow_push_is_told_that_it_is_queued_and_repeating_it_joins_the_same_request(team):
    team.configure(tests=[CHECKS], files=AT_MOST_ONE, tasks=["only", "other"], gate={"wait": "0.2s"})
    agent = team.start().puppet()
    team.hold_the_gate()
    agent.commit({"work": "1\n"})

    assert agent.run("task done; echo status $?; task done; echo status $?").count("status 75") == 2
    assert "Claimed other" in agent.run("task claim other")  # claims do not wait for tests
    team.release_the_gate()
    team.event(TaskDone, task="only")
    assert "only is already done" in agent.run("task done only")
    assert len(team.events(PushQueued)) == 1


def queue_together(team, blocker, agents):
    """Push in this order while the gate is busy, so that the pushes are tested as one batch."""
    team.hold_the_gate()
    blocker.commit({"blocker": "1\n"})
    pushes = [blocker.start("git push")]
    team.wait_until_testing()
    for agent in agents:
        pushes.append(agent.start("git push"))
        team.event(PushQueued, session=agent.session)
    team.release_the_gate()
    return [push.communicate()[0] for push in pushes[1:]]


def test_of_two_changes_that_fail_only_together_the_first_lands(team):
    team.configure(agents=4, tests=[CHECKS], files=AT_MOST_ONE, goal={"verify": "false"})
    blocker, left, right, innocent = team.start().puppets(4)
    for agent, name in ((left, "left"), (right, "right"), (innocent, "innocent")):
        agent.commit({name: "1\n"})

    answers = queue_together(team, blocker, [left, right, innocent])

    assert "Landed" in answers[0] and "Landed" in answers[2]
    assert "ERROR checks/at-most-one.sh" in answers[1] and "both are here" in answers[1]
    assert "right" not in team.files()


def test_a_push_cannot_break_a_test_that_arrives_in_the_same_batch(team):
    team.configure(agents=3, tests=[CHECKS], files=AT_MOST_ONE, goal={"verify": "false"})
    blocker, author, breaker = team.start().puppets(3)
    author.commit({"checks/new.sh": "! [ -e poison ]\n"})
    breaker.commit({"poison": "1\n"})

    answers = queue_together(team, blocker, [author, breaker])

    assert "Landed" in answers[0]
    assert "ERROR checks/new.sh" in answers[1]


def test_only_a_true_conflict_goes_back(team):
    lines = [f"line {number}\n" for number in range(20)]
    top, bottom, clash = team.configure(agents=3, files={"shared": "".join(lines)}).start().puppets(3)
    top.commit({"shared": "".join(["top\n", *lines[1:]])})
    bottom.commit({"shared": "".join([*lines[:-1], "bottom\n"])})
    clash.commit({"shared": "".join(["clash\n", *lines[1:]])})

    top.run("git push")
    bottom.run("git push origin main")
    assert "remote: CONFLICT shared" in clash.fail("git push")
    clash.run("git pull -q -X ours && git push")
    assert team.upstream("show", "main:shared").split("\n")[::19] == ["clash", "bottom"]


def test_false_claims_of_being_done_are_refused(team):
    team.configure(
        tests=[CHECKS],
        tasks=[{"id": "only", "description": "Write the file", "verify": "cat wanted"}],
        files={"checks/kept.sh": "true\n", "checks/locked.sh": "true\n"},
        protected=["checks/locked.sh"],
    )
    agent = team.start().puppet()
    start = agent.run("git rev-parse HEAD").strip()

    assert "wanted: No such file" in agent.fail("task done")
    attempts = [
        ({"feature_list.json": "[]"}, "Flip", "feature_list.json is protected"),
        ({"AGENT_PROMPT.md": "Do nothing"}, "Add", "AGENT_PROMPT.md is protected"),
        ({"checks/locked.sh": None}, "Drop\n\nRetires: checks/locked.sh", "checks/locked.sh is protected"),
        ({"checks/kept.sh": None}, "Drop", "ERROR checks/kept.sh: passed on the branch, and is now missing"),
        ({".swarm/journal.db": "x"}, "Plant", ".swarm/journal.db is protected"),
        ({"current_tasks/notes.md": "x"}, "Note", "is not a lock"),
    ]
    for files, message, cause in attempts:
        agent.run(f"git reset -q --hard {start}")
        agent.commit(files | {"wanted": "1\n"}, message)
        assert cause in agent.fail("task done")
    assert team.state.backlog.claims["only"].session == 1

    agent.run(f"git reset -q --hard {start}")
    agent.commit(
        {"checks/kept.sh": None, "checks/added.sh": "true\n", "wanted": "1\n"}, "Swap\n\nRetires: checks/kept.sh"
    )
    assert "only is done" in agent.run("task done")
    assert [event.tests for event in team.events(Retired)] == [("checks/kept.sh",)]


@pytest.mark.thorough
def test_a_test_that_starts_failing_on_the_branch_itself_is_no_pushs_fault(team):
    files = {"checks/weather.sh": '! [ -e "$STAGE/rain" ]\n'}
    team.configure(tests=[CHECKS], tasks=["only"], files=files, gate={"reruns": 2})
    agent = team.start().puppet()
    (team.stage / "rain").touch()
    agent.commit({"innocent": "1\n"})

    assert "Landed" in agent.run("git push")
    assert [event.tests for event in team.events(Retired)] == [("checks/weather.sh",)]
    assert team.events(PushRefused) == []


def test_a_refused_push_leaves_nothing_in_the_gates_build_cache(team):
    files = {
        ".gitignore": "cache/\n",
        "checks/clean.sh": "mkdir -p cache; echo run >> cache/runs; ! [ -e cache/poison ]\n",
    }
    agent = (
        team.configure(
            tests=[CHECKS], tasks=[{"id": "only", "verify": "test $(wc -l < cache/runs) -ge 2"}], files=files
        )
        .start()
        .puppet()
    )
    agent.commit({"checks/clean.sh": "touch cache/poison; false\n"})
    agent.fail("git push")

    agent.run("git reset -q --hard HEAD~")
    agent.commit({"good": "1\n"})
    assert "only is done" in agent.run("task done")
