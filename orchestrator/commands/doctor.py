"""`swarm doctor`."""

import asyncio
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import aiohttp
import click

from orchestrator import ids
from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.commands.footprint import CLI_MEMORY, Footprint
from orchestrator.commands.preparing import backend_for, checked_providers, packages_of, scripted_plan, settings_of
from orchestrator.commands.run import warnings, with_agents
from orchestrator.commands.scratch import scratch_project
from orchestrator.commands.user_files import UserFiles
from orchestrator.commands.view import watch_run
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.mcp import as_json, read_mcp_servers
from orchestrator.config.schema import MAX_AGENTS, Config
from orchestrator.config.secrets import Login, read_logins
from orchestrator.door import outbound
from orchestrator.errors import SetupError, SwarmError
from orchestrator.journal.events import HostRefused, Measured
from orchestrator.journal.state import State
from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project
from orchestrator.rules import measures
from orchestrator.rules.goal import in_force
from orchestrator.sandbox.choose import choose_kind
from orchestrator.sandbox.contract import Capacity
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
        self._said: set[str] = set()

    def add(self, mark: str, topic: str, text: str) -> None:
        if text in self._said and mark == "FAIL":  # one cause can stop several checks
            return
        self._said.add(text)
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
        settings_of(checkout.root, config, ())
    with findings.check("packages"):
        for login in read_logins(config.sandbox.credentials):
            findings.add(*asyncio.run(_try_login(login)))
    with findings.check("repository"):
        checkout.check_usable(config)
        source = Source(checkout.root, checkout.branch(), checkout.head())
        findings.add("ok", "repository", f"{source.branch} at {source.commit[:7] if source.commit else 'no commit'}")
        _check_instructions(checkout, findings)
        with findings.check("sandbox"), scratch_project(checkout.root, "doctor") as project:
            try:
                _try_session(project, checkout, source, config, findings)
            finally:
                for _, event in read_events(project.journal):
                    if isinstance(event, HostRefused):
                        findings.add("note", "hosts", f"{event.host} was refused: {event.reason}")


async def _try_login(login: Login) -> tuple[str, str, str]:
    url, headers = login.url, {"Authorization": login.authorization}
    way: dict[str, Any] = {"proxy": outbound.proxy_for(url.scheme, url.host or ""), "ssl": outbound.trust()}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(30)) as client,
            client.get(url / "", headers=headers, allow_redirects=False, **way) as answer,
        ):
            status = answer.status
    except (aiohttp.ClientError, TimeoutError) as error:
        return "FAIL", "packages", f"{url} cannot be reached: {outbound.cause_of(error) or 'it does not answer'}"
    if status in (401, 403):  # some hosts answer 403 to anyone who asks for a listing
        return (
            "FAIL" if status == 401 else "note",
            "packages",
            f"{url} answers {status}. Check ${login.variable} and `username`.",
        )
    return "ok", "packages", f"{url} does not refuse ${login.variable}"


def _check_instructions(checkout: Checkout, findings: _Findings) -> None:
    for name in ("CLAUDE.md", "AGENTS.md"):
        if not os.path.lexists(file := checkout.root / name):
            continue
        if not file.resolve().is_relative_to(checkout.root) or not file.is_file():
            findings.add("FAIL", name, "it is a link to nothing that agents have. Commit the file itself.")
        elif not checkout.git.ls_tree("HEAD", "--", str(file.resolve()), with_exceptions=False):
            findings.add("FAIL", name, "it is not committed, so agents will not see it. Commit it.")
        else:
            findings.add("ok", name, "agents follow it, except on how work lands")


def _probe_command(root: Path, config: Config) -> str:
    agents = [config.agent_of(role) for role in config.team]
    servers = read_mcp_servers(root, {name for agent in agents for name in agent.mcp})
    subjects = {
        "--cli": [package.path for package in packages_of(config)],
        "--command": list(dict.fromkeys(filter(None, (agent.command for agent in agents)))),
        "--smoke": [config.smoke] if config.smoke else [],
        "--mcp": [as_json({name: server}) for name, server in servers.items()],
    }
    return shlex.join(
        ["swarm-probe", *(word for option, each in subjects.items() for one in each for word in (option, one))]
    )


def _try_session(project: Project, checkout: Checkout, source: Source, config: Config, findings: _Findings) -> None:
    kind, command = choose_kind(config.sandbox, say), _probe_command(checkout.root, config)
    backend, footprints = backend_for(kind, project, checkout, config), []

    async def measured(memory: int, disk: int) -> None:
        footprints.append(
            Footprint(memory + CLI_MEMORY * bool(packages_of(config)) + await backend.service_memory(), disk)
        )

    gate = config.gate.model_copy(update={"enabled": True})
    sandbox = config.sandbox.model_copy(update={"env": config.sandbox.env | {"SWARM_DOCTOR": "1"}})
    alone = with_agents(config, 1).model_copy(update={"gate": gate, "sandbox": sandbox})
    plan = scripted_plan(project, source, alone, _Probe(), backend, command)
    say("Running the set-up and the tests, in the gate and then as an agent")
    state = watch_run(replace(plan, calls={"measured": measured}), is_quiet=True)
    log = "".join(file.read_text(errors="replace") for file in project.logs.glob("*.log"))
    findings.add("ok", "sandbox", kind + "".join(f", with {name}" for name in config.sandbox.services))
    if config.tests:
        _judge_tests(next((e for _, e in read_events(project.journal) if isinstance(e, Measured)), None), findings)
    for line in log.splitlines():
        if line.startswith("probe\t"):
            findings.add(*line.split("\t", 3)[1:])
    if _PROBE.id in state.done:
        findings.add("ok", "session", "a scripted agent claimed a task and landed it through the gate")
    else:
        cause = state.handovers[_PROBE.id].refusal if _PROBE.id in state.handovers else None
        findings.add("FAIL", "session", f"a scripted agent could not land a harmless file.\n{cause or last_lines(log)}")
    for footprint in footprints:
        footprint.remember(checkout.root)
        _judge_size(footprint, backend.capacity(), config, findings)
    for ratchet in config.ratchets:
        if (value := state.values.get(measures.id_of(ratchet))) is None:
            remedy = "It guards nothing until its command succeeds, with one plain number on its last line."
            findings.add("note", "ratchet", f"{ratchet.name} gives no number. {remedy}")
        else:
            findings.add("ok", "ratchet", f"{ratchet.name} is {value:.10g}")


def _judge_tests(baseline: Measured | None, findings: _Findings) -> None:
    if baseline is None:
        return
    passing = [test for test in baseline.passing if not ids.is_command(test)]
    totals = f"{len(passing)} pass and {len(baseline.failing)} fail, in {duration(baseline.seconds)}"
    remedy = "None passes, so the gate guards nothing yet. Unless that is expected, check `sandbox.image` and `setup`."
    findings.add(
        "ok" if passing and not baseline.failing else "note", "tests", totals if passing else f"{totals}\n{remedy}"
    )


def _judge_size(footprint: Footprint, capacity: Capacity, config: Config, findings: _Findings) -> None:
    if (fitting := footprint.fitting(capacity, config.sandbox.min_free)) is not None:
        advice = f"Run {min(fitting, MAX_AGENTS)} at most; `agents` is {config.agents}"
        findings.add("ok" if fitting >= config.agents else "note", "size", f"{footprint.against(capacity)}. {advice}")
    if footprint.memory > config.sandbox.memory:
        findings.add("note", "size", "that is more than `sandbox.memory`. Raise it.")
