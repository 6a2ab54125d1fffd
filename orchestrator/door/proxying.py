"""Carries a sandbox's request to a host: as a blind tunnel, or one HTTP request at a time."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress

import aiohttp
from aiohttp import web
from yarl import URL

from orchestrator.concurrency import task_group
from orchestrator.config.secrets import Login
from orchestrator.door import outbound

HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade"}
HOP_HEADERS |= {"proxy-authorization", "proxy-connection"}
_NOT_WITH_A_LOGIN = {"authorization", "x-http-method-override", "x-http-method", "x-method-override", "x-original-url"}


async def tunnel(
    request: web.BaseRequest, from_host: asyncio.StreamReader, to_host: asyncio.StreamWriter
) -> web.StreamResponse:
    """What follows the request is not HTTP, so the connection is taken from aiohttp until it closes."""
    if (transport := request.transport) is None:
        to_host.close()
        raise ConnectionResetError
    from_sandbox = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(from_sandbox)
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    to_sandbox = asyncio.StreamWriter(transport, protocol, from_sandbox, asyncio.get_running_loop())
    to_sandbox.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
    try:
        await asyncio.gather(_copy(from_sandbox, to_host), _copy(from_host, to_sandbox))
    finally:
        transport.close()
        request.protocol.connection_lost(None)
    return web.Response()


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while chunk := await source.read(64 * 1024):
            sink.write(chunk)
            await sink.drain()


async def connect(addresses: Sequence[str], port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(10):
                return await asyncio.open_connection(address, port)
    return await asyncio.open_connection(addresses[-1], port)


async def intercept(
    request: web.BaseRequest,
    identity: ssl.SSLContext,
    handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]],
) -> web.StreamResponse:
    """A tunnel that ends here, so that its requests can be read."""
    near, far = socket.socketpair()
    server = web.Server(handle, access_log=None)

    async def shake_hands() -> None:
        with suppress(OSError):  # the client learns of it through the tunnel
            await asyncio.get_running_loop().connect_accepted_socket(server, far, ssl=identity)

    async with task_group() as group:
        group.create_task(shake_hands())
        return await tunnel(request, *await asyncio.open_connection(sock=near))


async def relay(
    request: web.BaseRequest, target: URL, address: str | None, proxy: URL | None, login: Login | None
) -> web.StreamResponse:
    unsent = {*HOP_HEADERS, "host", *(_NOT_WITH_A_LOGIN if login else ())}
    headers = {name: value for name, value in request.headers.items() if name.lower() not in unsent}
    headers |= {"Host": target.host_port_subcomponent or ""} | ({"Authorization": login.authorization} if login else {})
    url, is_secure = target.with_host(address) if address else target, target.scheme == "https"
    async with (
        aiohttp.ClientSession(
            auto_decompress=False, timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=600)
        ) as client,
        client.request(
            request.method,
            url.with_user(None) if login else url,
            headers=headers,
            data=request.content if request.body_exists else None,
            allow_redirects=False,
            skip_auto_headers=("Accept-Encoding", "User-Agent"),
            server_hostname=target.raw_host if is_secure else None,
            **outbound.options_for(target) | {"proxy": proxy},
        ) as answer,
    ):
        if login and answer.status >= 400:  # its words might quote the credential
            hint = f" It may have refused the credential in ${login.variable}." * (answer.status in (401, 403))
            return web.Response(status=answer.status, text=f"{target.host} answered {answer.status}.{hint}\n")
        kept = [(name, value) for name, value in answer.headers.items() if name.lower() not in HOP_HEADERS]
        if login:  # a session's cookie is as good as the credential
            kept = [(name, value) for name, value in kept if name.lower() != "set-cookie" and not login.is_in(value)]
        response = web.StreamResponse(status=answer.status, headers=kept)
        await response.prepare(request)
        try:
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
        except (aiohttp.ClientError, TimeoutError):  # only a broken connection can now say that the body is not whole
            if request.transport:
                request.transport.abort()
        return response
