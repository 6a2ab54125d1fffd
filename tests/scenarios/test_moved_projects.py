"""The project's folder is moved, copied or cleaned by git."""

import shutil

import pytest

from orchestrator.journal.events import SessionEnded
from orchestrator.project import Project, identity
from tests.conftest import require
from tests.support.leftovers import leftovers
from tests.support.team import WORK, shell, verified

pytestmark = pytest.mark.thorough

HOLDS_WORK = f'[ "$SWARM_SESSION" = 1 ] && echo precious > unsaved && echo ready && exec sleep 300; {WORK}'


def move(team, name="moved"):
    team.root = team.root.rename(team.root.with_name(name))
    team.project = Project.at(team.root)


def copy_of(team, new_team, name="copy"):
    """With the same user, and so the same home."""
    copy = new_team(name)
    shutil.rmtree(copy.root)
    shell(["cp", "-a", team.root, copy.root], team.root, team.environment, check=False)  # a run's files come and go
    copy.environment = team.environment
    return copy


def as_the_release_stored_it(team):
    (team.project.state / identity.FILE_NAME).unlink()
    shutil.rmtree(f"{team.environment['HOME']}/.local/state/swarm")
    for folder in (team.project.state, team.project.logs):
        shutil.rmtree(folder / ".git")
    (team.root / ".git/info/exclude").unlink()
    team.git("config", "remote.swarm.url", str(team.project.upstream))


@pytest.fixture
def stored(team):
    """A project with a state folder, and no run."""
    team.configure(WORK).swarm("steer", "Hello")
    return team


@pytest.mark.parametrize("is_of_the_release", [False, True])
def test_unsaved_work_is_rescued_after_a_move(team, is_of_the_release):
    team.configure(HOLDS_WORK, require("docker"), tasks=verified("a")).start().until(lambda: "ready" in team.logs())
    team.process.kill()
    team.process.wait()
    name = team.project.id
    if is_of_the_release:
        as_the_release_stored_it(team)
    move(team)

    team.swarm("run")
    assert team.upstream("show", "refs/rescue/agent-01/1:unsaved") == "precious"
    assert team.project.id == name and leftovers(team, "docker") == []
    team.git("pull", "swarm", "main")


@pytest.mark.parametrize("is_of_the_release", [False, True])
def test_a_copy_of_a_running_project_leaves_the_original_alone(team, new_team, is_of_the_release):
    team.configure(HOLDS_WORK, tasks=verified("a")).start().until(lambda: "ready" in team.logs())
    if is_of_the_release:
        as_the_release_stored_it(team)
    copy, tip, theirs = copy_of(team, new_team), team.upstream("rev-parse", "main"), leftovers(team, "none")
    if is_of_the_release:
        assert copy.status()["goal"]["state"] == "paused"

    copy.commit({"own": "1\n"})
    copy.git("push", "swarm", "main")
    assert "No run is up" in copy.swarm("stop") and copy.status()["goal"]["state"] == "paused"
    copy.swarm("steer", "Only here")
    copy.swarm("run")
    assert {"a", "own"} <= set(copy.files())
    copy.swarm("clean", "--all", "--force")

    assert team.upstream("rev-parse", "main") == tip and not team.events(SessionEnded) and not team.state.memory.count
    assert set(theirs) <= set(leftovers(team, "none")) and team.status()["goal"]["state"] == "pursuing"


def test_only_the_original_keeps_its_id_wherever_it_goes(stored, new_team):
    name, copy, old_place = stored.project.id, copy_of(stored, new_team), stored.root
    move(stored)
    copy.swarm("stop")
    assert copy.project.id != name

    newcomer = new_team("newcomer")
    newcomer.environment = stored.environment
    newcomer.root = newcomer.root.rename(old_place)
    newcomer.configure(WORK).swarm("steer", "Hello")
    assert Project.at(old_place).id != name

    far = copy_of(stored, new_team, "far")  # as `mv` does it between file systems
    shutil.rmtree(stored.root)
    far.swarm("stop")
    assert far.project.id == name


def test_git_clean_and_stash_spare_the_work_the_journal_and_the_logs(team):
    team.configure(WORK, tasks=verified("a")).swarm("run")
    logs, events = team.logs(), team.state.events
    for prepare in (lambda: None, lambda: (as_the_release_stored_it(team), team.status())):
        prepare()
        for command in ("clean -fdx", "clean -fdX", "stash --all", "add --all"):
            (team.root / "litter").touch()
            team.git(*command.split())
            assert "a" in team.files() and (team.logs(), team.state.events) == (logs, events)
        assert team.git("status", "--porcelain") == "A  litter"
        team.git("reset", "--hard")

    top, team.root = team.root, team.project.logs
    assert team.status()["goal"]["state"] == "achieved" and "Added" in team.swarm("publish")
    team.root = top
    team.swarm("clean", "--all")
    assert "swarm" not in (top / ".git/info/exclude").read_text()


def test_a_gitignore_that_lets_every_folder_in_still_works_and_gets_a_warning(stored):
    (stored.root / ".gitignore").write_text("!*/\n")

    stored.configure(WORK, tasks=verified("a"), commit=False).git("add", "swarm.yaml", "feature_list.json")
    stored.git("commit", "-qm", "Add a task")
    assert "`git clean -x` would delete" in stored.swarm("run")
    stored.git("add", "--all")
    assert ".swarm" not in stored.git("status", "--porcelain")


def test_landed_work_outlives_even_the_state_folder(team):
    team.configure(WORK, tasks=verified("a")).swarm("run")
    tip = team.upstream("rev-parse", "main")
    team.git("clean", "-ffdx")
    assert not team.project.state.exists() and team.git("rev-parse", "swarm/main") == tip

    assert f"git merge --squash swarm/earlier-{tip[:7]}" in team.configure(tasks=verified("b"), command=WORK).swarm(
        "run"
    )
    assert team.git("rev-parse", f"swarm/earlier-{tip[:7]}") == tip != team.git("rev-parse", "swarm/main")


def test_the_remote_works_from_a_subfolder_and_a_linked_work_tree(team):
    team.configure(WORK, tasks=verified("a"), files={"src/file": "1\n"}).swarm("run")
    move(team)
    team.git("-C", "src", "pull", "swarm", "main")
    team.status()

    team.git("worktree", "add", "-qb", "side", "../linked")
    team.git("-C", "../linked", "commit", "--allow-empty", "-qm", "From the side")
    assert "Landed" in team.git("-C", "../linked", "push", "swarm", "HEAD:refs/for/main")
    team.swarm("clean", "--all", "--force")
    assert "swarm" not in (team.root / ".git/config").read_text() and not list(team.root.glob(".git/swarm*"))


@pytest.mark.parametrize("kind", ["none", "docker"])
@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_move_during_a_run_ends_it_and_the_next_run_saves_the_work(team, kind, is_stopped):
    team.configure(HOLDS_WORK, require(kind), tasks=verified("a")).start().until(lambda: "ready" in team.logs())
    old_place = team.root
    move(team)
    if is_stopped:
        team.swarm("stop")
    assert "was moved or deleted during the run" in team.finish(1)

    team.swarm("run")
    assert team.upstream("show", "refs/rescue/agent-01/1:unsaved") == "precious"
    assert not old_place.exists() and leftovers(team, kind) == []
