"""Reads `swarm.yaml`, and words each mistake with its line."""

import difflib
import re
from collections.abc import Iterator, Sequence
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

CONFIG_FILE = "swarm.yaml"
MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000

M = TypeVar("M", bound=BaseModel)
Place = Sequence[str | int]


class _Loader(yaml.SafeLoader):
    """Numbers that YAML would respell, such as the version 3.10 or the mode 0755, stay as they were written."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> object:
        if node.tag.endswith((":int", ":float")) and re.fullmatch(r"\d+\.\d+0|0\d+", str(node.value)):
            return node.value
        return super().construct_object(node, deep)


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
        if len(content) > MAX_BYTES:
            raise SetupError(f"{name} is larger than {MAX_BYTES // 1024} KB. Move long text into the prompt.")
        try:
            document = yaml.compose(content, yaml.SafeLoader)
            if not isinstance(document, yaml.MappingNode):
                raise SetupError(f"{name} holds no settings. {if_empty}")
            self._document: yaml.Node = document
            self._check_shape()
            self._settings = yaml.load(content, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise SetupError(
                f"{name}:{line}: {error.problem}. Indent with spaces, and quote values that hold `: ` "
                "or start with `*` or `{`."
            ) from None
        except yaml.YAMLError:
            raise SetupError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
        except (RecursionError, ValueError) as error:
            raise SetupError(f"{name} cannot be read: {error}. Quote dates, and nest less deeply.") from None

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

    def _check_shape(self) -> None:
        """Refuse a key given twice, which YAML would settle silently, and aliases that multiply without end."""
        for count, node in enumerate(_walk(self._document)):
            if count > MAX_VALUES:
                raise SetupError(f"{self._name} expands to more than {MAX_VALUES} values. Use fewer aliases.")
            if isinstance(node, yaml.ScalarNode) and re.search("[\0\ud800-\udfff]", node.value):
                raise SetupError(
                    f"{self._name}:{node.start_mark.line + 1}: this value holds a NUL or half a character."
                )
            seen = set()
            for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
                if (name := str(key.value)) in seen:
                    raise SetupError(f"{self._name}:{key.start_mark.line + 1}: `{name}` is given twice. Keep one.")
                seen.add(name)


def _walk(node: yaml.Node) -> Iterator[yaml.Node]:
    yield node
    for child in node.value if isinstance(node, yaml.CollectionNode) else ():
        yield from _walk(child[1] if isinstance(child, tuple) else child)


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
    """Of the innermost section on the way to this place."""
    steps = iter(section)
    for step in steps:
        outer = model.model_fields[str(step)].annotation
        kinds = (*get_args(outer), *(inner for kind in get_args(outer) for inner in get_args(kind)), outer)
        model = next(kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel))
        if get_origin(outer) in (dict, tuple):
            next(steps, None)  # a name or a position
    return list(model.model_fields)
