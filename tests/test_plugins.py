"""A package that is installed beside swarm adds an agent CLI, a back end and a task source. Its agent is a script."""

import shutil
import subprocess
import sys

import pytest

from orchestrator.journal import events as ev
from orchestrator.shipped import shipped
from tests.support.team import CHECKS, SWARM, shell, verified


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(shipped("examples/plugin"), folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", source], check=True)
    return folder / "site"


@pytest.fixture
def checklist(team, site):
    team.environment["PYTHONPATH"] = str(site)
    (file := team.stage / "TODO.md").write_text("- [ ] one\n- [x] old\n")
    return file


def configure(team, checklist, **settings):
    agent = {"cli": "scribbler", "options": {"text": "it's $HOME"}}
    source = {"name": "checklist", "every": "1s", "options": {"file": str(checklist)}}
    team.configure(None, kind="folders", agent=agent, task_source=source, **settings)


def swarm(team, *arguments):
    return shell([SWARM, *arguments], team.root, team.environment, check=False)


def test_a_team_made_of_plug_ins_alone_achieves_its_goal_and_follows_its_source(team, checklist):
    configure(team, checklist, tasks=verified("listed"), tests=[CHECKS], files={"checks/a.sh": "true"})
    team.hold_the_gate()
    team.process = subprocess.Popen([SWARM, "run"], cwd=team.root, env=team.environment, stdout=subprocess.DEVNULL)
    team.wait_until_testing()
    checklist.unlink()
    assert "the task source checklist failed: FileNotFoundError" in team.event(ev.EditRead).problem
    checklist.write_text("- [ ] one\n- [x] old\n- [ ] two\n")
    team.until(lambda: "two" in team.state.backlog.tasks)
    team.release_the_gate()

    assert team.process.wait(120) == 0, team.logs()
    assert {"listed", "one", "two"} <= set(team.files()) and "old" not in team.files()
    assert team.upstream("show", "main:two") == "it's $HOME" and "The scribbler says: Scribbling" in team.logs()
    assert team.state.run.sandbox == "folders" and not team.state.bad_edits
    assert swarm(team, "clean").returncode == 0 and not list((team.project.state / "backend").iterdir())


def test_a_task_in_both_the_list_and_the_source_is_refused(team, checklist):
    configure(team, checklist, tasks=verified("One"))
    assert "both have a task `one`. Rename one." in swarm(team, "run").stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": {"cli": "scribbler"}}, "there is no `scribbler`. Use one of claude, codex, command, or install"),
        ({"kind": "folders"}, "there is no `folders`. Use one of auto, docker, bubblewrap, kubernetes, none, or"),
        ({"task_source": "checklist"}, "there is no `checklist`. Install its plug-in beside swarm"),
    ],
)
def test_a_plug_in_that_is_not_installed_is_named(team, settings, message):
    assert message in team.configure(**settings).swarm("run", status=2)
