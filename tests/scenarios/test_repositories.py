"""Any repository works, or is refused with the remedy before a session starts."""

import pytest

from orchestrator.journal.events import UserPushed
from tests.support.team import CHECKS, write

WORK = "echo 1 > made; git add made; git commit -qm Make; task done"
TASKS = [{"id": "only", "description": "Make it", "verify": "test -e made"}]


@pytest.mark.parametrize("branch", ["trunk", "feature/ü#1;x"])
def test_any_branch_name_in_a_path_with_spaces_and_no_git_identity(new_team, kind, branch):
    team = new_team("my project, 'v2': é " + "long" * 30, branch=branch)
    team.configure(WORK.replace("task done", 'git push origin "$SWARM_BRANCH" && task done'), kind, tasks=TASKS)
    before = team.git("rev-parse", "HEAD")

    team.swarm("run")

    assert (team.git("rev-parse", "HEAD"), team.git("status", "--porcelain")) == (before, "")
    team.git("pull", "--ff-only", "swarm", branch)
    assert (team.root / "made").exists()
    assert '"passes": true' in (team.root / "feature_list.json").read_text()


def test_a_repository_with_no_commits(team):
    team.configure(WORK, tasks=TASKS, commit=False).swarm("run")

    team.git("pull", "swarm", "main")
    assert (team.root / "made").exists()


def test_a_dirty_tree_is_left_alone_and_the_user_is_told_what_agents_will_not_see(team):
    team.configure(f"grep committed notes && {WORK}", tasks=["dropped"], files={"notes": "committed\n"})
    team.configure(f"grep committed notes && {WORK}", tasks=TASKS, files={"notes": "edited\n"}, commit=False)
    before = team.git("diff")

    assert "will not see uncommitted changes to notes" in team.swarm("run")
    assert team.git("diff") == before


def shallow(team):
    (team.root / ".git/shallow").write_text(team.git("rev-parse", "HEAD") + "\n")


def submodule(team):
    team.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/library")
    team.git("commit", "-qm", "Add a submodule")


def lfs(team):
    team.commit({"model.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1' * 64}\nsize 9\n"})
    write(team.root, {".gitattributes": "*.bin filter=lfs\n"})
    team.git("add", ".gitattributes")
    team.git("commit", "-qm", "Use LFS")


@pytest.mark.parametrize(
    ("prepare", "remedy"),
    [
        (shallow, "git fetch --unshallow"),
        (submodule, "git submodule update --init --recursive"),
        (lfs, "git lfs fetch"),
        (lambda team: team.git("switch", "--detach"), "git switch -c"),
        (lambda team: team.git("remote", "add", "swarm", "../elsewhere"), "git remote rename"),
        (lambda team: team.git("rm", "swarm.yaml"), "swarm init"),
        (lambda team: (team.root / ".git").rename(team.root / "no-git"), "git init"),
    ],
)
def test_what_cannot_work_is_refused_with_its_remedy(team, prepare, remedy):
    prepare(team.configure(WORK, tasks=TASKS))

    assert remedy in team.swarm("run", status=2)
    assert team.state.team.sessions == {}


def test_agents_can_do_without_a_submodule_and_it_stays_in_the_tree(team):
    submodule(team.configure(WORK, tasks=TASKS, without="submodules"))

    team.swarm("run")
    assert {"vendor/library", "made"} <= set(team.files())


def test_locks_that_came_with_the_repository_are_cleared(team):
    team.configure(WORK, tasks=TASKS, files={"current_tasks/only.txt": "old\n", "current_tasks/README.md": "Locks\n"})

    team.swarm("run")
    assert [name for name in team.files() if "/" in name] == ["current_tasks/README.md"]


def test_the_user_can_push_anything_during_a_run_and_it_resets_the_baseline(team):
    team.configure(tasks=["first"], tests=[CHECKS], files={"checks/old.sh": "true\n"}, protected=["checks"], agents=2)
    agent = team.start().puppet()
    agent.commit({"theirs": "1\n"})
    agent.run("git push")

    team.commit({"checks/old.sh": "false\n", "feature_list.json": '[{"id": "first"}, {"id": "second"}]'})
    assert "Landed on main" in team.git("push", "swarm", "main")

    assert team.puppet(2).task == "second"
    team.until(lambda: team.state.tests.failing == {"checks/old.sh"})
    assert {"theirs", "current_tasks/first.txt"} <= set(team.files())
    team.commit({"theirs": "conflicting\n"})
    assert "conflict with the team's in theirs" in team.git("push", "swarm", "main", check=False)


def test_a_users_push_during_a_gate_run_is_tested_with_the_waiting_work(team):
    agent = team.configure(tasks=["only"], tests=[CHECKS], files={"checks/a.sh": "true\n"}).start().puppet()
    team.hold_the_gate()
    agent.commit({"poison": "1\n"})
    push = agent.start("git push")
    team.wait_until_testing()
    team.commit({"checks/b.sh": "! [ -e poison ]\n"})
    team.git("push", "swarm")
    team.release_the_gate()

    assert "ERROR checks/b.sh" in push.communicate()[0]


def test_between_runs_the_users_pushes_go_through_the_writer_too(team):
    team.configure(WORK, tasks=TASKS).swarm("run")
    team.commit({"mine": "1\n"})

    assert "Landed on main" in team.git("push", "--force", "swarm", "HEAD:refs/heads/main")
    assert "only moves forward" in team.git("push", "swarm", ":refs/heads/main", check=False)
    assert {"mine", "made"} <= set(team.files())
    assert team.state.git.tip == team.upstream("rev-parse", "main")


def test_commits_made_between_runs_are_brought_in(team):
    team.configure("sh agent.sh", tasks=TASKS, files={"agent.sh": "exit 0\n"}, attempts=1)
    assert "only: not done after 1 tries" in team.swarm("run", status=3)

    team.commit({"agent.sh": WORK})
    team.swarm("run")
    assert len(team.events(UserPushed)) == 1


def test_a_set_up_that_is_amended_after_a_fruitless_run_is_taken_as_it_is(team):
    team.configure("exit 0", tasks=TASKS, attempts=1).swarm("run", status=3)
    team.configure(WORK, commit=False).git("commit", "-qa", "--amend", "--no-edit")

    team.swarm("run")
    team.git("pull", "--ff-only", "swarm", "main")
