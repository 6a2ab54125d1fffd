"""The gate's runner, with real sandboxes and the real door, and no queue or agent."""

import asyncio
import tempfile
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.schema import Config
from orchestrator.door.git_http import GitService
from orchestrator.door.host_proxy import HostProxy
from orchestrator.door.server import Door
from orchestrator.door.tokens import TokenRegistry
from orchestrator.gate.runner import Job, Runner
from orchestrator.journal.store import Journal
from orchestrator.sandbox.choose import open_backend
from orchestrator.sandbox.contract import SOCKET_NAME
from orchestrator.settings import Settings
from orchestrator.supervisor.run_spec import StartingPoint
from orchestrator.supervisor.upstream_setup import open_upstream


@dataclass
class LoneRunner:
    runner: Runner
    backend: object
    settings: Settings
    journal: Journal
    commit: str

    async def run(self, tests=None, commit=None, **fields):
        (report,) = await self.runner.run(Job(commit or self.commit, tests, **fields))
        return report

    async def until_disks(self, count):
        async with asyncio.timeout(60):
            while len(await self.backend.disks()) != count:
                await asyncio.sleep(0.05)


@asynccontextmanager
async def lone_runner(team, files, kind="none", sandbox=None, **fields):
    team.commit(files)
    sandbox = {"kind": kind, "env": {"STAGE": str(team.stage)}} | (sandbox or {})
    settings = Settings(Config(agent={"cli": "command", "command": "true"}, sandbox=sandbox, **fields))
    project, tokens = team.project, TokenRegistry()
    with project.locked(), closing(Journal(project.journal)) as journal, tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        backend = open_backend(kind, project, settings.config.sandbox, lambda _: (), print)
        writer = await open_upstream(project, journal, StartingPoint(team.root, "main", team.git("rev-parse", "HEAD")))
        door = Door(tokens, GitService(writer.repository, journal.state, 10**8), HostProxy((), print), None)
        async with backend.opened(), door.open(Path(folder, SOCKET_NAME)):
            runner = Runner(settings, "main", backend, tokens, Path(folder), ())
            try:
                yield LoneRunner(runner, backend, settings, journal, journal.state.git.tip)
            finally:
                await runner.close()
