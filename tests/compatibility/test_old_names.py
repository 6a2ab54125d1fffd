"""Whatever release ee9f93e could import is still there, and takes the same arguments."""

import asyncio
import copy
import pickle
import re
import subprocess
import sys
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import pytest

from orchestrator._deprecated import table
from orchestrator._deprecated.imported import imported_by
from orchestrator.cluster import NOTHING_SENT
from tests.compatibility.public_names import members, parameters
from tests.support.team import WORK, verified

pytestmark = pytest.mark.filterwarnings("ignore:.* See swarm's docs/api.md:DeprecationWarning")

FROZEN = Path(__file__).with_name("ee9f93e.txt").read_text()
MODULES = {part.partition("\n")[0]: part.splitlines()[1:] for part in re.split(r"\n(?=\S)", FROZEN)}
IMPORTED = {name: lines.pop(0).split()[1:] for name, lines in MODULES.items() if lines and "  imports " in lines[0]}


def takes_the_same(value, old):
    """Further parameters may follow, if they have defaults."""
    new = parameters(value)
    return new[: len(old)] == old and all(word.endswith("=") or word.startswith("*") for word in new[len(old) :])


def test_every_name_is_there_with_its_members_and_parameters():
    for module, lines in MODULES.items():
        for line in lines:
            indent, name, listed = re.fullmatch(r"( +)(\w+)(?:\((.*)\))?", line).groups()
            if len(indent) == 2:
                value = owner = getattr(import_module(module), name)
            else:
                assert hasattr(owner, name) or name in members(owner), f"{module}: {owner} has lost `{name}`"
                value = getattr(owner, name, None)
            assert listed is None or takes_the_same(value, listed.split()), f"{module}: {line}"


def test_what_a_module_imported_from_the_project_can_be_imported_from_it():
    assert "Task" in IMPORTED["orchestrator.supervisor.desk"]
    for module, names in IMPORTED.items():
        for name in names:
            found = {}
            exec(f"from {module} import {name} as here", found)
            if source := imported_by(module).get(name):
                exec(f"from {source[0]} import {source[1]} as there", found)
                assert found["here"] == found["there"], f"{module}.{name}"


def test_the_table_holds_only_names_of_the_release():
    for module in (*table.MODULES, *table.NAMES):
        assert f"orchestrator.{module}" in MODULES
    for module, names in table.NAMES.items():
        defined = {re.match(r" *(\w+)", line)[1] for line in MODULES[f"orchestrator.{module}"]}
        assert {name for name in names if name[0] != "_"} <= defined or module == "agents"  # it only imported them


def test_an_old_name_is_the_new_thing_and_the_warning_points_at_its_user():
    from orchestrator.rules.ratchet import SuiteReport

    with pytest.warns(DeprecationWarning, match="ratchet.Report is now .*SuiteReport") as caught:
        from orchestrator.rules.ratchet import Report
    assert Report is SuiteReport and caught[0].filename == __file__


def test_a_constant_that_is_set_under_its_old_name_has_its_effect(monkeypatch):
    from orchestrator import text
    from orchestrator.supervisor import desk, task_api

    monkeypatch.setattr(desk, "MAX_ADDED", 1)
    assert task_api.MAX_ADDED == 1
    monkeypatch.setattr(desk, "one_line", print)  # which it only imports
    assert desk.one_line is task_api.one_line is print and text.one_line is not print


def test_a_star_import_brings_the_old_names():
    found = {}
    exec("from orchestrator.door.passes import *; from orchestrator.rules.budget import *", found)
    assert {"Pass", "Passes", "known_commits", "Ask", "Allowance", "exhausted"} <= found.keys()
    exec("from orchestrator.journal.events import *", found)
    assert {"Held", "Paused", "Claimed"} <= found.keys()


def test_old_keywords_and_attributes_work_on_todays_classes():
    from orchestrator.gate.inquiry import Fault, Sign

    first, second, *_ = Sign
    fault = Fault(tests=("a",), scope=None, sign=first)
    assert fault.sign is fault.symptom is first and replace(fault, sign=second).symptom is second


def test_the_state_is_read_written_and_copied_by_its_flat_fields():
    from orchestrator.journal.events import GoalState, Paused
    from orchestrator.journal.state import State

    pause = Paused("out of quota", 5, True)
    state = State(3, "main", tip="abc", usd=2.5, pause=pause, goal_state=GoalState.PURSUING)
    state.is_probing = True
    other = replace(state, tip="def", pause=None, goal_state=GoalState["PAUSED"])

    assert (state.events, state.git.branch, state.git.tip, state.spending.usd) == (3, "main", "abc", 2.5)
    assert (state.pause, state.is_probing, state.goal_state) == (pause, True, GoalState.PURSUING)
    assert (other.tip, other.usd, other.pause, other.is_probing, other.goal.state) == (
        "def",
        2.5,
        None,
        False,
        "paused",
    )


@pytest.mark.parametrize("copied", [copy.copy, replace, lambda state: replace(state, events=1)])
def test_a_copy_of_the_state_changes_apart_from_its_original(copied):
    from orchestrator.journal.effects import apply
    from orchestrator.journal.events import Paused, Probing
    from orchestrator.journal.state import State

    state = State(pause=Paused("out of quota", 5, True))
    other = copied(state)
    apply(other, Probing(), 1)
    assert other.is_probing and not state.is_probing
    for name, path in table.STATE_FIELDS.items():
        if path and "." in path:
            setattr(other, name, "changed")
            assert getattr(state, name) != "changed", name


