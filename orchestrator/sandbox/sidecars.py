"""Services in containers of their own. Each shares its sandbox's network, which is loopback and nothing else."""

import asyncio
from dataclasses import dataclass, field, replace

from docker import DockerClient
from docker.types import LogConfig

from orchestrator.concurrency import alongside
from orchestrator.config.sandbox import SandboxSettings, Service
from orchestrator.sandbox.contract import Exit, SandboxError
from orchestrator.sandbox.engine import Container
from orchestrator.text import duration, last_lines, one_line

SERVICE_LABEL = "swarm.service"

# What the usual database images need, to own their data and then step down from root.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID", "NET_BIND_SERVICE"]


@dataclass
class WithSidecars:
    """A sandbox that lasts only as long as all of its services do."""

    main: Container
    sidecars: dict[str, Container] = field(default_factory=dict)

    async def start(self, settings: SandboxSettings, labels: dict[str, str], cpu_shares: int | None = None) -> None:
        """Returns when all are ready."""
        for name, service in settings.sidecars.items():
            self.sidecars[name] = await self._create(name, service, settings, labels, cpu_shares)
            await self._await_ready(name, service)

    async def wait(self) -> Exit:
        containers = {"": self.main, **self.sidecars}
        async with alongside(*(container.wait() for container in containers.values())) as exits:
            done, _ = await asyncio.wait(exits, return_when=asyncio.FIRST_COMPLETED)
        names = dict(zip(exits, containers, strict=True))
        first = min(done, key=names.__getitem__)
        exit = first.result()
        return replace(exit, output=f"{exit.output}\nThe service `{names[first]}` ended.") if names[first] else exit

    async def remove(self) -> None:
        await asyncio.gather(*(container.remove() for container in (self.main, *self.sidecars.values())))

    async def _create(
        self, name: str, service: Service, settings: SandboxSettings, labels: dict[str, str], cpu_shares: int | None
    ) -> Container:
        def create(client: DockerClient) -> str:
            container = client.containers.create(
                service.image or "",
                command=service.command,
                environment=service.env,
                labels=labels | {SERVICE_LABEL: name},
                network_mode=f"container:{self.main.id}",
                cap_drop=["ALL"],
                cap_add=_CAPABILITIES,
                security_opt=["no-new-privileges"],
                cpu_shares=cpu_shares,
                mem_limit=settings.memory,
                memswap_limit=settings.memory,
                pids_limit=settings.processes,
                healthcheck={"test": ["NONE"]},
                log_config=LogConfig(type="json-file", config={"max-size": "1m", "max-file": "2"}),
                use_config_proxy=False,
            )
            return str(container.id)

        return Container(self.main.engine, await self.main.engine(create))

    async def _await_ready(self, name: str, service: Service) -> None:
        container, said = self.sidecars[name], b""

        def check(client: DockerClient) -> bool:
            nonlocal said
            status, said = client.containers.get(container.id).exec_run(["sh", "-c", service.ready])  # type: ignore[assignment]
            return bool(status == 0)

        await container.engine(lambda client: client.api.start(container.id))
        try:
            async with asyncio.timeout(service.timeout):
                while not await container.engine(check):
                    await asyncio.sleep(0.2)
            return
        except TimeoutError:
            problem = f"was not ready in {duration(service.timeout)}: {one_line(said.decode(errors='replace'))}"
        except SandboxError:  # there is nothing left to run the check in
            problem = "ended before it was ready"
        raise SandboxError(
            f"the service `{name}` {problem}. Check `sandbox.services.{name}`.\n{last_lines(await container.log(), 6)}"
        )
