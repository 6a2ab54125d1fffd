"""The keys of `swarm.yaml`, with their types and defaults."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

MAX_AGENTS = 1000

Api = Literal["anthropic", "openai"]
SandboxKind = Literal["auto", "docker", "bubblewrap", "kubernetes", "none"]


def _with_unit(units: dict[str, int], examples: str) -> Callable[[object], float]:
    def parse(value: object) -> float:
        text = re.sub(r"\s", "", str(value)).lower()
        parts = re.findall(r"(\d+(?:\.\d+)?)([a-z]+)", text)
        if not parts or "".join(map("".join, parts)) != text or any(unit not in units for _, unit in parts):
            raise ValueError(f"write a number with its unit, such as {examples}")
        return sum(float(number) * units[unit] for number, unit in parts)

    return parse


_TIME_UNITS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_SIZE_UNITS = {prefix + end: 1024**power for power, prefix in enumerate("kmg", 1) for end in ("", "b", "ib")}
_seconds = _with_unit(_TIME_UNITS, "90s, 10m or 2h")
_bytes = _with_unit(_SIZE_UNITS, "512m or 4g")


def _percentage(value: object) -> float:
    text = re.sub(r"\s", "", str(value))
    # A bare 0.1 could mean a tenth of the suite, or a thousandth.
    if not re.fullmatch(r"\d+(\.\d+)?%|\d+", text) or not 0 < float(text.removesuffix("%")) <= 100:
        raise ValueError("write a percentage above 0 and up to 100, with its sign, such as 10%")
    return float(text.removesuffix("%"))


def _tolerance(value: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)?%?", text := re.sub(r"\s+%", "%", value.strip())):
        raise ValueError("write a share such as 5%, or a plain number in the command's own unit")
    return text


def _ratchet_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise ValueError("give a name, on one line")
    return name


def _amount(value: object) -> object:
    """Money and tokens, as people write them: $50, 1,000,000, 5M."""
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"\$? ?((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e\d{1,2})?) ?([kmb]?)", value.strip().lower())
    if not found:
        raise ValueError("write a number, such as 12.50, 1,000,000 or 5M")
    return float(Decimal(found[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[found[2]])


def _switch(value: object) -> object:
    if value != "auto" and not isinstance(value, bool):
        raise ValueError("write true, false or auto")
    return value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _inside_repository(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not parts or path.startswith("/") or ".." in parts:
        raise ValueError("give a path inside the repository, relative to its top")
    return "/".join(parts)


def _http_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        raise ValueError("give a URL that starts with https:// or http://, with no password in it")
    return url.rstrip("/")


def _host(host: str) -> str:
    if not re.fullmatch(r"((\*\.)?[\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d+)?", host):
        raise ValueError('give a host name, such as pypi.org, "*.crates.io" or mirror.example:8443')
    return host.lower()


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give the name of an environment variable, not its value")
    return name


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Bytes = Annotated[int, BeforeValidator(lambda value: int(_bytes(value))), Field(gt=0)]
Dollars = Annotated[float | None, BeforeValidator(_amount), Field(gt=0)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
RepositoryPath = Annotated[str, AfterValidator(_inside_repository)]
Variable = Annotated[str, AfterValidator(_variable)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, settings: object) -> object:
        """A key with nothing after it, as when its lines are commented out, takes its default."""
        if not isinstance(settings, dict):
            return settings
        return {key: value for key, value in settings.items() if value is not None or key not in cls.model_fields}


class Goal(Section):
    outcome: str = ""
    verify: Texts = ()
    constraints: Texts = ()


class Agent(Section):
    cli: Literal["claude", "codex", "command"]
    model: Text | None = None
    command: Text | None = None
    api: Api | None = None
    base_url: Annotated[str, AfterValidator(_http_url)] | None = None
    key_env: Variable | None = None
    timeout: Seconds = 2 * 3600
    stall: Seconds = 10 * 60
    linger: Seconds = 10

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.cli == "command":
            if not self.command:
                raise ValueError("`cli: command` needs `command`, such as `command: sh agent.sh`")
            if (self.base_url or self.key_env) and not self.api:
                raise ValueError("`base_url` and `key_env` need `api: anthropic` or `api: openai`")
        elif self.command or self.api:
            raise ValueError(f"`command` and `api` belong to `cli: command`; remove them for `cli: {self.cli}`")
        elif self.model in ("sonnet", "opus", "haiku"):
            raise ValueError("`model` must be a full id, such as claude-sonnet-4-5: an alias can fall back to others")
        return self


class Sandbox(Section):
    kind: SandboxKind = "auto"
    image: Text | None = None
    setup: Text | None = None
    allow: Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], BeforeValidator(_listed)] = ()
    env: dict[Variable, str] = {}
    fresh: bool = False
    memory: Bytes = 4 * 1024**3
    processes: int = Field(default=2048, ge=32)
    disk: Bytes = 50 * 1024**3
    min_free: Bytes = 1024**3
    relay: Annotated[bool | Literal["auto"], BeforeValidator(_switch)] = "auto"
    log_size: Bytes = 64 * 1024**2
    frozen_after: Annotated[Seconds, Field(ge=5)] = 15


class Gate(Section):
    enabled: bool = True
    timeout: Seconds = 30 * 60
    wait: Seconds = 60
    max_push: Bytes = 100 * 1024**2
    batch: int = Field(default=64, ge=1)
    reruns: int = Field(default=20, ge=2, le=1000)
    sample: Annotated[float, BeforeValidator(_percentage)] = 100

    @property
    def is_sampled(self) -> bool:
        return self.sample < 100


class Hidden(Section):
    folder: Text | None = None
    tests: tuple[JsonValue, ...] = ()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.folder) != bool(self.tests):
            raise ValueError("give both `folder`, where the files are, and `tests`, the suites that run them")
        return self


class Ratchet(Section):
    name: Annotated[str, AfterValidator(_ratchet_name)]
    run: Text
    better: Literal["lower", "higher"] = "lower"
    tolerance: Annotated[str, AfterValidator(_tolerance)] = "0"


def _distinct(ratchets: tuple[Ratchet, ...]) -> tuple[Ratchet, ...]:
    if len({ratchet.name for ratchet in ratchets}) < len(ratchets):
        raise ValueError("two ratchets have the same name. Rename one")
    return ratchets


class Budget(Section):
    usd: Dollars = 50
    session_usd: Dollars = 20
    task_usd: Dollars = 50
    tokens: Annotated[int, BeforeValidator(_amount), Field(gt=0)] = 10**9
    hours: float = Field(default=8, gt=0)
    sessions: int = Field(default=200, gt=0)
    no_progress: int = Field(default=20, gt=0)

    @property
    def has_dollar_limit(self) -> bool:
        return bool(self.usd or self.session_usd or self.task_usd)

    def for_a_subscription(self) -> Self:
        """Its dollars are not real, so only the limits that the user wrote apply."""
        return self.model_copy(update=dict.fromkeys({"usd", "session_usd", "task_usd"} - self.model_fields_set))


class Price(Section):
    """Dollars for a million tokens. Cached tokens cost the same as input unless priced."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    cache_write_1h: float | None = Field(default=None, ge=0)


class Config(Section):
    goal: Annotated[Goal, BeforeValidator(lambda goal: {"outcome": goal} if isinstance(goal, str) else goal)] = Goal()
    tasks: RepositoryPath = "feature_list.json"
    prompt: RepositoryPath = "AGENT_PROMPT.md"
    spec: RepositoryPath | None = None
    agents: int = Field(default=4, ge=1, le=MAX_AGENTS)
    agent: Agent
    sandbox: Sandbox = Sandbox()
    tests: tuple[JsonValue, ...] = ()  # checked and run by the harness
    hidden: Hidden = Hidden()
    ratchets: Annotated[tuple[Ratchet, ...], AfterValidator(_distinct)] = ()
    protected: Texts = ()
    retired: Texts = ()
    gate: Gate = Gate()
    budget: Budget = Budget()
    prices: dict[str, Price] = {}
    attempts: int = Field(default=4, ge=1)
    unverified: Literal["accept", "hold"] = "hold"
    failure_tasks: bool = True
    without: Annotated[tuple[Literal["submodules", "lfs"], ...], BeforeValidator(_listed)] = ()
