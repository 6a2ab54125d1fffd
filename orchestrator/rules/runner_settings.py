"""The files through which a test runner can be told to skip, reorder or misreport the tests near them."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Sequence
from functools import reduce

from orchestrator.rules.paths import folded

# Each is matched against the end of a folded path. What is left over is the folder that it rules.
_SETTINGS = re.compile(
    r"""(?P<folder>(?:.*/)??)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | (?:pytest|sitecustomize|usercustomize)(?:\.py|/__(?:init|main)__\.py)
        | \.cargo/config(?:\.toml)? | \.config/nextest\.toml | go\.work | ctestcustom\.(?:cmake|ctest)
        | \.mocharc\.\w+ | (?:jest|vite|vitest|playwright|ava)\.(?:config|workspace)\.\w+ | \.taprc | bunfig\.toml
        | \.mvn/(?:maven|jvm)\.config
        | \.rspec(?:-local)? | phpunit(?:\.dist)?\.xml(?:\.dist)? | junit-platform\.properties | \.proverc
        | (?P<shared>pyproject\.toml | setup\.cfg | tox\.ini | package\.json)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SECTIONS = ("tool.pytest", "pytest", "tool:pytest", "jest", "mocha", "ava")
_IN_A_FOLDER = ("/config.toml", "/nextest.toml", "/maven.config", "/__init__.py")  # one for each folder named above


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
    return changes_sections(found["shared"], _SECTIONS, *contents())


def changes_sections(name: str, sections: Sequence[str], before: bytes, after: bytes) -> bool:
    """A section of TOML or JSON is a dotted path. One of an INI file includes those such as `mypy-tests.*`."""
    old, new = (_sections(name, sections, content) for content in (before, after))
    return old != new and (bool(before) or new != {"lints": {"workspace": True}})  # as a new crate inherits them


def _sections(name: str, sections: Sequence[str], content: bytes) -> object:
    try:
        text = content.decode("utf-8-sig")
        if name.endswith((".toml", ".json")):
            document = tomllib.loads(text) if name.endswith(".toml") else json.loads(text or "{}")
            found = {
                path: reduce(lambda table, key: table.get(key, {}), path.split("."), document) for path in sections
            }
            return {path: value for path, value in found.items() if value != {}}
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {key: dict(parser[key]) for key in parser if re.split("[-.]", key)[0] in sections}
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return content  # a tool's own parser may be more forgiving