def test_an_override_of_a_renamed_method_is_called_and_can_call_the_original():
    from orchestrator.cluster.remote import Remote

    class Prefixed(Remote):
        def __init__(self):
            self.kubectl = ["kubectl"]

        def resident(self, *words, is_terminal=False):
            return ["sudo", *super().resident(*words, is_terminal=is_terminal)]

    class Timed(Prefixed):
        def resident(self, *words, is_terminal=False):
            return ["time", *Prefixed.resident(self, *words)]

        def run(self, command, input=b""):
            return command

    assert Timed().ask("stop")[:4] == ["time", "sudo", "kubectl", "exec"]


def test_a_dataclass_below_one_of_the_releases_takes_the_old_fields():
    from orchestrator.gate.inquiry import Fault, Sign

    from orchestrator.journal.state import State

    @dataclass(frozen=True)
    class Noted(Fault):
        note: str = ""

    @dataclass
    class Labelled(State):
        label: str = ""

    sign = next(iter(Sign))
    assert Noted(tests=(), scope=None, sign=sign, note="mine") == Noted((), None, sign, 1, "mine")
    state = replace(Labelled(3, "main", tip="abc", label="mine"), usd=2)
    assert (type(state), state.branch, state.tip, state.usd, state.label) == (Labelled, "main", "abc", 2, "mine")


def test_what_was_pickled_under_the_old_names_loads():
    from orchestrator.journal.events import GoalState

    def loaded(module, name, **attributes):
        """The release's objects pickle as their class's name, and then their attributes."""
        head = f"c{module}\n{name}\n".encode() + pickle.EMPTY_TUPLE + pickle.NEWOBJ
        return pickle.loads(head + pickle.dumps(attributes, 2)[:-1] + pickle.BUILD + pickle.STOP)

    state = loaded("orchestrator.journal.state", "State", events=3, tip="abc", goal_state=GoalState.PAUSED)
    assert (state.events, state.git.tip, state.goal_state.name) == (3, "abc", "PAUSED")
    assert loaded("orchestrator.gate.inquiry", "Fault", tests=(), scope=None, sign="a sign").symptom == "a sign"


def test_a_program_that_puts_the_old_parts_together_gets_a_task_done(team, monkeypatch, tmp_path):
    from orchestrator.commands.preparing import backend_for
    from orchestrator.commands.user_files import UserFiles
    from orchestrator.door.hosts import Hosts
    from orchestrator.door.passes import Passes
    from orchestrator.supervisor.crew import Crew
    from orchestrator.supervisor.desk import Desk
    from orchestrator.supervisor.dispatch import Dispatcher
    from orchestrator.supervisor.edits import Edits
    from orchestrator.supervisor.opening import open_upstream
    from orchestrator.supervisor.plan import Plan, Run, Source
    from orchestrator.supervisor.rescue import secure_all

    from orchestrator.checkout import Checkout
    from orchestrator.door.git_http import GitService
    from orchestrator.door.server import Door
    from orchestrator.gate.gate import Gate
    from orchestrator.gate.runner import Runner
    from orchestrator.journal.events import RunStarted
    from orchestrator.journal.state import State
    from orchestrator.journal.store import Journal
    from orchestrator.memory.search import Index

    team.configure(WORK, tasks=verified("a"))
    checkout, project = Checkout(team.root), team.project
    files = UserFiles(checkout, State(), None)
    settings, source = files.settings(State()), Source(team.root, "main", checkout.head())

    async def supervise(stack):
        backend = backend_for("none", project, checkout, settings.config)
        plan = Plan(project, source, settings, agenda=files, backend=backend, agent_label="scripted", say=print)
        journal, passes, hosts = stack.enter_context(closing(Journal(project.journal))), Passes(), Hosts((), print)
        writer = await open_upstream(project, journal, source)
        git = GitService(writer.repository, journal.state, 10**8)
        await stack.enter_async_context(
            Door(passes=passes, git=git, hosts=hosts, gateway=None).open(tmp_path / "door.sock")
        )
        gate = Gate(settings, journal, writer, Runner(settings, "main", backend, passes, tmp_path, ()))
        index = stack.enter_context(closing(Index(project, journal.state)))
        run = Run(plan, settings, journal, writer, gate, passes, tmp_path, hosts, None, index)
        crew = Crew(run, dispatcher := Dispatcher(run))
        Edits(run).list_tasks()
        journal.record(RunStarted("", 1, "scripted", "none"))
        jobs = [asyncio.create_task(part.serve()) for part in (dispatcher, crew, gate)]
        await journal.until(lambda: run.state.done and not run.state.open_sessions)
        async with writer.turn:
            for job in jobs:
                job.cancel()
        await asyncio.gather(*crew.dismiss())
        await secure_all(run, "it is over", retry_kept=False)
        return await Desk(run, dispatcher, run.state.sessions[1]).calls()["list"]()

    async def main():
        async with AsyncExitStack() as stack:
            return await supervise(stack)

    with project.locked():
        assert asyncio.run(main()).endswith("1 done")
    assert "a" in team.files()


def test_a_module_that_deployed_images_run_still_runs_by_its_old_name():
    command = [sys.executable, "-I", "-m", "orchestrator.cluster.resident", "become", "status"]
    assert subprocess.run(command).returncode == NOTHING_SENT
