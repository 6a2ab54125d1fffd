"""Reads the secrets that the door adds to requests for private packages."""

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from yarl import URL

from orchestrator.cluster_env import unset
from orchestrator.config.sandbox import Credential
from orchestrator.errors import SetupError


@dataclass(frozen=True)
class Login:
    url: URL  # it is for what lies below this
    variable: str
    secret: str = field(repr=False)
    authorization: str = field(repr=False)

    def is_in(self, text: str) -> bool:
        return self.secret in text or self.authorization.split()[1] in text


def read_logins(credentials: Sequence[Credential]) -> tuple[Login, ...]:
    return tuple(map(_login, credentials))


def _login(credential: Credential) -> Login:
    variable = credential.secret_env
    if not (secret := os.environ.get(variable, "").strip()):
        raise SetupError(unset(variable, f"Export the password or token for {credential.url} there."))
    if not secret.isprintable():
        raise SetupError(f"${variable} holds a line break or a control character. Export it again.")
    try:
        url = URL(credential.url)
    except ValueError as error:
        raise SetupError(f"sandbox.credentials: {credential.url} is not a URL: {error}.") from None
    pair = base64.b64encode(f"{credential.username}:{secret}".encode()).decode()
    return Login(url, variable, secret, f"Basic {pair}" if credential.username else f"Bearer {secret}")
