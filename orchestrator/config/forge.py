"""The `forge` section of `swarm.yaml`: the repository on GitHub, GitLab or Gitea that a run works for."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from orchestrator.config.values import Seconds, Section, Text, Url, Variable, short_for

_PUBLIC_HOSTS = {"github": "https://github.com", "gitlab": "https://gitlab.com"}


class ForgeIssues(Section):
    label: Annotated[Text, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]


def _repository(path: str, info: ValidationInfo) -> str:
    parts = path.strip().strip("/").removesuffix(".git").split("/")
    if len(parts) < 2 or not all(re.fullmatch(r"[\w.-]+", part, re.ASCII) and part.strip(".") for part in parts):
        raise ValueError("write it as owner/name. The server's address belongs in `url`")
    if len(parts) > 2 and info.data.get("kind") != "gitlab":
        raise ValueError("write it as owner/name. Only GitLab has subgroups, and the server's address belongs in `url`")
    return "/".join(parts)


class ForgeSettings(Section):
    kind: Annotated[Literal["github", "gitlab", "gitea"], BeforeValidator(lambda value: str(value).lower())]
    repo: Annotated[str, AfterValidator(_repository)]
    url: Url = Field("", validate_default=True)  # of the web pages, whichever address was typed
    token_env: Variable = Field("", validate_default=True)
    issues: Annotated[ForgeIssues | None, short_for("label")] = None
    every: Seconds = 60
    open_pull_requests: bool = False  # for each task as it is done, without `swarm publish --pr`

    @field_validator("url", mode="before")
    @classmethod
    def _web_address(cls, typed: object, info: ValidationInfo) -> str:
        kind, url = info.data.get("kind", "github"), str(typed).strip()
        if not url:
            if kind not in _PUBLIC_HOSTS:
                raise ValueError("`kind: gitea` needs the server's address, such as https://gitea.example.com")
            return _PUBLIC_HOSTS[kind]
        if re.search(r"[?#]", url):
            raise ValueError("give the server's address with no `?` or `#` in it")
        url = url if "://" in url else f"https://{url}"
        page = re.escape(info.data.get("repo", ""))
        url = re.sub(rf"(?i)(?<!/)/(api/v\d|{page}(\.git)?)$", "", url.rstrip("/"))
        return re.sub(r"(?i)^https?://(?:api\.|www\.)?(git(?:hub|lab)\.com|[\w-]+\.ghe\.com)$", r"https://\1", url)

    @field_validator("token_env", mode="before")
    @classmethod
    def _usual_variable(cls, typed: object, info: ValidationInfo) -> object:
        return typed or f"{info.data.get('kind', 'forge').upper()}_TOKEN"
