"""The files through which a test runner can be told to skip, reorder or misreport the tests near them."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable

from orchestrator.rules.paths import folded

# Each is matched against the end of a folded path. What is left over is the folder that it rules.
_SETTINGS = re.compile(
    r"""(?P<folder>(?:.*/)??)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | (?:pytest|sitecustomize|usercustomize)(?:\.py|/__(?:init|main)__\.py)
        | \.cargo/config(?:\.toml)? | \.config/nextest\.toml | go\.work | ctestcustom\.(?:cmake|ctest)
        | \.mocharc\.\w+ | (?:jest|vitest|playwright|ava)\.(?:config|workspace)\.\w+ | \.taprc
        | \.rspec | phpunit(?:\.dist)?\.xml(?:\.dist)? | junit-platform\.properties | \.proverc
        | (?P<shared>pyproject\.toml | setup\.cfg | tox\.ini | package\.json)
    )""",
    re.VERBOSE | re.DOTALL,
)
_IN_A_FOLDER = ("/config.toml", "/nextest.toml", "/__init__.py")  # one for each folder named above


def folder_ruled_by(path: str) -> str | None:
    """With its final slash, or empty for the top. None if no runner reads this file."""
    if not (found := _SETTINGS.fullmatch(folded(path))):
        return None
    return "".join(f"{name}/" for name in path.split("/")[: found["folder"].count("/")])


def folder_ruled_through(link: str) -> str | None:
    """The same for a link, which may stand for a folder such as `.cargo`."""
    folders = (folder_ruled_by(link + rest) for rest in ("", *_IN_A_FOLDER))
    return next((folder for folder in folders if folder is not None), None)


def changes_settings(path: str, contents: Callable[[], tuple[bytes, bytes]]) -> bool:
    """Agents have to edit a manifest, so there only the runner's own section counts."""
    found = _SETTINGS.fullmatch(folded(path))
    if not found or not found["shared"]:
        return bool(found)
    before, after = (_section(found["shared"], content) for content in contents())
    return before != after


def _section(name: str, content: bytes) -> object:
    try:
        text = content.decode("utf-8-sig")
        if name == "pyproject.toml":
            return tomllib.loads(text).get("tool", {}).get("pytest")
        if name == "package.json":
            return {key: value for key, value in json.loads(text or "{}").items() if key in ("jest", "mocha", "ava")}
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {key: dict(parser[key]) for key in ("pytest", "tool:pytest") if key in parser}
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return content  # a runner's own parser may be more forgiving
