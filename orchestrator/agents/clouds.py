"""Bedrock, Vertex and Azure as providers. Each maker's own library finds the credentials and renews them."""

import asyncio
import json
import logging
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import quote

from yarl import URL

from orchestrator.agents.provider import CredentialsError, Provider, ProviderRequest, provider_for
from orchestrator.config.schema import Agent, Api
from orchestrator.errors import SetupError
from orchestrator.text import one_line

LOGIN_SECONDS = 60

_issued: deque[str] = deque(maxlen=8)  # the latest short-lived tokens, which a provider's error might quote
# One thread for each cloud: not every library is thread-safe, and a slow login must hold up nothing else.
_threads = defaultdict[str, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1, "credentials"))


@dataclass(frozen=True)
class CloudProvider(Provider, ABC):
    """It uses the key in `key_env` if there is one, and otherwise the cloud's default credentials."""

    region: str = ""
    project: str = ""

    maker: ClassVar[str]
    library: ClassVar[str]
    public_variables: ClassVar[tuple[str, ...]] = ()
    secret_variables: ClassVar[tuple[str, ...]] = ()

    @property
    def payer(self) -> str:
        return super().payer if self.key else f"your {self.maker} login"

    @property
    def variables(self) -> tuple[str, ...]:
        return super().variables if self.key else (*self.public_variables, *self.secret_variables)

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.key, *_issued)

    async def signed(self, request: ProviderRequest) -> ProviderRequest:
        if self.key:
            return await super().signed(request)
        try:
            async with asyncio.timeout(LOGIN_SECONDS):
                token, headers = await asyncio.wrap_future(_threads[self.maker].submit(self.credential_for, request))
        except Exception as error:  # each library has errors of its own, and lets its transport's through
            cause = one_line(str(error), 400) or "it took too long"
            raise CredentialsError(f"{self.payer} could not be loaded: {cause}") from None
        if token not in _issued:
            _issued.append(token)
        return request.with_headers(headers)

    @abstractmethod
    def credential_for(self, request: ProviderRequest) -> tuple[str, dict[str, str]]:
        """The secret that the request will carry, and its headers. It may block on the network."""


@dataclass(frozen=True)
class Bedrock(CloudProvider):
    """Bedrock serves both makers' own APIs, so only the signature differs."""

    maker, library = "AWS", "botocore"
    public_variables = ("AWS_ACCESS_KEY_ID",)
    secret_variables = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

    @property
    def price_list(self) -> str:
        return "aws"

    def credential_for(self, request: ProviderRequest) -> tuple[str, dict[str, str]]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import NoCredentialsError

        if (found := _aws_session().get_credentials()) is None:
            raise NoCredentialsError
        credentials = found.get_frozen_credentials()
        service = "bedrock-mantle" if "bedrock-mantle" in (request.url.host or "") else "bedrock"
        signed = AWSRequest("POST", str(request.url), data=request.body)
        SigV4Auth(credentials, service, self.region).add_auth(signed)
        return credentials.token or "", {name.lower(): value for name, value in signed.headers.items()}


@dataclass(frozen=True)
class Vertex(CloudProvider):
    """Vertex takes the model in the path, and the API's version in the body."""

    maker, library = "Google Cloud", "google.auth.transport.requests"

    @property
    def price_list(self) -> str:
        return "google"

    @property
    def surcharge(self) -> float:
        return 1 if self.region == "global" else 1.1

    @property
    def address(self) -> str:
        """Each project and region has a quota of its own."""
        return f"{super().address}/projects/{self.project}/locations/{self.region}"

    def authorised(self, headers: dict[str, str]) -> dict[str, str]:
        return headers | {"authorization": f"Bearer {self.key}"}

    def request(self, route: str, query: dict[str, str], headers: dict[str, str], body: bytes) -> ProviderRequest:
        version = headers.get("anthropic-version", "2023-06-01").replace("2023-06-01", "vertex-2023-10-16")
        fields = json.loads(body) | {"anthropic_version": version}
        model = "count-tokens" if route.endswith("count_tokens") else quote(fields.pop("model"), safe="@")
        method = "streamRawPredict" if fields.get("stream") else "rawPredict"
        path = f"projects/{self.project}/locations/{self.region}/publishers/anthropic/models/{model}:{method}"
        return ProviderRequest(URL(self.base_url).joinpath(path, encoded=True), headers, json.dumps(fields).encode())

    def credential_for(self, request: ProviderRequest) -> tuple[str, dict[str, str]]:
        from google.auth.transport.requests import Request

        credentials, headers = _google_credentials(), dict[str, str]()
        if not credentials.valid:
            credentials.refresh(Request())
        credentials.apply(headers)
        return credentials.token, headers


@dataclass(frozen=True)
class Azure(CloudProvider):
    maker, library = "Azure", "azure.identity"
    public_variables = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID")
    secret_variables = ("AZURE_CLIENT_SECRET",)

    @property
    def price_list(self) -> str:
        return "azure"

    def authorised(self, headers: dict[str, str]) -> dict[str, str]:
        return headers | {"x-api-key" if self.api == "anthropic" else "api-key": self.key}

    def credential_for(self, request: ProviderRequest) -> tuple[str, dict[str, str]]:
        resource = "ai" if self.api == "anthropic" else "cognitiveservices"
        token = _azure_tokens(f"https://{resource}.azure.com/.default")()
        return token, {"authorization": f"Bearer {token}"}


CLOUDS: dict[str, type[CloudProvider]] = {"bedrock": Bedrock, "vertex": Vertex, "azure": Azure}


def cloud_provider_for(agent: Agent, api: Api) -> CloudProvider:
    assert agent.cloud
    kind, region = CLOUDS[agent.cloud], agent.region or "global"
    provider = kind(api, agent.base_url or _address(agent.cloud, api, region), "", "", region, agent.project or "")
    if agent.key_env:
        return replace(provider, key_env=agent.key_env, key=provider_for(agent, api).key)
    try:
        import_module(kind.library)
    except ImportError:
        remedy = f"Install it with `pip install '.[{agent.cloud}]'` in swarm's checkout, or name a key in `key_env`."
        raise SetupError(f"`cloud: {agent.cloud}` needs {kind.maker}'s library. {remedy}") from None
    logging.getLogger(kind.library.partition(".")[0]).addHandler(logging.NullHandler())  # its errors are reported
    return provider


def _address(cloud: str, api: Api, region: str) -> str:
    if cloud == "bedrock":
        return f"https://bedrock-runtime.{region}.amazonaws.com/{api}/v1"
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    return f"https://{hosts.get(region, f'{region}-aiplatform')}.googleapis.com/v1"


@cache
def _aws_session() -> Any:
    from botocore.session import Session

    return Session()


@cache
def _google_credentials() -> Any:
    from google.auth import default

    return default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]


@cache
def _azure_tokens(scope: str) -> Any:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    return get_bearer_token_provider(DefaultAzureCredential(), scope)
