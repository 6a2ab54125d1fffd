"""Listens on the door's socket, checks each request's token, and routes it. `routes.py` lists the routes."""

import asyncio
import base64
import inspect
import logging
import os
import resource
import sqlite3
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.http import RawRequestMessage
from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import to_json

from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.git_http import GitService
from orchestrator.door.host_proxy import HostProxy
from orchestrator.door.rate_limits import LimitExceeded, TokenBucket
from orchestrator.door.routes import LFS_GET, route_of, traffic_of
from orchestrator.door.timed_semaphore import TimedSemaphore
from orchestrator.door.tokens import Handler, Permissions, TokenRegistry
from orchestrator.errors import Refusal, SwarmError
from orchestrator.text import one_line, printable

FETCH_SECONDS = 2  # for which one fetch can hold up the next
MOST_FETCHES = 8  # in a Pod, the cores that are counted are the node's
MAX_OPEN_FILES = 10_240 if sys.platform == "darwin" else 65_536  # an agent takes three, and in a cluster ten

_log = logging.getLogger(__name__)


class Door:
    def __init__(self, tokens: TokenRegistry, git: GitService, hosts: HostProxy, gateway: Gateway | None) -> None:
        self._tokens, self._git, self._hosts, self._gateway = tokens, git, hosts, gateway
        self._fetches = TimedSemaphore(min(MOST_FETCHES, 2 * (os.cpu_count() or 1)), FETCH_SECONDS)

    @asynccontextmanager
    async def open(self, socket: Path) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))

        def request(message: RawRequestMessage, *parts: Any) -> web.BaseRequest:
            size = traffic_of(message.method, message.path).value.size or 1  # the others are streamed
            return web.BaseRequest(message, *parts, loop=loop, client_max_size=size)  # type: ignore[misc]

        server = web.Server(self._handle, request_factory=request, access_log=None, logger=_log)
        runner = web.ServerRunner(server, shutdown_timeout=0.2)
        await runner.setup()
        try:
            await web.UnixSite(runner, socket, backlog=1024).start()
            socket.chmod(0o666)  # Sandboxes run as another user. The folder above keeps everyone else out.
            yield
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        began, response = time.monotonic(), await self._answer(request)
        if _log.isEnabledFor(logging.DEBUG) and (request.path != "/call/pulse" or response.status != 200):
            route = route_of(request.raw_path)
            _log.debug("%s %s: %d in %.3f s", request.method, route, response.status, time.monotonic() - began)
        return response

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        is_for_proxy = request.method == "CONNECT" or not request.raw_path.startswith("/")
        permissions = self._tokens.find(_proxy_token(request) if is_for_proxy else _token(request))
        if is_for_proxy and permissions is None:  # some clients send their password only when asked
            return web.Response(
                status=407, headers={"Proxy-Authenticate": 'Basic realm="swarm"', "Connection": "close"}
            )
        try:
            if permissions is None:
                raise Refusal("this token is not valid: its session has ended.")
            permissions.on_use()
            traffic = traffic_of(request.method, request.raw_path)
            with permissions.quotas.setdefault(traffic, TokenBucket(traffic.value)).taken(request.content_length):
                if not is_for_proxy:
                    return await self._route(request, permissions)
                if not permissions.hosts:
                    raise Refusal("this token may not reach any host.")
                return await self._hosts.forward(request, permissions.tell)
        except LimitExceeded as excess:
            return web.Response(status=excess.status, text=f"{excess}\n")
        except Refusal as refusal:
            return web.Response(status=403, text=printable(str(refusal)) + "\n")
        except ConnectionError:
            return web.Response(status=499)  # the sandbox went away
        except (SwarmError, OSError, sqlite3.OperationalError) as error:  # such as a full disk
            return web.Response(status=503, text=f"swarm cannot do that now: {one_line(str(error))}\n")

    async def _route(self, request: web.BaseRequest, permissions: Permissions) -> web.StreamResponse:
        oid = request.path.removeprefix(LFS_GET.path)
        match request.raw_path.partition("?")[0].split("/", 2)[1:]:
            case ["call", name] if name in permissions.calls:
                return await _call(permissions.calls[name], await request.read())
            case ["git", "info/refs"] if request.query.get("service") == "git-receive-pack" and permissions.push:
                return self._git.offer_push(permissions.has)
            case ["git", "git-receive-pack"] if permissions.push:
                return await self._git.receive(request, permissions.push, permissions.has)
            case ["git", "info/refs"] if request.query.get("service") == "git-upload-pack" and permissions.fetch:
                return await self._git.offer_fetch(request)
            case ["git", "git-upload-pack"] if permissions.fetch:
                async with nullcontext() if permissions.goes_first else self._fetches.passed():
                    return await self._git.upload(request, permissions.has)
            case ["git", "submodules/info/refs"] if permissions.fetch:
                return await self._git.offer_submodules(request)
            case ["git", "submodules/git-upload-pack"] if permissions.fetch:
                async with nullcontext() if permissions.goes_first else self._fetches.passed():
                    return await self._git.upload_submodule(request)
            case ["git", "lfs/objects/batch"] if permissions.fetch or permissions.push:
                return await self._git.lfs.batch(request)
            case ["git", _] if oid != request.path and request.method == "GET" and permissions.fetch:
                return await self._git.lfs.download(oid)
            case ["git", _] if oid != request.path and request.method == "PUT" and permissions.push:
                return await self._git.lfs.upload(request, oid)
            case ["output"] if permissions.output:
                await permissions.output(request.content.iter_any())
                return web.json_response(None)
            case ["model", route] if permissions.model_for is not None and self._gateway:
                return await self._gateway.forward(request, route, permissions.model_for, permissions.on_use)
        raise Refusal(f"this token may not use {one_line(request.path)}. Its session may have ended.")


async def _call(call: Handler, body: bytes) -> web.Response:
    """A call's JSON body is checked against the signature of the method that answers it."""
    try:
        arguments = _arguments_of(getattr(call, "__func__", call)).model_validate_json(body or b"{}")
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refusal(f"bad request: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    return web.Response(body=to_json(await call(**dict(arguments))), content_type="application/json")


@cache
def _arguments_of(function: Callable[..., object]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    }
    return create_model("Arguments", **fields)


def _token(request: web.BaseRequest) -> str:
    given = (request.headers.get(name, "") for name in ("Authorization", "x-api-key", "x-goog-api-key"))
    return next(filter(None, given), "").removeprefix("Bearer ")


def _proxy_token(request: web.BaseRequest) -> str:
    with suppress(ValueError):
        credentials = base64.b64decode(request.headers.get("Proxy-Authorization", "").removeprefix("Basic "))
        return credentials.decode().partition(":")[2]
    return ""
