"""The Python API, as docs/api.md describes it. The agents are scripted."""

import ast
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import orchestrator
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.project import work_tree
from tests.support.team import WORK, shell, verified, wait_for

SOURCE = Path(orchestrator.__file__).parent
MANUAL = (SOURCE.parent / "docs" / "api.md").read_text()


def test_the_manual_lists_exactly_what_is_exported():
    listed = MANUAL.partition("## What is in the API")[2].partition("\n## ")[0]
    rows = (line.split("|")[1] for line in listed.splitlines() if line.startswith("| `"))
    assert {name for row in rows for name in re.findall(r"`(\w+)", row)} == set(orchestrator.__all__)
    assert all(getattr(orchestrator, name).__name__ == name for name in orchestrator.__all__)


def test_the_manuals_first_example_runs(team):
    team.configure(WORK, tasks=verified("a", "b"))
    program = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    lines = shell([sys.executable, "-c", program], team.root, team.environment).stdout.splitlines()
    assert lines[0] == "achieved 2" and sorted(line.split()[-1] for line in lines[1:]) == ["a", "b"]


def test_the_manuals_example_of_a_thread_sees_the_whole_run(team):
    team.configure(WORK, tasks=verified("a"))
    program = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    lines = shell([sys.executable, "-c", program], team.root, team.environment).stdout.splitlines()
    assert "RunStarted" in lines and lines[-2:] == ["RunEnded", "achieved"]


def test_a_run_in_a_thread_is_followed_stopped_and_resumed(team):
    team.configure(tasks=verified("a"))
    assert not orchestrator.status(team.root).running and not list(orchestrator.events(team.root))

    with ThreadPoolExecutor() as threads:
        run = threads.submit(orchestrator.run, team.root)
        wait_for(lambda: run.done() or orchestrator.status(team.root).running)
        following = orchestrator.events(team.root, follow=True)
        claim = next(entry for entry in following if entry.kind == "Claimed")
        assert claim.data["task"] == "a" and orchestrator.status(team.root).tasks.claimed == 1
        orchestrator.stop(team.root)
        assert run.result().goal.word == "stopped" and [entry.kind for entry in following][-1] == "RunEnded"

    team.configure(WORK, tasks=verified("a"))
    said = []
    assert orchestrator.run(team.root, agents=2, say=said.append).goal.state == "achieved"
    assert "Achieved" in said[-1] and next(orchestrator.events(team.root, after=claim.id)).id == claim.id + 1


def test_a_status_leaves_gits_settings_alone_while_a_run_is_writing_them(team, monkeypatch):
    team.configure(WORK, tasks=verified("a"))
    config, set_pushed_branch, seen = team.root / ".git/config", work_tree.set_pushed_branch, []

    def look_halfway(*arguments):
        seen.append(config.read_text())
        orchestrator.status(team.root)
        seen.append(config.read_text())
        set_pushed_branch(*arguments)

    monkeypatch.setattr(work_tree, "set_pushed_branch", look_halfway)
    assert orchestrator.run(team.root).goal.state == "achieved"
    assert seen[0] == seen[1]


def test_a_run_leaves_the_programs_signal_handlers_as_it_found_them(team):
    team.configure(WORK, tasks=verified("a"))
    program = """
import orchestrator, signal
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, print)
orchestrator.run()
print([signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)] == [print] * 3)
"""
    assert shell([sys.executable, "-c", program], team.root, team.environment).stdout == "True\n"


def test_a_run_leaves_the_callers_garbage_collector_as_it_was(team):
    team.configure(WORK, tasks=verified("a"))
    program = "import gc, orchestrator; gc.set_threshold(123); orchestrator.run(); print(gc.get_threshold()[0])"
    assert shell([sys.executable, "-c", program], team.root, team.environment).stdout == "123\n"


def test_events_whose_classes_were_renamed_keep_their_kinds(team):
    events = [ev.TeamPaused(), ev.TeamResumed(), ev.OutageStarted("down", 1, False), ev.OutageEnded()]
    with team.project.locked(), closing(Journal(team.project.journal)) as journal:
        journal.record(*events)
    assert [entry.kind for entry in orchestrator.events(team.root)] == ["Held", "LetGo", "Paused", "Resumed"]
    assert team.events(ev.Event) == events


def test_a_mistake_is_raised_with_its_remedy(team):
    with pytest.raises(orchestrator.SetupError, match="swarm init"):
        orchestrator.run(team.root)
    with pytest.raises(orchestrator.SetupError, match="from 1 to 1000"):
        orchestrator.run(team.root, agents=0)


def test_importing_the_package_loads_none_of_its_dependencies():
    program = "import sys, orchestrator; print({'aiohttp', 'click', 'docker', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_no_two_types_have_the_same_name():
    files = (file for file in SOURCE.rglob("*.py") if "_deprecated" not in file.parts)
    classes = (node for file in files for node in ast.parse(file.read_text()).body if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []
