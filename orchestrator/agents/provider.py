"""The one endpoint that model calls go to, and the one key that pays for them."""

import os
import re
from dataclasses import dataclass, field

from yarl import URL

from orchestrator.config.schema import Agent, Api
from orchestrator.errors import SetupError
from orchestrator.whereabouts import unset

SUBSCRIPTION_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"

_DEFAULT_URL = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
_DEFAULT_VARIABLE = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
SHORTEST_SECRET = 12
_LOGIN = re.compile(r"\{|sk-ant-ort|rt_")  # a whole credentials file, or a refresh token
_ROUTES = {"anthropic": ("v1/messages", "v1/messages/count_tokens"), "openai": ("v1/responses", "v1/chat/completions")}


@dataclass(frozen=True)
class Provider:
    api: Api
    base_url: str
    key_env: str
    key: str = field(repr=False)

    @property
    def routes(self) -> tuple[str, ...]:
        return _ROUTES[self.api]

    @property
    def is_subscription(self) -> bool:
        return self.key_env == SUBSCRIPTION_VARIABLE or self.key.startswith("sk-ant-oat")

    def blanked(self, content: bytes) -> bytes:
        """A local server's placeholder of a key may be an ordinary word, and is no secret."""
        return content.replace(self.key.encode(), b"[key]") if len(self.key) >= SHORTEST_SECRET else content

    def url(self, route: str) -> URL:
        """People write the base with or without its `/v1`."""
        return URL(self.base_url.removesuffix("/v1")) / route

    def authorised(self, headers: dict[str, str]) -> dict[str, str]:
        bearer = {"authorization": f"Bearer {self.key}"}
        if self.is_subscription:
            betas = filter(None, [headers.get("anthropic-beta"), "oauth-2025-04-20"])
            return headers | bearer | {"anthropic-beta": ",".join(betas)}
        if self.api == "openai" or self.key_env == "ANTHROPIC_AUTH_TOKEN":
            return headers | bearer
        return headers | {"x-api-key": self.key}


def key_variable(api: Api) -> str:
    return _DEFAULT_VARIABLE[api]


def provider_for(agent: Agent, api: Api) -> Provider:
    """Reads the one named variable. No other key or endpoint in the user's shell is ever looked at."""
    variable = agent.key_env or key_variable(api)
    key = os.environ.get(variable, "").strip()
    if not key:
        raise SetupError(unset(variable, f"Export your {api} key there, or name another in `agent.key_env`."))
    if _LOGIN.match(key) or (key.startswith("eyJ") and not agent.base_url):
        raise SetupError(
            f"${variable} holds a login, which expires, and logs out whoever else uses it when it is renewed. "
            "Use an API key, or a long-lived token from `claude setup-token`."
        )
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"${variable} holds characters that no key has. Export it again, with nothing around it.")
    return Provider(api, agent.base_url or _DEFAULT_URL[api], variable, key)
