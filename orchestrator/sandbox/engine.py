"""Talks to a Docker engine: finds out what kind it is, and waits on and removes its containers."""

import asyncio
import platform
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import docker
from docker import DockerClient
from docker.errors import APIError, DockerException, NotFound

from orchestrator.config import schema
from orchestrator.sandbox import contract
from orchestrator.sandbox.contract import Exit, SandboxError
from orchestrator.sandbox.load import ResourceUse
from orchestrator.text import one_line

_TIMEOUT = 300

T = TypeVar("T")


def connect() -> DockerClient:
    return docker.from_env(timeout=_TIMEOUT)


def problem() -> str | None:
    """Why the engine cannot be used, if it cannot."""
    try:
        with closing(connect()) as client:
            client.ping()
    except (DockerException, OSError) as error:
        if "Permission denied" in str(error):
            return "the engine's socket refuses this user. Join the `docker` group and log in again"
        return "no engine answers. Start Docker, or check DOCKER_HOST"
    return None


@dataclass(frozen=True)
class Facts:
    is_elsewhere: bool  # in a VM or on another machine, where it sees none of this one's files and sockets
    storage_driver: str
    root: str
    memory: int
    ignored_limits: tuple[str, ...]  # as by a rootless engine without cgroups version 2
    has_cpu_shares: bool = True
    cores: int | None = None

    @classmethod
    def of(cls, info: dict[str, Any], address: str) -> "Facts":
        is_local = sys.platform == "linux" and address == "http+docker://localhost"
        is_here = is_local and info["KernelVersion"] == platform.release() and "Desktop" not in info["OperatingSystem"]
        ignored = [name for name, key in (("memory", "MemoryLimit"), ("processes", "PidsLimit")) if not info.get(key)]
        return cls(
            not is_here,
            info["Driver"],
            info["DockerRootDir"],
            info["MemTotal"],
            tuple(ignored),
            bool(info.get("CPUShares")),
            info.get("NCPU"),
        )


class Engine:
    """Runs docker-py's blocking calls in threads, each with a client of its own: it promises no thread safety."""

    def __init__(self) -> None:
        self._local = threading.local()
        self._threads = ThreadPoolExecutor(4 * schema.MAX_AGENTS, "docker")  # one waits on each container

    async def __call__(self, action: Callable[[DockerClient], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, action)
        except (DockerException, OSError) as error:
            cause = error.explanation if isinstance(error, APIError) else error
            raise SandboxError(f"Docker failed: {one_line(str(cause), 400)}. Check `docker info`.") from None

    def _run(self, action: Callable[[DockerClient], T]) -> T:
        if not hasattr(self._local, "client"):
            self._local.client = connect()
        return action(self._local.client)


@dataclass(frozen=True)
class Container:
    engine: Engine
    id: str

    async def wait(self) -> Exit:
        def wait(client: DockerClient) -> Exit:
            try:
                status = client.api.wait(self.id)["StatusCode"]
                if status == 0:
                    return Exit(0, _tail(client, self.id))
                out_of_memory = client.api.inspect_container(self.id)["State"]["OOMKilled"]
                return Exit(status, _tail(client, self.id), "memory" if out_of_memory else None)
            except APIError as error:
                if error.status_code not in (404, 409):
                    raise
                return Exit(137, "the container was removed")

        return await self.engine(wait)

    async def log(self) -> str:
        return await self.engine(lambda client: _tail(client, self.id))

    async def output_of(self, *command: str) -> str:
        """Runs it in the container."""

        def run(client: DockerClient) -> str:
            status, output = client.containers.get(self.id).exec_run(list(command))
            assert isinstance(output, bytes)
            if status:
                raise DockerException(output.decode(errors="replace"))
            return output.decode(errors="replace")

        return await self.engine(run)

    async def remove(self) -> None:
        def remove(client: DockerClient) -> None:
            with suppress(NotFound):
                try:
                    client.api.remove_container(self.id, force=True, v=True)
                except APIError as error:
                    if error.status_code != 409:  # someone else is removing it
                        raise
                    client.api.wait(self.id, timeout=_TIMEOUT, condition="removed")

        await self.engine(remove)


def usages(client: DockerClient, labels: list[str]) -> dict[str, ResourceUse]:
    """Of the running containers with these labels. Memory leaves out the page cache that the kernel can take back."""
    found = {}
    for container in client.api.containers(filters={"label": labels}):
        with suppress(APIError, KeyError):  # it has just gone
            stats = client.api.stats(container["Id"], stream=False, one_shot=True)
            memory = stats["memory_stats"]
            cache = memory["stats"].get("total_inactive_file", memory["stats"].get("inactive_file", 0))
            found[container["Id"]] = ResourceUse(
                stats["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9, memory["usage"] - cache
            )
    return found


def _tail(client: DockerClient, container: str) -> str:
    return bytes(client.api.logs(container, tail=100))[-contract.OUTPUT_KEPT :].decode(errors="replace")
