"""Whatever a session did not land is kept."""

import signal

import pytest

from orchestrator.journal.events import WorkRescued, WorkspaceKept

MESS = """
set -e
commit() { echo "$2" > "$1"; git add "$1"; git commit -qm "$3"; }
if [ "$SWARM_SESSION" = 1 ]; then
    git switch -q --detach; commit abandoned 1 'Walked away from'; git switch -q main
    echo stashed > stashed; git stash -qu
    git switch -qc side; commit shared theirs 'On a side branch'
    git switch -q --detach main; commit shared ours 'On a detached HEAD'; commit later 1 'Not yet replayed'
    git rebase side || true
    echo untracked > untracked
    touch .git/index.lock
    kill -9 -1
fi
cat
test -z "$(git status --porcelain)" -a ! -e .git/rebase-merge
git fetch -q origin "$SWARM_RESCUE"
git show FETCH_HEAD:untracked > recovered
git add recovered; git commit -qm Recover; task done
"""


def test_commits_files_and_a_half_done_rebase_are_rescued_and_the_next_session_is_told(team, isolated):
    team.configure(MESS, isolated, tasks=[{"id": "only", "verify": "grep untracked recovered"}]).start().finish()

    (rescued,) = team.events(WorkRescued)
    subjects = team.upstream("log", "--format=%s", rescued.ref)
    for subject in (
        "Walked away from",
        "On a side branch",
        "On a detached HEAD",
        "Not yet replayed",
        "untracked files",
    ):
        assert subject in subjects
    assert f"git pull --no-rebase origin {rescued.ref}" in team.logs()
    assert len(team.state.team.sessions) == 2


def test_a_session_that_just_ends_is_rescued_too_and_its_note_and_refusal_are_handed_on(team):
    agent = team.configure(tasks=[{"id": "only", "verify": "echo still wrong; false"}]).start().puppet()
    agent.commit({"half": "1\n"})
    agent.fail("task done")
    agent.run("git push")  # a refused "done" does not cling to the next push
    agent.commit({"half": "2\n", "more": "1\n", "current_tasks/only.txt": None})
    agent.run("task note 'the trap is in the lexer'")
    agent.exit()

    successor = team.puppet(2)
    assert "the trap is in the lexer" in successor.prompt and "still wrong" in successor.prompt
    assert not (successor.workspace / "more").exists()
    successor.run('git pull -q --no-rebase origin "$SWARM_RESCUE" && test -e more')
    successor.run("git push")
    assert team.state.backlog.claims["only"].session == 2  # the old session's "done" does not count for the new one


def test_ignored_build_output_stays_and_a_session_that_landed_all_leaves_no_rescue_ref(team):
    agent = team.configure(tasks=["first", "second"], files={".gitignore": "target/\n"}).start().puppet()
    agent.commit({"target/built": "1\n", "work": "1\n"})
    agent.run("task done")
    agent.exit()

    assert (team.puppet(2).workspace / "target/built").exists()
    assert team.events(WorkRescued) == []


@pytest.mark.thorough
def test_the_workspace_is_kept_when_the_rescue_fails_and_the_next_run_tries_again(team):
    agent = team.configure(tasks=["only"], gate={"max_push": "1m"}).start().puppet()
    agent.run("head -c 2000000 /dev/urandom > precious")
    agent.exit()

    assert team.event(WorkspaceKept).place == str(agent.workspace)
    assert team.puppet(2).workspace != agent.workspace
    team.process.send_signal(signal.SIGINT)
    assert str(agent.workspace) in team.finish(3)
    assert "Kept 1 workspace" in team.swarm("clean")
    assert "unsaved work" in team.swarm("clean", "--all", status=2)
    assert (agent.workspace / "precious").exists()

    team.configure(tasks=["only"]).start()
    assert "precious" in team.files(team.event(WorkRescued, session=1).ref)
    team.until(lambda: not agent.workspace.exists())


def test_an_agent_that_deletes_its_repository_loses_no_files(team):
    agent = team.configure(tasks=["only"]).start().puppet()
    agent.run("echo 1 > precious; rm -rf .git")
    agent.exit()

    assert "precious" in team.files(team.event(WorkRescued).ref)
    team.until(lambda: any(path.name != "1.json" for path in team.stage.glob("*.json")), "a working session")


def test_pulling_a_rescue_ref_brings_all_of_the_work_and_undoes_nobody_elses(team):
    team.configure(tasks=["only"]).commit({"landed": "1\n"})
    agent = team.start().puppet()
    agent.commit({"mine": "1\n"})
    agent.run("git switch -qc side && echo 1 > aside && git add . && git commit -qm Aside")
    agent.run("echo 1 > stashed && git stash -q --include-untracked && git checkout -q origin/main~2 && echo 1 > loose")
    agent.exit()

    team.puppet(2).run('git pull -q origin "$SWARM_RESCUE" && git push')
    assert {"landed", "mine", "aside", "stashed", "loose"} <= set(team.files())


def test_commits_are_rescued_even_when_the_loose_files_are_too_large(team):
    agent = team.configure(tasks=["only"], gate={"max_push": "1m"}).start().puppet()
    agent.commit({"small": "1\n"})
    agent.run("head -c 2000000 /dev/urandom > huge")
    agent.exit()

    assert "over the limit of 1 MB" in team.event(WorkspaceKept).reason
    assert "small" in team.files(team.puppet(2).environment["SWARM_RESCUE"])


def test_a_nested_repository_is_rescued_as_files_and_neither_lands_nor_lingers(team):
    agent = team.configure(tasks=["only"]).start().puppet()
    for name in ("committed", "untracked"):
        agent.run(f"git init -q {name} && cd {name} && echo 1 > file && git add . && git commit -qm In")
    agent.run("git add committed && git commit -qm Link")
    assert "committed is a nested repository" in agent.fail("git push")
    agent.exit()

    successor = team.puppet(2)
    assert {"committed/file", "untracked/file"} <= set(team.files(successor.environment["SWARM_RESCUE"]))
    assert successor.run("git status --porcelain") == ""


def test_every_rescue_stays_in_sight_and_holds_back_clean(team):
    team.configure('echo 1 > "$SWARM_SESSION"; cat', tasks=["only"], attempts=2).swarm("run", status=3)
    assert all(f"refs/rescue/agent-01/{session}" in team.swarm("status") for session in (1, 2))

    team.swarm("clean", "--all", "--force")
    team.configure("echo 1 > unclaimed", tasks=[], budget={"sessions": 1}).swarm("run", status=3)
    assert "rescued work" in team.swarm("clean", "--all", status=2)
