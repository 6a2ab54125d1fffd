"""The back end's contract, from its parts."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.inside.pod_init import SEED
from orchestrator.rules.workers import Headroom
from orchestrator.sandbox import contract
from orchestrator.sandbox.contract import PROJECT_LABEL, Capacity, DiskLost, Purpose, SandboxSpec
from orchestrator.sandbox.kubernetes.listener import Listener
from orchestrator.sandbox.kubernetes.manifests import Identity
from orchestrator.sandbox.kubernetes.placement import Placer
from orchestrator.sandbox.kubernetes.pod_commands import PodSandbox, Size, answer, copy_disk, send_command
from orchestrator.sandbox.kubernetes.pods import Pod, Pods

TEMPLATE = "podtemplates/swarm-sandbox"
SERVICE = "services/swarm-door"


class Kubernetes(Pods):
    kind = "kubernetes"
    loses_disks = True

    def __init__(
        self, project: str, settings: SandboxSettings, clis: Collection[str], say: Callable[[str], None]
    ) -> None:
        super().__init__(project)
        self._settings, self._patience = settings, settings.kubernetes.lost_after
        self._listener, self._placer = Listener(self), Placer(project, settings, clis, self, say)
        self._runs: WeakSet[PodSandbox] = WeakSet()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with super().opened():
            service = (await self.api.get(SERVICE))["spec"]
            async with self._listener.opened(await self._usable([entry["port"] for entry in service["ports"]])):
                self._placer.template, self._placer.decoy = await self.api.get(TEMPLATE), self._listener.decoy
                self._placer.door = f"{service['clusterIP']}:{self._listener.port}"
                yield

    async def _usable(self, ports: list[int]) -> list[int]:
        """`doctor` can run beside the run, on a port of its own. Pods that are left over go on calling theirs."""
        found = [Identity.of(pod) for pod in (await self.api.get("pods", labelSelector=PROJECT_LABEL))["items"]]
        ours = [port for port in ports if any(i.door.endswith(f":{port}") for i in found if i.key in self.by_key)]
        return ours or sorted(ports, key=lambda port: any(i.door.endswith(f":{port}") for i in found))

    async def prepare(self, spec: SandboxSpec) -> None:
        if spec.purpose is not Purpose.RESCUE:
            await self._placer.place(spec)

    async def start(self, spec: SandboxSpec) -> PodSandbox:
        if (pod := self.on(spec.disk)) is None:
            raise DiskLost(f"the Pod of {spec.disk} is gone.")
        self._listener.door = spec.door / contract.SOCKET_NAME
        seed = self.on(spec.seed) if spec.seed else None
        is_seeded = seed and await copy_disk(seed, pod, self._patience)  # without it, the build is only cold
        places = contract.isolated_places(SEED if is_seeded else "") | {"SWARM_SOCKET": pod.identity.door}
        connection = await send_command(
            pod,
            self._patience,
            do="run",
            command=[f"{contract.TOOLS}/bin/swarm-enter", *spec.command],
            environment={**spec.environment, **places},
            max_processes=self._settings.processes,
        )
        self._runs.add(run := PodSandbox(pod, connection, self._settings.frozen_after, spec.purpose))
        return run

    async def remove_sandboxes(self) -> None:
        await asyncio.gather(*(run.remove() for run in self._runs))

    async def disk_sizes(self) -> dict[str, int]:
        async def size_of(pod: Pod) -> int:
            with suppress(DiskLost):
                if found := await answer(await send_command(pod, self._patience, do="measure"), Size, 600):
                    return found.size
            return 0

        pods = [pod for pod in self.by_key.values() if pod.is_ready and pod.connection]
        return dict(zip((pod.identity.disk for pod in pods), await asyncio.gather(*map(size_of, pods)), strict=True))

    def capacity(self) -> Capacity:
        return Capacity(None, None)

    async def headroom(self) -> Headroom | None:
        return Headroom(sandboxes=self._placer.capacity.gate_workers())

    async def service_memory(self) -> int:
        return 0

    def storage(self) -> list[Path]:
        return []
