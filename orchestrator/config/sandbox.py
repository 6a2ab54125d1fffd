"""The keys under `sandbox`: what agents and tests run in, and what they can reach."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from orchestrator.config.values import (
    Bytes,
    Hosts,
    Name,
    RepositoryPath,
    Seconds,
    Section,
    Text,
    Url,
    Variable,
    Word,
    short_for,
    switch,
)
from orchestrator.plugins import BACKENDS

SandboxKind = Literal["auto", "docker", "bubblewrap", "kubernetes", "none"]


def _known_kind(kind: str) -> str:
    return BACKENDS.check(kind, besides=get_args(SandboxKind))


class Secret(Section):
    env: Variable | None = None
    file: Text | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.env) == bool(self.file):
            raise ValueError("give `env`, the name of a variable, or `file`, but not both")
        return self


class Dockerfile(Section):
    path: RepositoryPath = "Dockerfile"
    context: Annotated[RepositoryPath | None, BeforeValidator(lambda path: None if path in (".", "./") else path)] = (
        None
    )
    target: Name | None = None
    args: dict[Variable, Word] = {}
    secrets: dict[Name, Annotated[Secret, short_for("env")]] = {}


class Service(Section):
    """With `image` it is a container of its own. With only `command` it runs in the sandbox."""

    image: Text | None = None
    command: Text | None = None
    env: dict[Annotated[str, Field(pattern=r"^[\w.-]+$")], Word] = {}
    ready: Text
    timeout: Seconds = 60

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.image or self.command):
            raise ValueError("give an `image` or a `command`")
        return self


class Credential(Section):
    url: Url
    username: Text | None = None  # with none, the secret is a bearer token
    secret_env: Variable


class Cluster(Section):
    context: Text | None = None
    namespace: Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")] = "swarm"
    checkpoint: Annotated[Seconds, Field(ge=1)] = 120
    start_timeout: Annotated[Seconds, Field(ge=5)] = 600
    lost_after: Annotated[Seconds, Field(ge=5)] = 60
    require_policy: bool = True


class SandboxSettings(Section):
    kind: Annotated[str, AfterValidator(_known_kind)] = "auto"
    options: dict[str, JsonValue] = {}  # for a plug-in
    kubernetes: Cluster = Cluster()
    image: Text | None = None
    dockerfile: Annotated[Dockerfile | None, short_for("path")] = None
    services: dict[Name, Service] = {}
    credentials: tuple[Credential, ...] = ()
    setup: Text | None = None
    allow: Hosts = ()
    env: dict[Variable, Word] = {}
    fresh: bool = False
    memory: Bytes = 4 * 1024**3
    processes: int = Field(default=2048, ge=32)
    disk: Bytes = 50 * 1024**3
    min_free: Bytes = 1024**3
    relay: Annotated[bool | Literal["auto"], BeforeValidator(switch)] = "auto"
    log_size: Bytes = 64 * 1024**2
    frozen_after: Annotated[Seconds, Field(ge=5)] = 15

    @model_validator(mode="after")
    def _has_one_base(self) -> Self:
        if self.image and self.dockerfile:
            raise ValueError("give `image` or `dockerfile`, not both")
        return self

    @property
    def sidecars(self) -> dict[str, Service]:
        return {name: service for name, service in self.services.items() if service.image}
