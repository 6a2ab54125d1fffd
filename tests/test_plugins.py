"""A package that is installed beside swarm adds an agent CLI, a back end and a task source. Its agent is a script."""

import json
import shutil
import subprocess
import sys
from textwrap import dedent, indent
from types import SimpleNamespace

import pytest

from orchestrator import Reading, SetupError
from orchestrator.journal import events as ev
from orchestrator.sandbox.backend import WithDefaults
from orchestrator.shipped import shipped
from orchestrator.supervisor.transcript import Transcript
from tests.support.team import CHECKS, PUPPET, SWARM, WORK, shell, verified, write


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
    start(team)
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
        (
            {"agent": {"cli": "scribbler"}},
            "there is no `scribbler`. Use one of claude, codex, command, acp, mini-swe-agent,",
        ),
        ({"kind": "folders"}, "there is no `folders`. Use one of auto, docker, bubblewrap, kubernetes, none, or"),
        ({"task_source": "checklist"}, "there is no `checklist`. Install its plug-in beside swarm"),
    ],
)
def test_a_plug_in_that_is_not_installed_is_named(team, settings, message):
    assert message in team.configure(**settings).swarm("run", status=2)


def install(team, group, code):
    """A plug-in called `odd`, whose factory is `Odd.Factory`."""
    metadata = {"METADATA": "Name: odd\nVersion: 1\n", "entry_points.txt": f"[swarm.{group}]\nodd = odd:Odd.Factory\n"}
    module = f"import json, pathlib, threading\nclass Odd:\n  class Factory:\n{indent(dedent(code), '    ')}"
    write(
        team.stage / "site", {f"odd-1.dist-info/{name}": text for name, text in metadata.items()} | {"odd.py": module}
    )
    team.environment["PYTHONPATH"] = str(team.stage / "site")


FROM_A_FILE = """
def __init__(self, context):
    self.file = context.repository / ".git" / "tasks.json"
def tasks(self):
    return json.loads(self.file.read_text()) if self.file.exists() else threading.Event().wait()
"""


def start(team):
    team.process = subprocess.Popen([SWARM, "run"], cwd=team.root, env=team.environment, stdout=subprocess.DEVNULL)


@pytest.mark.thorough
def test_tasks_depend_on_each_other_across_the_list_and_the_source_and_all_show_before_a_run(team):
    install(team, "task_sources", FROM_A_FILE)
    write(team.root, {".git/tasks.json": json.dumps(verified("b", depends_on=["C"]))})
    team.configure(WORK, tasks=[*verified("a", depends_on=["b"]), *verified("c")], task_source="odd", agents=3)
    assert json.loads(swarm(team, "status", "--json").stdout)["tasks"]["open"] == 3

    assert swarm(team, "run").returncode == 0
    assert [done.task for done in team.events(ev.TaskDone)] == ["c", "b", "a"]
    assert all(task["passes"] for task in json.loads(team.upstream("show", "main:feature_list.json")))

    write(team.root, {".git/tasks.json": json.dumps(verified("b", depends_on=["a"]))})
    assert "depend on each other in a cycle" in swarm(team, "run").stdout


@pytest.mark.thorough
def test_a_planner_may_add_to_a_list_that_depends_on_the_source(team):
    install(team, "task_sources", FROM_A_FILE)
    write(team.root, {".git/tasks.json": json.dumps(verified("b"))})
    listed, goal = verified("a", depends_on=["b"]), {"outcome": "Three files", "verify": "cat c"}
    team.configure(WORK, tasks=listed, task_source="odd", goal=goal, planner={"command": PUPPET})
    start(team)
    planner = team.puppet(3)
    planner.commit({"feature_list.json": json.dumps(listed + verified("c", depends_on=["b"]))})
    planner.run("task done")
    planner.exit()
    assert team.process.wait(120) == 0 and "c" in team.files()


@pytest.mark.thorough
def test_a_source_that_hangs_is_reported_and_keeps_no_process_alive(team):
    install(team, "task_sources", FROM_A_FILE)
    team.configure(tasks=[], task_source={"name": "odd", "every": "1s", "timeout": "1s"})
    refused = swarm(team, "run")
    assert refused.returncode == 2 and "odd has not answered in 1" in refused.stdout

    write(team.root, {".git/tasks.json": json.dumps(verified("a"))})
    start(team)
    puppet = team.puppet()
    write(team.root, {".git/tasks.json": None})
    assert "raise `task_source.timeout`" in team.event(ev.EditRead).problem
    puppet.finish()
    assert team.process.wait(120) == 0


@pytest.mark.parametrize(
    ("group", "settings"),
    [("agents", {"agent": {"cli": "odd"}}), ("backends", {"kind": "odd"}), ("task_sources", {"task_source": "odd"})],
)
def test_a_factory_that_raises_is_a_mistake_in_the_set_up(team, group, settings):
    install(team, group, "def __init__(self, context): context.options['url']")
    done = swarm(team.configure(None if group == "agents" else WORK, tasks=["a"], **settings), "run")
    assert done.returncode == 2 and "the plug-in `odd` cannot start: KeyError('url')" in done.stdout


def test_a_back_ends_own_attributes_replace_no_default_unless_it_says_so():
    backend = SimpleNamespace(start=0, remove_sandboxes=0, disks=0, remove_disk=0, storage="s3://", loses_disks=True)
    assert WithDefaults("odd", backend).storage() == [] and not WithDefaults("odd", backend).loses_disks
    backend.swarm_overrides = ["loses_disks"]
    assert WithDefaults("odd", backend).storage() == [] and WithDefaults("odd", backend).loses_disks
    backend.swarm_overrides = ["loses_discs"]
    with pytest.raises(SetupError, match="cannot override `loses_discs`"):
        WithDefaults("odd", backend)


def test_a_cli_that_prints_no_events_is_read_too(tmp_path):
    cli = SimpleNamespace(prints_events=False, read=lambda line: Reading(line.upper(), is_result=line == "end"))
    transcript = Transcript(tmp_path / "a.log", cli, 1000)
    transcript.feed(b"hello\nend\n")
    assert transcript.result.text == "END" and [file.read_text() for file in tmp_path.iterdir()] == ["HELLO\nEND\n"]
