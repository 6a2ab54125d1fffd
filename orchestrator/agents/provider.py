"""A provider: the address that model calls go to, and the key that pays for them."""

import os
import re
from dataclasses import dataclass, field, replace

from yarl import URL

from orchestrator.cluster_env import unset
from orchestrator.config.schema import Agent, Api
from orchestrator.errors import SetupError

SUBSCRIPTION_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
SHORTEST_SECRET = 12

_DEFAULT_URL = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
_DEFAULT_VARIABLE = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY"}
_LOGIN = re.compile(r"\{|sk-ant-ort|rt_")  # a whole credentials file, or a refresh token
_ROUTES = {
    "anthropic": ("v1/messages", "v1/messages/count_tokens"),
    "openai": ("v1/responses", "v1/chat/completions"),
    "gemini": ("v1*/models/*:generateContent", "v1*/models/*:streamGenerateContent", "v1*/models/*:countTokens"),
}
_PASTED_ROUTE = re.compile(r"/(messages|responses|chat/completions)$")  # consoles show the whole address
_VERSION = r"/v\d+[a-z0-9]*"


class CredentialsError(Exception):
    """A cloud's library could not supply or renew a credential."""


@dataclass(frozen=True)
class ProviderRequest:
    url: URL
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    def with_headers(self, headers: dict[str, str]) -> "ProviderRequest":
        return replace(self, headers=self.headers | headers)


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

    @property
    def payer(self) -> str:
        return f"the {'subscription' if self.is_subscription else 'key'} in ${self.key_env}"

    @property
    def address(self) -> str:
        """For messages. A query may hold a secret."""
        return self.base_url.partition("?")[0]

    @property
    def price_list(self) -> str | None:
        """Its id in genai-prices, where the address alone does not tell."""
        return None

    @property
    def surcharge(self) -> float:
        """What listed prices are multiplied by."""
        return 1

    @property
    def variables(self) -> tuple[str, ...]:
        """The environment variables that its credential may come from."""
        return (self.key_env,)

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.key,)

    def blanked(self, content: bytes) -> bytes:
        for secret in self.secrets:
            if len(secret) >= SHORTEST_SECRET:  # a local server's placeholder of a key may be an ordinary word
                content = content.replace(secret.encode(), b"[key]")
        return content

    def url(self, route: str) -> URL:
        """As each maker's SDK reads a base: OpenAI's includes its version, and the others' may leave it out."""
        base = URL(self.base_url)
        path = _PASTED_ROUTE.sub("", base.raw_path.rstrip("/"))
        has_version = path if self.api == "openai" else re.search(f"{_VERSION}$", path)
        tail = route.partition("/")[2] if has_version else route
        return base.with_path(f"{path}/{tail}", encoded=True, keep_query=True)

    def with_version(self) -> "Provider | None":
        """The other reading of an OpenAI base such as `https://openrouter.ai/api`, which leaves out its `/v1`."""
        base = URL(self.base_url)
        if self.api != "openai" or base.query or base.path == "/" or re.search(_VERSION, base.path):
            return None
        return replace(self, base_url=f"{self.base_url}/v1")

    def authorised(self, headers: dict[str, str]) -> dict[str, str]:
        bearer = {"authorization": f"Bearer {self.key}"}
        if self.is_subscription:
            betas = filter(None, [headers.get("anthropic-beta"), "oauth-2025-04-20"])
            return headers | bearer | {"anthropic-beta": ",".join(betas)}
        if self.api == "openai" or self.key_env == "ANTHROPIC_AUTH_TOKEN":
            return headers | bearer
        return headers | {"x-goog-api-key" if self.api == "gemini" else "x-api-key": self.key}

    def request(self, route: str, query: dict[str, str], headers: dict[str, str], body: bytes) -> ProviderRequest:
        """A call in this provider's form, with no credential yet. The caller's query cannot override the base's."""
        url = self.url(route)
        if self.api == "gemini":  # its query can set any field of the call, and the key
            query = {"alt": "sse"} if route.endswith(":streamGenerateContent") else {}
        return ProviderRequest(url.with_query(query | dict(url.query)), headers, body)

    async def signed(self, request: ProviderRequest) -> ProviderRequest:
        return request.with_headers(self.authorised(request.headers))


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
