"""The way out of this machine: the user's proxy and certificates, from the usual variables."""

import asyncio
import os
import re
import ssl
from contextlib import suppress
from functools import cache, lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import TypedDict
from urllib.request import getproxies

import certifi
from aiohttp import BasicAuth, ClientHttpProxyError, ClientResponseError
from yarl import URL

from orchestrator.errors import SetupError

_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class RequestOptions(TypedDict):
    proxy: URL | None
    ssl: ssl.SSLContext | bool


def options_for(url: URL) -> RequestOptions:
    """What an aiohttp request needs to reach this URL from the user's network."""
    return {"proxy": proxy_for(url.scheme, url.host or ""), "ssl": trust() if url.scheme == "https" else True}


@lru_cache(maxsize=1024)
def proxy_for(scheme: str, host: str) -> URL | None:
    if not (proxy := getproxies().get(scheme)) or _is_exempt(host):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


def check_proxy_and_certificates() -> None:
    for scheme in ("http", "https"):
        try:
            is_usable = (proxy := proxy_for(scheme, "example.invalid")) is None or proxy.scheme in ("http", "https")
        except ValueError:
            is_usable = False
        if not is_usable:
            raise SetupError(f"${scheme}_proxy is not an http:// or https:// address, and swarm can use no other kind.")
    users_certificates()


@cache
def users_certificates() -> str:
    """Those that the user trusts beyond the system's. A proxy that inspects TLS needs them in the sandbox too."""
    bundles = []
    for path, variable in {os.environ[name]: name for name in _BUNDLES if os.environ.get(name)}.items():
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        except OSError as error:
            raise SetupError(f"${variable} names {path}, which holds no certificates ({error.strerror}).") from None
        # Only the certificates: such a file may hold a private key as well.
        bundles += re.findall(
            r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n?", Path(path).read_text("ascii", "ignore")
        )
    return "\n".join(dict.fromkeys(bundles))


@cache
def trust() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # python.org's Python for macOS comes with no others
    if own := users_certificates():
        context.load_verify_locations(cadata=own)
    return context


async def through(proxy: URL, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    reader, writer = await asyncio.open_connection(
        proxy.host, proxy.port, ssl=trust() if proxy.scheme == "https" else None
    )
    place, login = f"[{host}]:{port}" if ":" in host else f"{host}:{port}", BasicAuth.from_url(proxy)
    lines = [
        f"CONNECT {place} HTTP/1.1",
        f"Host: {place}",
        *([f"Proxy-Authorization: {login.encode()}"] if login else []),
    ]
    writer.write("\r\n".join([*lines, "", ""]).encode())
    try:
        async with asyncio.timeout(30):
            status = (await reader.readuntil(b"\r\n\r\n")).split()[1:2]
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, TimeoutError):
        status = []
    if status != [b"200"]:
        writer.close()
        raise ConnectionRefusedError(f"your proxy answered {b''.join(status).decode(errors='replace') or 'nothing'}")
    return reader, writer


def cause_of(error: Exception) -> str:
    """aiohttp's own words for a bad answer hold the address, which for a proxy has its password in it."""
    if isinstance(error, ClientResponseError):
        return f"your proxy answered {error.status}" if isinstance(error, ClientHttpProxyError) else "a bad answer"
    return str(error)


def _is_exempt(host: str) -> bool:
    """In the forms that people write in NO_PROXY: a name or what is below it, an address, or a network."""
    for entry in getproxies().get("no", "").lower().replace(",", " ").split():
        name = re.sub(r"^\*?\.|(?<=[^:]):\d+$", "", entry) if entry.count(":") < 2 else entry
        with suppress(ValueError):
            if ip_address(host) in ip_network(name, strict=False):
                return True
        if name == "*" or f".{host}".endswith(f".{name}"):
            return True
    return host in ("localhost", "127.0.0.1", "::1")
