"""The keys of `swarm.yaml` that say where model calls go, and who pays for them."""

import re
from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

from orchestrator.config.values import Section, Text, Url, Variable, matching

Cloud = Literal["bedrock", "vertex", "azure"]
Region = Annotated[str, AfterValidator(matching(r"[a-z0-9-]+", "give a region's id, such as us-east-1"))]
ProjectId = Annotated[str, AfterValidator(matching(r"[a-z0-9][a-z0-9.:-]*", "give the project's id, not its name"))]

E = TypeVar("E", bound="EndpointSettings")


class EndpointSettings(Section):
    model: Text | None = None
    base_url: Url | None = None
    key_env: Variable | None = None
    cloud: Cloud | None = None
    region: Region | None = None
    project: ProjectId | None = None

    def applied_to(self, base: E) -> E:
        """`base` with the keys that are given here. A new address inherits nothing of the old one's cloud."""
        if base.cloud and self.base_url and not (self.cloud or self.key_env):
            raise ValueError(
                f"beside this `base_url`, repeat `cloud: {base.cloud}` or give another provider's `key_env`"
            )
        moves = self.cloud or self.base_url
        dropped = ["base_url", "cloud", "region", "project"] if moves else []
        dropped += ["key_env"] if moves and (self.cloud or base.cloud) else []
        given = {key: value for key, value in self if value is not None and key in type(base).model_fields}
        return base.model_copy(update=dict.fromkeys(dropped) | given)

    def check_cloud(self, api: str | None) -> None:
        if api == "gemini" and (self.cloud or not re.fullmatch(r"[\w.-]+", self.model or "", re.ASCII)):
            raise ValueError("`api: gemini` needs a plain `model`, such as gemini-2.5-pro, and takes no `cloud`")
        if self.cloud == "bedrock" and not self.region:
            raise ValueError("`cloud: bedrock` needs `region`, such as `region: us-east-1`")
        if self.cloud == "vertex" and not self.project:
            raise ValueError("`cloud: vertex` needs `project`, the id of your Google Cloud project")
        if self.cloud == "vertex" and api == "openai":
            raise ValueError("`cloud: vertex` serves Anthropic's API. Use it with `cli: claude` or `api: anthropic`")
        if self.cloud == "azure" and not self.base_url:
            raise ValueError("`cloud: azure` needs `base_url`, such as https://NAME.openai.azure.com/openai/v1")
        if self.cloud and not self.model:
            raise ValueError(f"`cloud: {self.cloud}` needs `model`, spelled as that cloud spells it")
        if self.region and self.cloud not in ("bedrock", "vertex"):
            raise ValueError("`region` belongs to `cloud: bedrock` or `cloud: vertex`")
        if self.project and self.cloud != "vertex":
            raise ValueError("`project` belongs to `cloud: vertex`")

    def check_as_fallback_of(self, primary: Self) -> None:
        if self.applied_to(primary) == primary:
            raise ValueError("a fallback must differ from the first choice. Give it a `model`, `base_url` or `key_env`")
        host = urlsplit(self.base_url or "").hostname
        if host and host != urlsplit(primary.base_url or "").hostname and not (self.key_env or self.cloud):
            raise ValueError(f"give the fallback at {host} a `key_env`, so that it is not sent another provider's key")


Fallbacks = Annotated[
    tuple[EndpointSettings, ...], BeforeValidator(lambda value: [value] if isinstance(value, dict) else value)
]
