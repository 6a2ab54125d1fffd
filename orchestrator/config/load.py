"""Reads `swarm.yaml`, and words each mistake with its line."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.roles import SHIPPED_ROLES
from orchestrator.text import one_line
from test_harness.config import ConfigError, parse_suites
from test_harness.yaml_text import MAX_BYTES, YamlError, read_yaml

CONFIG_FILE = "swarm.yaml"

M = TypeVar("M", bound=BaseModel)
Place = Sequence[str | int]


def load_config(root: Path) -> Config:
    try:
        with (root / CONFIG_FILE).open("rb") as file:
            return parse_config(file.read(MAX_BYTES + 1))
    except FileNotFoundError:
        raise SetupError(f"there is no {CONFIG_FILE} in {root}. Run `swarm init` to write one.") from None


def parse_config(content: bytes) -> Config:
    file = SettingsFile(CONFIG_FILE, content, "It needs at least `agent: {cli: claude}`.")
    config = file.read_as(Config)
    file.check_suites(["tests"], config.tests)
    file.check_suites(["hidden", "tests"], config.hidden.tests)
    if not config.gate.enabled and (config.hidden.tests or config.ratchets):
        raise file.mistake(("gate", "enabled"), "`hidden` and `ratchets` need the gate. Remove them too.")
    if config.goal.conditions and not config.judge:
        raise file.mistake(("goal", "conditions"), "only a judge can decide these. Add `judge: {model: …}`.")
    for name in config.team:
        try:
            config.agent_of(name).check()
        except ValueError as error:
            raise file.mistake(("roles", name) if name in config.roles else (name,), f"{error}.") from None
    for name, role in config.roles.items():
        if not (role.agents or role.prompt or name in SHIPPED_ROLES):
            raise file.mistake(("roles", name), f"give it a `prompt` file, or use one of {', '.join(SHIPPED_ROLES)}.")
    return config


class SettingsFile:
    def __init__(self, name: str, content: bytes, if_empty: str) -> None:
        self._name = name
        try:
            self._settings, document = read_yaml(content)
        except YamlError as error:
            raise SetupError(one_line(error.in_file(name), 500)) from None
        if not isinstance(document, yaml.MappingNode):
            raise SetupError(f"{name} holds no settings. {if_empty}")
        self._document: yaml.Node = document

    def read_as(self, model: type[M]) -> M:
        try:
            return model.model_validate(self._settings)
        except ValidationError as error:
            problems = [str(self.mistake(problem["loc"], _explain(model, problem))) for problem in error.errors()]
            raise SetupError("\n".join(problems[:10])) from None

    def check_suites(self, place: Place, suites: Sequence[object]) -> None:
        try:
            parse_suites(list(suites))
        except ConfigError as error:
            raise self.mistake((*place, *error.path), error.message) from None

    def mistake(self, place: Place, message: str) -> SetupError:
        node, place = self._document, [step for step in place if step != "[key]"]
        line = node.start_mark.line
        for step in place:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == step:
                        node, line = value, key.start_mark.line
        return SetupError(one_line(f"{self._name}:{line + 1}: {'.'.join(map(str, place))}: {message}", 500))


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    *section, key = problem["loc"]
    match problem["type"]:
        case "extra_forbidden":
            nearest = difflib.get_close_matches(str(key), _keys_of(model, section), n=1, cutoff=0)
            return f"unknown key. The nearest known key is `{nearest[0]}`."
        case "missing":
            return "this key is required."
        case "model_type":
            return f"expected keys under it, such as `{_keys_of(model, problem['loc'])[0]}: …`."
        case "string_type":
            return "expected text. Put the value in quotes."
        case "tuple_type":
            return "expected a list. Start each entry with `- `."
    return problem["msg"].removeprefix("Value error, ") + "."


def _keys_of(model: type[BaseModel], section: Place) -> list[str]:
    """Of the innermost section on the way to this place, required keys first."""
    steps = iter(section)
    for step in steps:
        outer = model.model_fields[str(step)].annotation
        kinds = (*get_args(outer), *(inner for kind in get_args(outer) for inner in get_args(kind)), outer)
        model = next(kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel))
        if get_origin(outer) in (dict, tuple):
            next(steps, None)  # a name or a position
    return sorted(model.model_fields, key=lambda key: not model.model_fields[key].is_required())
