"""The kinds of value in `swarm.yaml`, each read as people write it."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from yarl import URL

from orchestrator.config import gitignore
from test_harness.units import SECONDS, quantity


def _with_unit(units: Mapping[str, float], examples: str) -> Callable[[object], float]:
    def parse(value: object) -> float:
        if (found := quantity(str(value), units)) is None:
            raise ValueError(f"write a number with its unit, such as {examples}")
        return found

    return parse


_SIZE_UNITS = {prefix + end: 1024**power for power, prefix in enumerate("kmg", 1) for end in ("", "b", "ib")}
_seconds = _with_unit(SECONDS, "90s, 10m or 2h")
_bytes = _with_unit(_SIZE_UNITS, "512m or 4g")


def percentage(value: object) -> float:
    text = re.sub(r"\s", "", str(value))
    # A bare 0.1 could mean a tenth of the suite, or a thousandth.
    if not re.fullmatch(r"\d+(\.\d+)?%|\d+", text) or not 0 < float(text.removesuffix("%")) <= 100:
        raise ValueError("write a percentage above 0 and up to 100, with its sign, such as 10%")
    return float(text.removesuffix("%"))


def _tolerance(value: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)?%?", text := re.sub(r"\s+%", "%", value.strip())):
        raise ValueError("write a share such as 5%, or a plain number in the command's own unit")
    return text


def amount(value: object) -> object:
    """Money and tokens, as people write them: $50, 1,000,000, 5M."""
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"\$? ?((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e\d{1,2})?) ?([kmb]?)", value.strip().lower())
    if not found:
        raise ValueError("write a number, such as 12.50, 1,000,000 or 5M")
    return float(Decimal(found[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[found[2]])


def switch(value: object) -> object:
    if value != "auto" and not isinstance(value, bool):
        raise ValueError("write true, false or auto")
    return value


def on_or_off(value: object) -> object:
    """For a section or a mapping: `true` takes its defaults, and `false` leaves it out."""
    return {} if value is True else None if value is False else value


def short_for(key: str) -> BeforeValidator:
    """Plain text stands for a section with just this key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def matching(pattern: str, remedy: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(remedy)
        return text

    return check


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _inside_repository(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not parts or path.startswith("/") or ".." in parts:
        raise ValueError("give a path inside the repository, relative to its top")
    return "/".join(parts)


def _http_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        raise ValueError("give a URL that starts with https:// or http://, with no password in it")
    try:
        URL(url)
    except ValueError as error:
        raise ValueError(f"this is not a URL: {error}") from None
    return url.rstrip("/")


def _host(host: str) -> str:
    if not re.fullmatch(r"((\*\.)?[\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d+)?", host):
        raise ValueError('give a host name, such as pypi.org, "*.crates.io" or mirror.example:8443')
    return host.lower()


_name = matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", "give a name of up to 40 letters, digits, `-`, `_` and `.`")
_variable = matching(r"[A-Za-z_][A-Za-z0-9_]*", "give the name of an environment variable, not its value")

Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Bytes = Annotated[int, BeforeValidator(lambda value: int(_bytes(value))), Field(gt=0)]
Dollars = Annotated[float | None, BeforeValidator(amount), Field(gt=0)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(listed)]
PathPatterns = Annotated[tuple[Annotated[Text, AfterValidator(gitignore.checked)], ...], BeforeValidator(listed)]
RepositoryPath = Annotated[str, AfterValidator(_inside_repository)]
Tolerance = Annotated[str, AfterValidator(_tolerance)]
Name = Annotated[str, AfterValidator(_name)]
Word = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]
Url = Annotated[str, AfterValidator(_http_url)]
Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], BeforeValidator(listed)]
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
