"""Gets a new Pod created, scheduled and started, and finds out whether it is fit for work."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from orchestrator.concurrency import at_most
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.errors import SetupError, SwarmError
from orchestrator.sandbox.contract import Purpose, SandboxError, SandboxSpec
from orchestrator.sandbox.kubernetes import manifests
from orchestrator.sandbox.kubernetes.api import ApiRefused, Json
from orchestrator.sandbox.kubernetes.capacity import RETRY_SECONDS, CapacityManager
from orchestrator.sandbox.kubernetes.manifests import Identity
from orchestrator.sandbox.kubernetes.pod_commands import PortProbe, answer, send_command
from orchestrator.sandbox.kubernetes.pods import Pod, Pods
from orchestrator.sandbox.toolkit import tools_version
from orchestrator.text import duration

QUOTA_SECONDS = 10  # for the quota to count a Pod that has just gone
POLICY_TRIES = 10  # a second apart: a new Pod may be up before its rules are


class Placer:
    template: Json
    door: str
    decoy: str

    def __init__(
        self, project: str, settings: SandboxSettings, clis: Collection[str], pods: Pods, say: Callable[[str], None]
    ) -> None:
        self._project, self._settings, self._clis, self._pods, self._say = project, settings, set(clis), pods, say
        self._cluster, self._tools = settings.kubernetes, tools_version()
        self.capacity = CapacityManager(pods, 3 * self._cluster.start_timeout, say)
        self._agents_turn = asyncio.Lock()  # so that one of them tries a full quota, and not a thousand
        self._has_worked = False
        self._said: set[str] = set()

    async def place(self, spec: SandboxSpec) -> None:
        """A Pod that is taken away before it is ready is asked for again."""
        while not ((pod := self._pods.on(spec.disk)) and pod.is_ready and not pod.going):
            await self._pods.remove_disk(spec.disk)
            try:
                if spec.purpose is Purpose.WORK:
                    async with self._agents_turn:
                        pod = await self._create(spec)
                else:
                    pod = await self._create(spec)
                await self._await_warden(pod)
                if not pod.going:
                    await self._examine(pod)
            except SwarmError:
                await self._pods.remove_disk(spec.disk)
                raise

    async def _create(self, spec: SandboxSpec) -> Pod:
        name = f"swarm-{spec.disk}-{secrets.token_hex(2)}"
        identity = Identity(name, self._project, spec.disk, secrets.token_hex(16), self.door)
        pod, began = Pod(identity, gives_way=spec.purpose is Purpose.WORK), time.monotonic()
        pod.is_gate = not spec.is_agent and not pod.gives_way
        pod.has_priority = pod.is_gate and not self.capacity.is_full
        while True:
            if pod.gives_way:
                await self.capacity.admit()
            try:
                await self._pods.create(pod, manifests.pod(self.template, identity, self._settings, pod.has_priority))
                return pod
            except ApiRefused as refusal:
                if pod.has_priority:  # a quota or a LimitRange may yet allow what the template requests
                    pod.has_priority = False
                    continue
                if not re.search("exceeded quota|status unknown for quota", str(refusal)):
                    raise self._failure(str(refusal)) from None
                await self._go_without(pod, str(refusal).replace(name, "…"), time.monotonic() - began, QUOTA_SECONDS)
            await asyncio.sleep(RETRY_SECONDS)

    async def _await_warden(self, pod: Pod) -> None:
        began = scheduled = time.monotonic()
        while not (pod.connection or pod.going):
            pod_status, now = pod.status, time.monotonic()
            if pod.has_priority and pod_status.unschedulable and not pod_status.is_scheduled:
                self.capacity.note_full(pod)  # so the next requests only what the template does
                pod.become(replace(pod_status, leaving="it requested too much"))
            elif not pod_status.is_scheduled:  # an autoscaler may yet bring a node
                scheduled, cause = now, pod_status.unschedulable or "the scheduler has not looked at it"
                patience = self._cluster.start_timeout / 5
                await self._go_without(pod, cause, now - began, patience, is_news=bool(pod_status.unschedulable))
            elif pod_status.broken and not self._has_worked:
                raise self._failure(f"a sandbox's Pod fails: {pod_status.broken}")
            elif now - scheduled > self._cluster.start_timeout:
                cause = (
                    pod_status.broken or "See `kubectl get events`, and check that Pods can reach the door's Service."
                )
                raise self._failure(f"a Pod has not reported within `sandbox.kubernetes.start_timeout`. {cause}")
            elif pod_status.broken:
                self._note(f"Note: a sandbox's Pod fails, and is being tried again: {pod_status.broken}")
            await at_most(RETRY_SECONDS, pod.until(lambda: pod.connection or pod.going))
        if pod.status.gone:  # as when a node turns it down, and may do so again
            await asyncio.sleep(RETRY_SECONDS)

    async def _go_without(self, pod: Pod, cause: str, waited: float, patience: float, is_news: bool = True) -> None:
        """An agent waits for room for as long as some other agent has it. So do the gate's Pods, among themselves."""
        if is_news:
            self.capacity.note_full(pod)
        if pod.is_gate:
            others_work = (
                is_news and await self.capacity.reuse_the_gates_room()
            ) or self.capacity.is_the_gate_at_work()
        else:
            others_work = pod.gives_way and any(other.is_ready for other in self.capacity.agents())
        if others_work:
            pod.alone_since = waited
        if waited - pod.alone_since > self._cluster.start_timeout:
            limit = duration(self._cluster.start_timeout)
            raise self._failure(f"the cluster has had no room for a Pod in {limit}. {cause}")
        if is_news:
            self._note(f"Note: a Pod waits for room. {cause}")
        if waited - pod.alone_since > patience and not others_work:
            await (self.capacity.drop_caches() if pod.gives_way else self.capacity.make(patience))

    async def _examine(self, pod: Pod) -> None:
        assert pod.connection
        clis = pod.connection.hello.get("clis", [])
        if pod.connection.hello.get("tools") != self._tools or any(cli not in clis for cli in self._clis):
            raise self._failure(
                "the sandbox image was built for another swarm or agent CLI. Run `swarm cluster prepare`, and apply it."
            )
        if self._cluster.require_policy and not await self._is_fenced_in(pod):
            raise self._failure(
                f"the NetworkPolicy is not enforced: a sandbox reached {self.decoy}, which is not the door. "
                "Use a network plugin that enforces policies, and remove any that lets these Pods out."
            )
        pod.is_ready = self._has_worked = True

    async def _is_fenced_in(self, pod: Pod) -> bool:
        for _ in range(POLICY_TRIES):
            connection = await send_command(pod, self._cluster.lost_after, do="knock", address=self.decoy)
            if (probe := await answer(connection, PortProbe, self._cluster.lost_after)) and not probe.is_open:
                return True
            await asyncio.sleep(1)
        return False

    def _failure(self, message: str) -> SwarmError:
        """With the first Pod it is the set-up that is wrong. Later it may be one node, and worth another try."""
        return (SandboxError if self._has_worked else SetupError)(message)

    def _note(self, text: str) -> None:
        if (kind := re.sub(r"\d+|swarm-[\w-]+", "", text)) not in self._said:
            self._said.add(kind)
            self._say(text)
