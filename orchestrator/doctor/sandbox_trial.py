"""The part of `swarm doctor` that needs a sandbox: one scripted session, and what it shows."""

import shlex
from dataclasses import replace
from pathlib import Path

from orchestrator import ids
from orchestrator.checkout import Checkout
from orchestrator.config.mcp import as_json
from orchestrator.config.schema import MAX_AGENTS, Config
from orchestrator.doctor.findings import Findings
from orchestrator.door.routes import Holder, handlers_for
from orchestrator.journal.events import Measured
from orchestrator.journal.state import State
from orchestrator.journal.store import read_events
from orchestrator.launch.backends import packages_of
from orchestrator.launch.footprint import CLI_MEMORY, Footprint
from orchestrator.launch.live_view import watch_run
from orchestrator.launch.scripted import OneTask, checked_backend, scripted_run, to_its_end
from orchestrator.launch.settings import mcp_servers_of, with_agents
from orchestrator.project import Project
from orchestrator.rules import measures
from orchestrator.sandbox.contract import Capacity, ManagedBackend
from orchestrator.supervisor.run_spec import StartingPoint
from orchestrator.tasks import Task
from orchestrator.terminal import say
from orchestrator.text import counted, duration, last_lines

_PROBE = Task("doctor", "Look around, and land one file", verify="test -f .swarm-doctor")


class FootprintApi:
    """Hears from `swarm-probe` what the set-up and the tests took."""

    def __init__(self, backend: ManagedBackend, has_cli: bool) -> None:
        self.footprints: list[Footprint] = []
        self._backend, self._cli_memory = backend, CLI_MEMORY * has_cli

    async def measured(self, memory: int, disk: int, test_cpu: float = 0, test_seconds: float = 0) -> None:
        memory += self._cli_memory + await self._backend.service_memory()
        self.footprints.append(Footprint(memory, disk, test_cpu, test_seconds))


def _probe_command(root: Path, config: Config) -> str:
    agents = [config.agent_of(role) for role in config.team]
    servers = mcp_servers_of(root, config)
    subjects = {
        "--cli": [package.path for package in packages_of(config)],
        "--command": list(dict.fromkeys(filter(None, (agent.command for agent in agents)))),
        "--smoke": [config.smoke] if config.smoke else [],
        "--mcp": [as_json({name: server}) for name, server in servers.items()],
    }
    return shlex.join(
        ["swarm-probe", *(word for option, each in subjects.items() for one in each for word in (option, one))]
    )


def try_session(
    project: Project, checkout: Checkout, source: StartingPoint, config: Config, findings: Findings
) -> None:
    backend = checked_backend(project, checkout, config)
    kind, command = backend.kind, _probe_command(checkout.root, config)
    measurer = FootprintApi(backend, has_cli=bool(packages_of(config)))
    gate = config.gate.model_copy(update={"enabled": True})
    sandbox = config.sandbox.model_copy(update={"env": config.sandbox.env | {"SWARM_DOCTOR": "1"}})
    alone = with_agents(config, 1).model_copy(update={"gate": gate, "sandbox": sandbox})
    run_spec = scripted_run(project, source, alone, OneTask(_PROBE), backend, command)
    say("Running the set-up and the tests, in the gate and then as an agent")
    state = to_its_end(watch_run(replace(run_spec, calls=handlers_for(Holder.DOCTOR, measurer)), is_quiet=True))
    log = "".join(file.read_text(errors="replace") for file in project.logs.glob("*.log"))
    findings.add("ok", "sandbox", kind + "".join(f", with {name}" for name in config.sandbox.services))
    if kind == "kubernetes" and config.sandbox.kubernetes.require_policy:  # or no Pod would have been given work
        findings.add("ok", "network", "the NetworkPolicy is enforced: Pods reach the door, and not a port beside it")
    elif kind == "kubernetes":
        findings.add("note", "network", "not checked, so agents may reach anything (`require_policy: false`)")
    if config.tests:
        _judge_tests(next((e for _, e in read_events(project.journal) if isinstance(e, Measured)), None), findings)
    _judge_diagnostics(state, findings)
    for line in log.splitlines():
        if line.startswith("probe\t"):
            findings.add(*line.split("\t", 3)[1:])
    if _PROBE.id in state.backlog.done:
        findings.add("ok", "session", "a scripted agent claimed a task and landed it through the gate")
    else:
        cause = state.backlog.handovers[_PROBE.id].refusal if _PROBE.id in state.backlog.handovers else None
        findings.add("FAIL", "session", f"a scripted agent could not land a harmless file.\n{cause or last_lines(log)}")
    for footprint in measurer.footprints:
        footprint.remember(checkout.root)
        _judge_size(footprint, backend.capacity(), config, findings)
    for ratchet in config.ratchets:
        if (value := state.tests.values.get(measures.id_of(ratchet))) is None:
            remedy = "It guards nothing until its command succeeds, with one plain number on its last line."
            findings.add("note", "ratchet", f"{ratchet.name} gives no number. {remedy}")
        else:
            findings.add("ok", "ratchet", f"{ratchet.name} is {value:.10g}")


def _judge_diagnostics(state: State, findings: Findings) -> None:
    for suite, found in state.tests.diagnostics.items():
        counts = [abs(count) for count in found.by_path.values() if count]
        totals = f"{counted(sum(counts), 'diagnostic')} in {len(counts)} of {counted(len(found.by_path), 'file')}"
        hidden = ". It stops early, so there may be more" if found.is_stopped else ""
        findings.add("note" if found.is_stopped else "ok", "checker", f"{suite}: {totals}{hidden}")


def _judge_tests(baseline: Measured | None, findings: Findings) -> None:
    if baseline is None:
        return
    passing = [test for test in baseline.passing if not ids.is_command(test)]
    if baseline.passing and not (passing or baseline.failing):  # all its suites are checkers
        return
    totals = f"{len(passing)} pass and {len(baseline.failing)} fail, in {duration(baseline.seconds)}"
    remedy = "None passes, so the gate guards nothing yet. Unless that is expected, check `sandbox.image` and `setup`."
    findings.add(
        "ok" if passing and not baseline.failing else "note", "tests", totals if passing else f"{totals}\n{remedy}"
    )


def _judge_size(footprint: Footprint, capacity: Capacity, config: Config, findings: Findings) -> None:
    if (fitting := footprint.fitting(capacity, config.sandbox.min_free)) is not None:
        advice = f"Run {min(fitting, MAX_AGENTS)} at most; `agents` is {config.agents}"
        findings.add("ok" if fitting >= config.agents else "note", "size", f"{footprint.against(capacity)}. {advice}")
    if footprint.memory > config.sandbox.memory:
        findings.add("note", "size", "that is more than `sandbox.memory`. Raise it.")
