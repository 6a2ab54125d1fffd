"""Sandboxes from Linux namespaces, by bubblewrap: no engine, no image and no root."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from orchestrator.concurrency import BackgroundTasks, at_most
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.project import Project
from orchestrator.rules.workers import Headroom
from orchestrator.sandbox import contract, host
from orchestrator.sandbox.cgroups import limited_pools
from orchestrator.sandbox.contract import Exit, SandboxSpec
from orchestrator.sandbox.load import LoadMeter, this_machine, usage_of_tree
from orchestrator.sandbox.local import Child, LocalDisks, priority_of
from orchestrator.text import one_line

_WATCH_INTERVAL = 0.25


def problem() -> str | None:
    """Why bubblewrap cannot be used, if it cannot. Only running it tells: some systems install it and block it."""
    if not shutil.which("bwrap"):
        return "it is not installed. On Linux, install the `bubblewrap` package"
    done = subprocess.run([*_isolation(), "/bin/sh", "-c", ":"], capture_output=True, text=True, errors="replace")
    if done.returncode:
        return f"{one_line(done.stderr)}. Allow user namespaces (Ubuntu 24.04 needs an AppArmor profile for bwrap)"
    return None


def _isolation() -> list[str]:
    uid = str(contract.UID)
    options = ["--unshare-all", "--unshare-user", "--uid", uid, "--gid", uid, "--cap-drop", "ALL"]
    options += ["--new-session", "--die-with-parent", "--hostname", "sandbox"]
    options += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    options += [word for path in host.lent_paths() for word in ("--ro-bind", path, path)]
    options += [word for link, target in host.system_links().items() for word in ("--symlink", target, link)]
    return [shutil.which("bwrap") or "bwrap", *options]


class BubblewrapSandbox(Child):
    """Without root there are no cgroups to be had, so the limits are kept by polling."""

    exhausted: str | None = None

    async def watch(self, settings: SandboxSettings) -> None:
        while self.process.returncode is None:
            await asyncio.sleep(_WATCH_INTERVAL)
            with suppress(OSError):  # it is starting or ending
                self.exhausted = self._limit_passed(settings)
            if self.exhausted:
                await self.kill()

    async def wait(self) -> Exit:
        return replace(await super().wait(), exhausted=self.exhausted)

    async def kill(self) -> None:
        """Ending the namespace's first process ends them all, and bwrap exits once they are gone."""
        while self.process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                for first in psutil.Process(self.process.pid).children():
                    first.kill()
                psutil.Process(self.process.pid).resume()
            await at_most(0.2, self.process.wait())

    def _limit_passed(self, settings: SandboxSettings) -> str | None:
        pid = self.process.pid
        first = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        root = f"/proc/{first}/root"
        if not first or not os.path.isdir(f"{root}{contract.DOOR}"):  # its file system is not yet its own
            return None
        members = [name for name in os.listdir(f"{root}/proc") if name.isdigit()]
        if len(members) > settings.processes:
            return "processes"
        private_pages = 0
        for member in members:
            with suppress(OSError, ValueError):
                _, resident, shared, *_ = map(int, Path(f"{root}/proc/{member}/statm").read_bytes().split())
                private_pages += resident - shared
        scratch = shutil.disk_usage(f"{root}/tmp").used
        return "memory" if private_pages * os.sysconf("SC_PAGE_SIZE") + scratch > settings.memory else None


class Bubblewrap(LocalDisks):
    kind = "bubblewrap"

    def __init__(self, project: Project, settings: SandboxSettings, tools: Path, clis: Sequence[Path]) -> None:
        super().__init__(project)
        self._settings, self._tools, self._clis = settings, tools, clis
        self._watchers = BackgroundTasks()
        self._meter = LoadMeter()
        self._gates: dict[str, BubblewrapSandbox] = {}  # the sandboxes that are no agent's, by name

    async def start(self, spec: SandboxSpec) -> BubblewrapSandbox:
        disk = self._disk(spec.disk)
        lent: dict[str, Path | None] = {contract.TOOLS: self._tools, contract.DOOR: spec.door}
        lent |= {f"{contract.CLI}/{cli.name}": cli for cli in self._clis}
        lent |= {f"/etc/{file.name}": file for file in (self._tools / "etc").iterdir()}
        lent[contract.SEED] = self._disk(spec.seed) if spec.seed else None
        command = _isolation()
        command += [word for target, source in lent.items() if source for word in ("--ro-bind", str(source), target)]
        command += ["--bind", str(disk / "workspace"), contract.WORKSPACE, "--bind", str(disk / "home"), contract.HOME]
        command += ["--remount-ro", "/", "--chdir", contract.WORKSPACE]
        command += [f"{contract.TOOLS}/bin/swarm-enter", *spec.command]
        environment = {"PATH": host.PATH, "LANG": "C.UTF-8"} | contract.isolated_environment(spec) | priority_of(spec)
        # The kernel's limit stops a fork bomb between two polls. It counts threads too, and does not bind root.
        environment |= {"SWARM_PYTHON": host.host_python(), "SWARM_MAX_PROCESSES": str(2 * self._settings.processes)}
        sandbox = BubblewrapSandbox(*await self._spawn(spec.name, command, environment, disk))
        self._watchers.start(sandbox.watch(self._settings))
        if not spec.is_agent:
            self._gates = self._living_gates() | {spec.name: sandbox}
        return sandbox

    async def headroom(self) -> Headroom | None:
        def measure(gates: dict[str, BubblewrapSandbox]) -> Headroom | None:
            pools = {"machine": this_machine(psutil.Process().cpu_affinity())} | limited_pools()
            return self._meter.headroom(pools, {name: usage_of_tree(box.process.pid) for name, box in gates.items()})

        return await asyncio.to_thread(measure, self._living_gates())

    def _living_gates(self) -> dict[str, BubblewrapSandbox]:
        return {name: sandbox for name, sandbox in self._gates.items() if sandbox.process.returncode is None}
