"""Colleagues keep pushing, and the work goes out for review. The agents are scripted."""

import pytest

from orchestrator.journal import events as ev
from tests.support.remotes import SCRIPTED, own_files_in, with_origin
from tests.support.team import CHECKS, WORK, verified, write

LINES = "".join(f"{n}\n" for n in range(12))


def changed(team, start, branch):
    return team.git("diff", "--name-only", f"{start}...{branch}").split()


@pytest.mark.thorough
def test_the_remote_comes_in_as_it_moves_and_a_conflict_is_a_task(team):
    team.commit({"list": "one\n", "checks/old.sh": "", "checks/stays.sh": "", "CLAUDE.md": "Rules\n"})
    colleague = with_origin(team)
    write(team.stage, {"a": "echo team > list; touch a", "b": 'until [ -e "$STAGE/go" ]; do sleep .1; done; touch b'})
    settings = {
        "follow": {"ref": "origin/main", "every": "0.2s"},
        "tests": [CHECKS],
        "protected": "checks/",
        "agents": 2,
    }
    first = colleague.push({"early": ""})
    team.configure(SCRIPTED, tasks=verified("a", "b"), **settings).start().event(ev.TaskDone, task="a")
    second = colleague.push({"list": "theirs\n", "checks/old.sh": None, "CLAUDE.md": "New rules\n"})
    team.event(ev.TaskDone, task=f"merge-{second[:8]}")
    third = colleague.push({"late": ""})
    write(team.stage, {"go": ""})
    team.finish()
    assert team.upstream("show", "main:list") == "team\ntheirs" and {"early", "late"} < set(team.files())

    team.swarm("publish")
    assert {first, second, third} < set(team.git("rev-list", "swarm-result").split())
    team.swarm("publish", "--per-task")
    assert [changed(team, third, f"swarm-task/{task}") for task in "ab"] == [["a", "list"], ["b"]]
    assert team.git("show", "swarm-task/a:list") == "team\ntheirs"


def test_the_advice_for_a_conflict_brings_no_locks_and_keeps_a_colleagues_commits(team):
    colleague = with_origin(team.configure(WORK, tasks=verified("a")))
    team.swarm("run")
    theirs = colleague.push({"a": "theirs\n"})
    team.git("pull", "-q", "origin", "main")
    assert "`swarm publish --merge`" in team.swarm("run", status=2)
    team.environment |= {f"GIT_{who}_{what}": "user" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    assert "CONFLICT" in team.swarm("publish", "--merge", status=1)
    team.commit({"a": "both\n"})
    team.swarm("run")
    assert not any(path.startswith("current_tasks") for path in own_files_in(team.git, "main"))

    team.git("pull", "-q", "--no-rebase", "swarm", "main")  # against all advice
    later = colleague.push({"b": ""})
    team.git("pull", "-q", "--no-rebase", "origin", "main")
    team.git("push", "-q", "swarm")
    team.swarm("publish")
    assert {theirs, later} < set(team.git("rev-list", "swarm-result").split())
    assert not any(path.startswith("current_tasks") for path in own_files_in(team.git, "swarm-result"))


@pytest.mark.thorough
def test_branches_for_review_are_stacked_where_they_must_be_and_only_ever_grow(team):
    team.commit({"shared": LINES, "checks/one.sh": ""})
    colleague = with_origin(team)
    team.commit({"private": ""}, "Unrelated")
    team.commit({"helper": "mine\n"}, "Start a helper")
    scripts = {"a": "sed -i s/^1$/one/ shared", "b": "sed -i s/one/uno/ shared", "c d": "echo more >> helper"}
    write(team.stage, scripts | {"e": "sed -i s/^10$/ten/ shared", "f": "touch f", "g": "sed -i s/uno/eins/ shared"})
    tasks = [
        *({"id": name, "verify": "true"} for name in (*scripts, "e")),
        {"id": "f", "verify": "true", "depends_on": ["e", "c d"]},
    ]
    team.configure(SCRIPTED, tasks=tasks, tests=[CHECKS], follow="origin/main").swarm("run")

    output = team.swarm("publish", "--per-task", "--push", "origin")
    branches = {name: f"swarm-task/{name}" for name in ("a", "b", "c%20d", "e", "f")}
    files = {name: changed(team, "origin/main", branch) for name, branch in branches.items()}
    assert files == {
        "a": ["shared"],
        "b": ["shared"],
        "c%20d": ["helper"],
        "e": ["shared"],
        "f": ["f", "helper", "shared"],
    }
    assert (
        "swarm-task/b: 1 change, stacked on swarm-task/a, tested only with" in output
        and "e: 1 change, tested" in output
    )
    assert not own_files_in(team.git, *branches.values())
    team.swarm("publish", "--onto", "main", "--branch", "all")
    assert "tested as it stands" in team.swarm("publish", "--onto", "main", "--branch", "all")

    def heads():
        return {name: team.git("rev-parse", branch) for name, branch in branches.items()}

    before = heads()
    colleague.git("fetch", "-q")
    colleague.git("merge", "--squash", "origin/swarm-task/a")
    colleague.push({})
    team.swarm("add", "Again", "--id", "g", "--verify", "true")
    team.swarm("revert", "f", "--redo")
    write(team.stage, {"f": "touch f2"})
    team.swarm("run")
    assert not team.events(ev.RemoteConflicts) and "eins" in team.upstream("show", "main:shared")
    team.swarm("publish", "--per-task", "--push", "origin")
    assert [name for name, head in heads().items() if head != before[name]] == ["b", "f"]
    for name in ("b", "g", "f"):
        colleague.git("fetch", "-q")
        colleague.git("merge", "--no-edit", f"origin/swarm-task/{name}")
    assert colleague.git("ls-files").split() == ["checks/one.sh", "f2", "helper", "shared"]
    assert colleague.git("show", "HEAD:shared") == team.upstream("show", "main:shared")


@pytest.mark.thorough
def test_private_commits_stay_home_and_a_revert_follows_what_was_merged(team):
    team.commit({"start": ""})
    with_origin(team)
    team.commit({"private": ""}, "Private")
    write(team.stage, {"a": "echo first > a; touch rejected"})
    team.configure(SCRIPTED, tasks=verified("a")).swarm("run")
    team.swarm("publish", "--onto", "HEAD")
    assert "delete that branch" in team.swarm("publish", "--onto", "origin/main", status=2)
    team.git("branch", "-D", "swarm-review")
    team.swarm("publish", "--onto", "origin/main")
    assert "Private" not in team.git("log", "swarm-review")

    team.git("merge", "--no-edit", "swarm-review")
    assert "publish again" in team.swarm("revert", "a", "--redo")
    write(team.stage, {"a": "echo second > a"})
    team.swarm("run")
    for _ in range(2):
        team.swarm("publish", "--onto", "HEAD")
        team.git("merge", "--no-edit", "swarm-review")
        assert team.git("show", "HEAD:a") == "second" and "rejected" not in team.git("ls-files")
