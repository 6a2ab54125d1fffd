"""The API server, through the official client. Objects stay the JSON that they are on the wire."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from kubernetes.aio import client, config

from orchestrator.cluster_env import NAMESPACE
from orchestrator.sandbox.contract import SandboxError
from orchestrator.text import one_line

PAUSES = (0.5, 1, 2, 4, 8, 15, 30, 30, 30)  # between tries, which outlasts a restart of the control plane
WATCH_SECONDS = 300

Json = dict[str, Any]


class ApiRefused(SandboxError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Kubernetes refuses: {one_line(message, 600)}")
        self.status = status


class KubernetesApi:
    def __init__(self, connection: client.ApiClient) -> None:
        self._connection, self._base = connection, f"/api/v1/namespaces/{os.environ[NAMESPACE]}"

    async def get(self, path: str, **query: str) -> Json:
        return await self._patiently("GET", path, query)

    async def create(self, path: str, manifest: Json) -> None:
        try:
            await self._patiently("POST", path, {}, manifest)
        except ApiRefused as refusal:
            if "already exists" not in str(refusal):  # which is how a try ends whose answer was lost
                raise

    async def delete(self, path: str, grace: int) -> None:
        try:
            await self._patiently("DELETE", path, {"gracePeriodSeconds": str(grace)})
        except ApiRefused as refusal:
            if refusal.status != 404:
                raise

    async def watch(self, path: str, since: str, hear: Callable[[Json, bool], None], **query: str) -> None:
        """Passes on each changed object, and whether it is deleted. Returns when the watch ends, for whatever cause."""
        query |= {"watch": "true", "resourceVersion": since, "timeoutSeconds": str(WATCH_SECONDS)}
        with suppress(aiohttp.ClientError, OSError, ValueError):
            async with await self._send("GET", path, query, None, WATCH_SECONDS + 30) as response:
                async for line in response.content:
                    if (event := json.loads(line)).get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                        return  # as when `since` has expired
                    hear(event["object"], event["type"] == "DELETED")

    async def _patiently(self, method: str, path: str, query: dict[str, str], body: Json | None = None) -> Json:
        for pause in (0, *PAUSES):
            await asyncio.sleep(pause)
            try:
                async with await self._send(method, path, query, body, 30) as response:
                    answer: Json = await response.json()
            except (aiohttp.ClientError, OSError, ValueError) as error:
                cause = str(error) or "it does not answer"
                continue
            if response.ok:
                return answer
            cause = answer.get("message", "")
            if response.status < 500 and response.status != 429 and answer.get("reason") != "Conflict":
                raise ApiRefused(response.status, cause)
        raise SandboxError(f"the Kubernetes API server cannot be used: {one_line(cause, 400)}")

    async def _send(
        self, method: str, path: str, query: dict[str, str], body: Json | None, seconds: float
    ) -> aiohttp.ClientResponse:
        request = await self._connection.param_serialize(
            method, f"{self._base}/{path}", query_params=list(query.items()), body=body, auth_settings=["BearerToken"]
        )
        response: aiohttp.ClientResponse = (
            await self._connection.call_api(*request, _request_timeout=aiohttp.ClientTimeout(seconds))
        ).response
        return response


@asynccontextmanager
async def connected() -> AsyncIterator[KubernetesApi]:
    settings = client.Configuration()
    if "KUBECONFIG" in os.environ:
        await config.load_kube_config(os.environ["KUBECONFIG"], client_configuration=settings)
    else:
        config.load_incluster_config(settings)
        keep_from_the_proxy(os.environ["KUBERNETES_SERVICE_HOST"])
    async with client.ApiClient(settings) as connection:
        yield KubernetesApi(connection)


def keep_from_the_proxy(host: str) -> None:
    """The client obeys the variables that are meant for the provider, and knows no address ranges in `NO_PROXY`."""
    if not proxy_bypass(host):
        os.environ["no_proxy"] = ",".join(filter(None, [getproxies().get("no"), host]))
