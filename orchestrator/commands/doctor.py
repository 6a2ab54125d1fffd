"""`swarm doctor`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from orchestrator import ids
from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.commands.preparing import checked_providers, installed_clis, packages_of, scripted_plan
from orchestrator.commands.run import warnings, with_agents
from orchestrator.commands.scratch import scratch_project
from orchestrator.commands.user_files import UserFiles
from orchestrator.commands.view import watch_run
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError, SwarmError
from orchestrator.journal.events import Measured
from orchestrator.journal.state import State
from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project
from orchestrator.rules import measures
from orchestrator.rules.goal import in_force
from orchestrator.sandbox.choose import choose_kind
from orchestrator.supervisor.plan import Source
from orchestrator.tasks import Task
from orchestrator.text import counted, duration, last_lines
from orchestrator.upstream.repository import Repository

_PROBE = Task("doctor", "Look around, and land one file", verify="test -f .swarm-doctor")


@dataclass(frozen=True)
class _Probe:
    def prompt(self, role: str) -> str:
        return ""

    def tasks(self, state: State, repository: Repository) -> tuple[Task, ...]:
        return (_PROBE,)


class _Findings:
    def __init__(self) -> None:
        self.problems = 0

    def add(self, mark: str, topic: str, text: str) -> None:
        self.problems += mark == "FAIL"
        say(f"{mark:<5}{topic:<12}{text}".replace("\n", "\n" + " " * 17))

    @contextmanager
    def check(self, topic: str) -> Iterator[None]:
        try:
            yield
        except SwarmError as error:
            self.add("FAIL", topic, str(error))


@click.command()
def doctor() -> None:
    """Check the set-up, for free: a scripted session goes through the real sandbox, tests and gate.

    \b
      swarm doctor && swarm run
    """
    checkout, findings = Checkout(Path.cwd()), _Findings()
    with findings.check(CONFIG_FILE):
        config = load_config(checkout.root)
        findings.add(
            "ok", CONFIG_FILE, f"{counted(config.agents, 'agent')}, {counted(len(config.tests), 'test suite')}"
        )
        _examine(checkout, config, findings)
    if findings.problems:
        say(f"\n{counted(findings.problems, 'problem')} to mend. Nothing was spent.")
        sys.exit(SetupError.exit_code)
    say("\nReady, and nothing was spent. Next: swarm run")


def _examine(checkout: Checkout, config: Config, findings: _Findings) -> None:
    with findings.check("files"):
        state = read_state(Project.at(checkout.root).journal)
        files = UserFiles(checkout, state)
        tasks, config = files.listed, in_force(files.written, state)
        findings.add("ok", "tasks", f"{len(tasks)} listed, {sum(task.marked_done for task in tasks)} marked done")
        for warning in warnings(checkout, config, tasks):
            findings.add("note", "", warning)
    with findings.check("key"):
        for provider in dict.fromkeys(checked_providers(config)[0].values()):
            findings.add("ok", "key", f"${provider.key_env} is set, for {provider.base_url}. It has not been tried")
    with findings.check("repository"):
        checkout.check_usable(config)
        source = Source(checkout.root, checkout.branch(), checkout.head())
        findings.add("ok", "repository", f"{source.branch} at {source.commit[:7] if source.commit else 'no commit'}")
        with findings.check("sandbox"), scratch_project(checkout.root, "doctor") as project:
            _try_session(project, source, config, findings)


def _try_session(project: Project, source: Source, config: Config, findings: _Findings) -> None:
    kind, clis = choose_kind(config.sandbox, say), installed_clis(config)
    commands = dict.fromkeys(filter(None, (config.agent_of(role).command for role in config.team)))
    subject = [word for package in packages_of(config) for word in ("--cli", package.path)]
    subject += [word for command in commands for word in ("--command", command)]
    subject += ["--smoke", config.smoke] if config.smoke else []
    gate = config.gate.model_copy(update={"enabled": True})
    config = with_agents(config, 1).model_copy(update={"gate": gate})
    plan = scripted_plan(project, source, config, _Probe(), kind, shlex.join(["swarm-probe", *subject]), clis)
    state = watch_run(plan, is_quiet=True)
    log = "".join(file.read_text(errors="replace") for file in project.logs.glob("*.log"))
    findings.add("ok", "sandbox", kind)
    for line in log.splitlines():
        if line.startswith("probe\t"):
            findings.add(*line.split("\t", 3)[1:])
    if _PROBE.id in state.done:
        findings.add("ok", "session", "a scripted agent claimed a task and landed it through the gate")
    else:
        cause = state.handovers[_PROBE.id].refusal if _PROBE.id in state.handovers else None
        findings.add("FAIL", "session", f"a scripted agent could not land a harmless file.\n{cause or last_lines(log)}")
    if config.tests:
        baseline = next((event for _, event in read_events(project.journal) if isinstance(event, Measured)), None)
        _judge_tests(baseline, log, findings)
    for ratchet in config.ratchets:
        if (value := state.values.get(measures.id_of(ratchet))) is None:
            remedy = "It guards nothing until its command succeeds, with one plain number on its last line."
            findings.add("note", "ratchet", f"{ratchet.name} gives no number. {remedy}")
        else:
            findings.add("ok", "ratchet", f"{ratchet.name} is {value:.10g}")


def _judge_tests(baseline: Measured | None, log: str, findings: _Findings) -> None:
    if baseline is None:
        return
    passing = [test for test in baseline.passing if not ids.is_command(test)]
    totals = f"{len(passing)} pass and {len(baseline.failing)} fail, in {duration(baseline.seconds)}"
    errors = [line for line in log.splitlines() if line.startswith("ERROR ")][:5]
    if passing:
        findings.add("note" if errors else "ok", "tests", "\n".join([totals, *errors]))
    else:
        remedy = (
            "None passes, so the gate guards nothing yet. Unless that is expected, check `sandbox.image` and `setup`."
        )
        findings.add("note", "tests", "\n".join([totals, *errors, remedy]))
