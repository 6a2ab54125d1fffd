"""An HTTP proxy to the hosts in `sandbox.allow`, and to no others."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress

import aiohttp
from aiohttp import web
from yarl import URL

from orchestrator.errors import Refusal
from orchestrator.journal.events import HostRefused
from orchestrator.text import one_line

_WEB_PORTS = (80, 443)
_MAX_REFUSALS_RECORDED = 200
HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade"}
HOP_HEADERS |= {"proxy-authorization", "proxy-connection"}
_TRANSLATED = [ipaddress.IPv6Network(network) for network in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]

Resolver = Callable[[str, int], Awaitable[list[str]]]


def is_allowed(allow: Sequence[str], host: str, port: int) -> bool:
    """An entry with no port opens 80 and 443. `*.example.org` opens the names below it, not example.org itself."""
    for entry in allow:
        name, only_port = re.split(r":(?=\d+$)|$", entry, maxsplit=1)
        name = name.strip("[]")
        name_fits = host.endswith(name[1:]) if name.startswith("*.") else host == name
        if name_fits and (port == int(only_port) if only_port else port in _WEB_PORTS):
            return True
    return False


def is_public(address: str) -> bool:
    """An IPv6 address can be an IPv4 one in disguise."""
    found = ipaddress.ip_address(address)
    if isinstance(found, ipaddress.IPv6Address):
        is_translated = any(found in network for network in _TRANSLATED)
        found = found.sixtofour or (ipaddress.IPv4Address(found.packed[-4:]) if is_translated else found)
    return found.is_global and not found.is_multicast


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class Hosts:
    def __init__(
        self, allow: Sequence[str], record: Callable[[HostRefused], None], resolve: Resolver = resolve
    ) -> None:
        self.allow, self._record, self._resolve = allow, record, resolve
        self._refused: set[str] = set()

    async def forward(self, request: web.BaseRequest, tell: Callable[[str], None]) -> web.StreamResponse:
        is_tunnel = request.method == "CONNECT"
        try:
            target = URL(f"https://{request.raw_path}" if is_tunnel else request.raw_path, encoded=True)
            host, port = (target.raw_host or "").lower(), target.port or 0
        except ValueError:
            raise Refusal("that is not a host and port.") from None
        try:
            addresses = await self._addresses(host, port)
            return await (_tunnel(request, addresses, port) if is_tunnel else _relay(request, target, addresses[0]))
        except Refusal as refusal:
            # Few clients show the body of a refused tunnel, and some not even the status line.
            tell(str(refusal))
            return web.Response(
                status=403, reason=str(refusal).encode("ascii", "replace").decode(), text=f"{refusal}\n"
            )
        except (OSError, UnicodeError, aiohttp.ClientError) as error:
            return web.Response(status=502, text=f"swarm could not reach {one_line(host)}: {error}\n")

    async def _addresses(self, host: str, port: int) -> list[str]:
        """Resolved once, here, so that the address that was checked is the one that is used."""
        if not is_allowed(self.allow, host, port):
            raise self._refuse(host, port, "it is not in `sandbox.allow`, which only the user can change")
        addresses = await self._resolve(host, port)
        permitted = [a for a in addresses if is_public(a) or is_allowed(self.allow, a, port)]
        if not permitted:
            raise self._refuse(host, port, f"it resolves to {addresses[0]}, a private address not in `sandbox.allow`")
        return permitted

    def _refuse(self, host: str, port: int, reason: str) -> Refusal:
        place = one_line(f"{host}:{port}")
        if place not in self._refused and len(self._refused) < _MAX_REFUSALS_RECORDED:
            self._refused.add(place)
            self._record(HostRefused(place, reason))
        return Refusal(f"swarm does not let this sandbox reach {place}: {reason}.")


async def _tunnel(request: web.BaseRequest, addresses: Sequence[str], port: int) -> web.StreamResponse:
    """What follows the request is not HTTP, so the connection is taken from aiohttp until it closes."""
    from_host, to_host = await _connect(addresses, port)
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


async def _connect(addresses: Sequence[str], port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), 10)
    return await asyncio.open_connection(addresses[-1], port)


async def _relay(request: web.BaseRequest, target: URL, address: str) -> web.StreamResponse:
    headers = {name: value for name, value in request.headers.items() if name.lower() not in {*HOP_HEADERS, "host"}}
    async with (
        aiohttp.ClientSession(auto_decompress=False, timeout=aiohttp.ClientTimeout(sock_connect=30)) as client,
        client.request(
            request.method,
            target.with_host(address),
            headers=headers | {"Host": target.raw_authority.rpartition("@")[2]},
            data=request.content if request.body_exists else None,
            allow_redirects=False,
            skip_auto_headers=("Accept-Encoding", "User-Agent"),
        ) as answer,
    ):
        kept = [(name, value) for name, value in answer.headers.items() if name.lower() not in HOP_HEADERS]
        response = web.StreamResponse(status=answer.status, headers=kept)
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            await response.write(chunk)
        return response
