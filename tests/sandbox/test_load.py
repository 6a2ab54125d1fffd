"""Who gets the CPU on a busy machine, and what the back ends see of it."""

import asyncio
import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.project import Project
from orchestrator.rules.workers import Headroom
from orchestrator.sandbox.cgroups import limited_pools
from orchestrator.sandbox.choose import open_backend, sweep
from orchestrator.sandbox.contract import SandboxSpec, running
from orchestrator.sandbox.load import LoadMeter, Pool, ResourceUse
from tests.conftest import require
from tests.support.team import write

MB = 1024**2

# On one core, in a session of its own as a test runner's child is. It spins until it has had the CPU time given.
SPIN = f"""
import os, sys, time
if os.fork():
    sys.exit(os.wait()[1])
os.setsid()
os.sched_setaffinity(0, [{min(os.sched_getaffinity(0)) if psutil.LINUX else 0}])
held = b"x" * 100 * {MB}
while time.process_time() < float(sys.argv[1]):
    pass
"""


@pytest.fixture
def place(tmp_path):
    project = Project.at(tmp_path)
    with tempfile.TemporaryDirectory() as door:
        os.chmod(door, 0o755)

        def place(kind, **settings):
            backend = open_backend(require(kind), project, SandboxSettings(**settings), lambda machine: (), print)

            def spinner(name, is_agent):
                command = ["python3", "-c", SPIN, "600", f"{project.id}-{name}"]
                return running(backend, SandboxSpec(name, command, name, {}, Path(door), is_agent=is_agent))

            async def process(name):
                while True:
                    for found in psutil.process_iter(["cmdline", "memory_info"]):
                        words = found.info["cmdline"] or [""]
                        if words[-1] == f"{project.id}-{name}" and found.info["memory_info"].rss > 100 * MB:
                            return found
                    await asyncio.sleep(0.1)

            return backend, spinner, process

        yield place
        asyncio.run(sweep(project))


async def spin(process, seconds):
    until = process.cpu_times().user + process.cpu_times().system + seconds
    while sum(process.cpu_times()[:2]) < until:
        await asyncio.sleep(0.05)


@pytest.mark.skipif(not psutil.LINUX, reason="it pins processes to a core")
@pytest.mark.parametrize("kind", ["docker", "bubblewrap", "none"])
def test_on_one_core_the_gates_sandbox_gets_the_cpu_before_an_agents(place, kind):
    _, spinner, process = place(kind)

    async def race():
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(spinner("agent", is_agent=True))
            agent = await process("agent")
            await stack.enter_async_context(spinner("gate", is_agent=False))
            await spin(gate := await process("gate"), 1.2)
            before = sum(agent.cpu_times()[:2])
            await spin(gate, 1.5)
            return sum(agent.cpu_times()[:2]) - before

    assert asyncio.run(race()) < 1.5 / 3


@pytest.mark.skipif(not psutil.LINUX, reason="it pins processes to a core")
@pytest.mark.parametrize(("kind", "settings"), [("docker", {}), ("docker", {"relay": True}), ("bubblewrap", {})])
def test_a_back_end_sees_its_machine_and_counts_only_the_gates_use_as_free(place, kind, settings):
    backend, spinner, process = place(kind, **settings)

    async def measured_beside(name, is_agent):
        async with spinner(name, is_agent):
            busy = await process(name)
            await backend.headroom()
            began = asyncio.get_running_loop().time()
            await spin(busy, 0.3 if is_agent else 1)
            return await backend.headroom(), asyncio.get_running_loop().time() - began

    async def measure():
        return await measured_beside("agent", True), await measured_beside("gate", False)

    (with_agent, agents_seconds), (with_gate, gates_seconds) = asyncio.run(measure())

    assert 0 < with_agent.cores <= psutil.cpu_count() and 0 < with_agent.free_memory < psutil.virtual_memory().total
    assert with_agent.worker_memory == 0 and with_agent.free_cores < with_agent.cores - 0.1 / agents_seconds
    assert 100 * MB < with_gate.worker_memory < 200 * MB and with_gate.free_cores > 0.5 / gates_seconds


def test_plain_processes_share_their_ports_so_they_have_no_headroom(place):
    backend = place("none")[0]
    assert [asyncio.run(backend.headroom()) for _ in range(2)] == [None, None]


def test_the_tightest_pool_decides():
    meter = LoadMeter()
    before = {"machine": Pool(16, 1000, 900), "slice": Pool(4, 100), "memory": Pool(free_memory=500)}
    after = {"machine": Pool(16, 1060, 900), "slice": Pool(4, 135), "memory": Pool(free_memory=300)}

    assert meter.headroom(before, {"old": ResourceUse(50, 70), "ended": ResourceUse(9, 90)}, now=0) is None
    assert meter.headroom(after, {"old": ResourceUse(60, 70), "new": ResourceUse(5, 30)}, now=10) == Headroom(
        4, 2, 400, 90
    )


@pytest.mark.parametrize(
    "files",
    [
        {
            "self": "0::/team.slice/run.scope\n",
            "team.slice/run.scope/cpu.max": "max 100000\n",
            "team.slice/run.scope/memory.max": "max\n",
            "team.slice/cpu.max": "150000 100000\n",
            "team.slice/cpu.stat": "usage_usec 7000000\nuser_usec 1\n",
            "team.slice/memory.max": "1000\n",
            "team.slice/memory.current": "900\n",
            "team.slice/memory.stat": "anon 600\ninactive_file 200\n",
        },
        {
            "self": "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n",
            "cpu/cpu.cfs_quota_us": "150000\n",
            "cpu/cpu.cfs_period_us": "100000\n",
            "cpuacct/cpuacct.usage": "7000000000\n",
            "memory/memory.limit_in_bytes": "1000\n",
            "memory/memory.usage_in_bytes": "900\n",
            "memory/memory.stat": "rss 600\ntotal_inactive_file 200\n",
        },
    ],
    ids=["version 2, on a parent", "version 1, in a container"],
)
def test_cgroup_limits_are_found(tmp_path, files):
    write(tmp_path, files)
    assert set(limited_pools(tmp_path, tmp_path / "self").values()) == {Pool(1.5, 7), Pool(free_memory=300)}
