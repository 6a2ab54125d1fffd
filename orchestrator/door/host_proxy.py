"""An HTTP proxy to the hosts in `sandbox.allow` and `sandbox.credentials`, and to no others."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Sequence

import aiohttp
from aiohttp import web
from yarl import URL

from orchestrator.config.secrets import Login
from orchestrator.door import outbound, package_credentials, proxying
from orchestrator.errors import Refusal
from orchestrator.journal.events import HostRefused
from orchestrator.text import one_line

_WEB_PORTS = (80, 443)
_MAX_REFUSALS_RECORDED = 200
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


class HostProxy:
    def __init__(
        self, allow: Sequence[str], record: Callable[[HostRefused], None], resolve: Resolver = resolve
    ) -> None:
        self.allow, self._record, self._resolve = allow, record, resolve
        self.logins: Sequence[Login] = ()
        self._refused: set[str] = set()

    async def forward(self, request: web.BaseRequest, tell: Callable[[str], None]) -> web.StreamResponse:
        try:
            target = URL(
                f"https://{request.raw_path}" if request.method == "CONNECT" else request.raw_path, encoded=True
            )
            host, port = (target.raw_host or "").lower(), target.port or 0
        except ValueError:
            raise Refusal("that is not a host and port.") from None
        return await self._serve(request, target, host, port, tell)

    async def _serve(
        self, request: web.BaseRequest, target: URL, host: str, port: int, tell: Callable[[str], None]
    ) -> web.StreamResponse:
        proxy, is_guarded = outbound.proxy_for(target.scheme, host), package_credentials.guards(self.logins, target)

        async def inner(request: web.BaseRequest) -> web.StreamResponse:
            if request.method == "CONNECT" or not request.raw_path.startswith("/"):
                return web.Response(status=400)
            return await self._serve(
                request, URL(f"{target.origin()}{request.raw_path}", encoded=True), host, port, tell
            )

        try:
            if request.method == "CONNECT" and is_guarded:
                return await proxying.intercept(request, package_credentials.posing_as(host), inner)
            if login := package_credentials.login_for(self.logins, request.method, target, request.content_type):
                return await proxying.relay(request, target, None, proxy, login)
            if is_guarded and not is_allowed(self.allow, host, port):
                raise self._refuse(host, port, "its credential is only for reading, and only below its `url`")
            addresses = await self._addresses(host, port, is_proxied=bool(proxy))
            if request.method != "CONNECT":
                return await proxying.relay(request, target, None if proxy else addresses[0], proxy, None)
            opened = await (outbound.through(proxy, host, port) if proxy else proxying.connect(addresses, port))
            return await proxying.tunnel(request, *opened)
        except Refusal as refusal:
            # Few clients show the body of a refused tunnel, and some not even the status line.
            tell(str(refusal))
            return web.Response(
                status=403, reason=str(refusal).encode("ascii", "replace").decode(), text=f"{refusal}\n"
            )
        except (OSError, UnicodeError, aiohttp.ClientError) as error:
            return web.Response(
                status=502, text=f"swarm could not reach {one_line(host)}: {outbound.cause_of(error)}\n"
            )

    async def _addresses(self, host: str, port: int, is_proxied: bool) -> list[str]:
        """Resolved once, here, so that the address that was checked is the one that is used."""
        if not is_allowed(self.allow, host, port):
            raise self._refuse(host, port, "it is not in `sandbox.allow`, which only the user can change")
        try:
            addresses = await self._resolve(host, port)
        except socket.gaierror:
            if is_proxied:  # only the proxy can look up outside names
                return []
            raise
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
