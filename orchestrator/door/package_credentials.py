"""Which requests get the user's credentials, and the certificates with which the door can see them to add them."""

import ssl
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from yarl import URL

from orchestrator.config.secrets import Login

if TYPE_CHECKING:
    import trustme

_GIT_FETCH = ("POST", "application/x-git-upload-pack-request")


def guards(logins: Sequence[Login], target: URL) -> bool:
    """Whether some credential is for this host."""
    return any(_place(login.url) == _place(target) for login in logins)


def login_for(logins: Sequence[Login], method: str, target: URL, content_type: str = "") -> Login | None:
    """Only for reading, and only below the credential's URL, so that it cannot publish, push, or open anything else."""
    path = unquote(unquote(target.raw_path))
    is_fetch = target.raw_path_qs.endswith("/git-upload-pack") and not target.raw_query_string
    is_reading = method in ("GET", "HEAD") or (is_fetch and (method, content_type) == _GIT_FETCH)
    is_plain = not any(mark in path for mark in ("/..", "\\", ";", "\0"))
    if not is_reading or not is_plain or "git-receive-pack" in unquote(target.raw_query_string):
        return None
    fitting = (
        login
        for login in logins
        if _place(login.url) == _place(target)
        and f"{path}/".startswith(tuple(f"{login.url.path.rstrip('/')}{end}/" for end in ("", ".git")))
    )
    return max(fitting, key=lambda login: len(login.url.path), default=None)


def _place(url: URL) -> tuple[str, str, int | None]:
    return url.scheme, (url.raw_host or "").lower(), url.port


@cache
def _authority() -> "trustme.CA":
    """Its key never leaves this process, and only sandboxes trust it."""
    import trustme  # slow to load, and most runs have no credentials

    return trustme.CA(organization_name="swarm", organization_unit_name="the door")


def certificate() -> str:
    return _authority().cert_pem.bytes().decode()


@cache
def posing_as(host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _authority().issue_cert(host).configure_cert(context)
    return context
