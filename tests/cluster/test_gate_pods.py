"""The gate's Pods: what they request, and how they share a full cluster with the agents'."""

import asyncio
import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.project import Project
from orchestrator.sandbox.choose import open_cluster
from orchestrator.sandbox.contract import Purpose, SandboxSpec, running
from orchestrator.sandbox.kubernetes import manifests, placement
from orchestrator.sandbox.kubernetes.capacity import CapacityManager
from orchestrator.sandbox.kubernetes.pod_status import PodStatus
from orchestrator.sandbox.kubernetes.pods import Pod, Pods

IDENTITY = manifests.Identity("name", "project", "disk", "key", "door")


@pytest.mark.parametrize(
    ("resources", "wanted"),
    [
        ({"requests": {"cpu": "500m"}}, "1000m"),
        ({"requests": {"cpu": "100m"}}, "200m"),
        ({"requests": {"cpu": "0.5"}, "limits": {"cpu": "750m"}}, "750m"),
        ({"requests": {"cpu": "3"}}, "3000m"),
        ({"limits": {"cpu": "2"}}, None),
    ],
)
def test_the_gates_request_is_larger_but_never_past_the_limit_or_what_a_node_can_give(resources, wanted):
    template = {"metadata": {"name": "", "uid": ""}, "template": {"spec": {"containers": [{"resources": resources}]}}}
    pod = manifests.pod(template, IDENTITY, SandboxSettings(), has_priority=True)
    assert pod["spec"]["containers"][0]["resources"].get("requests", {}).get("cpu") == wanted


def test_the_gates_workers_leave_room_for_its_cache_and_its_short_jobs_and_for_agents():
    pods, placed = Pods("project"), PodStatus(is_scheduled=True)
    pods.by_key = {n: Pod(IDENTITY, gives_way=n < 60, is_gate=n >= 60, status=placed) for n in range(72)}
    capacity = CapacityManager(pods, 900, print)
    assert capacity.gate_workers() == 15

    capacity.note_full(Pod(IDENTITY, is_gate=True))
    assert capacity.gate_workers() == 12 - 1 - 6
    capacity.note_full(Pod(IDENTITY, gives_way=True))
    capacity.note_full(Pod(IDENTITY, is_gate=True))
    assert capacity.gate_workers() == 1


@pytest.mark.cluster
def test_under_a_quota_the_gates_jobs_take_turns_and_no_agent_leaves(deployment, tmp_path, monkeypatch):
    for name, value in deployment.with_the_supervisor_here().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(placement, "QUOTA_SECONDS", 3)
    said = []
    backend = open_cluster(Project.at(tmp_path), SandboxSettings(memory="200m"), (), said.append)

    async def requests():
        found = (await backend.api.get("pods", labelSelector="swarm.disk"))["items"]
        return {
            p["metadata"]["labels"]["swarm.disk"]: p["spec"]["containers"][0]["resources"]["requests"]["cpu"]
            for p in found
        }

    async def main(door):
        async def job(name):
            async with running(backend, SandboxSpec(name, ["sleep", "2"], name, {}, door)) as sandbox:
                return (await sandbox.wait()).status

        async with backend.opened(), AsyncExitStack() as stack:
            for name in ("one", "two"):
                spec = SandboxSpec(name, ["sleep", "600"], name, {}, door, purpose=Purpose.WORK, is_agent=True)
                await stack.enter_async_context(running(backend, spec))
            await job("warm")
            assert await requests() == {"one": "500m", "two": "500m", "warm": "1"}
            assert (await backend.headroom()).sandboxes == 4

            deployment.kubectl("create", "quota", "few", "--hard=requests.cpu=3500m")  # the supervisor has one core
            assert await asyncio.gather(*(job(f"probe-{n}") for n in range(3))) == [0] * 3
            assert not any(backend.on(disk).going for disk in ("one", "two", "warm"))
            assert (await backend.headroom()).sandboxes == 1

    with tempfile.TemporaryDirectory() as door:
        os.chmod(door, 0o755)
        asyncio.run(main(Path(door)))
    assert any("exceeded quota" in line for line in said) and not any("makes room" in line for line in said)
