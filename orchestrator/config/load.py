"""Reads `swarm.yaml`, and words each mistake with its line."""

import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.text import one_line
from test_harness.config import ConfigError, parse_suites

CONFIG_FILE = "swarm.yaml"
MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000

Place = Sequence[str | int]


def load_config(root: Path) -> Config:
    try:
        with (root / CONFIG_FILE).open("rb") as file:
            return parse_config(file.read(MAX_BYTES + 1))
    except FileNotFoundError:
        raise SetupError(f"there is no {CONFIG_FILE} in {root}. Run `swarm init` to write one.") from None


def parse_config(content: bytes) -> Config:
    if len(content) > MAX_BYTES:
        raise SetupError(f"{CONFIG_FILE} is larger than {MAX_BYTES // 1024} KB. Move long text into the prompt.")
    try:
        document = yaml.compose(content, yaml.SafeLoader)
        if not isinstance(document, yaml.MappingNode):
            raise SetupError(f"{CONFIG_FILE} holds no settings. It needs at least `agent: {{cli: claude}}`.")
        _check_shape(document)
        settings = yaml.safe_load(content)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SetupError(
            f"{CONFIG_FILE}:{line}: {error.problem}. Indent with spaces, and quote values that hold `: ` "
            "or start with `*` or `{`."
        ) from None
    except yaml.YAMLError:
        raise SetupError(f"{CONFIG_FILE} is not UTF-8 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError) as error:
        raise SetupError(f"{CONFIG_FILE} cannot be read: {error}. Quote dates, and nest less deeply.") from None

    try:
        config = Config.model_validate(settings)
    except ValidationError as error:
        problems = [_at(document, problem["loc"], _explain(problem)) for problem in error.errors()]
        raise SetupError("\n".join(problems[:10])) from None
    for place, suites in ((["tests"], config.tests), (["hidden", "tests"], config.hidden.tests)):
        try:
            parse_suites(list(suites))
        except ConfigError as error:
            raise SetupError(_at(document, (*place, *error.path), error.message)) from None
    if not config.gate.enabled and (config.hidden.tests or config.ratchets):
        raise SetupError(_at(document, ("gate", "enabled"), "`hidden` and `ratchets` need the gate. Remove them too."))
    return config


def _check_shape(document: yaml.Node) -> None:
    """Refuse a key given twice, which YAML would settle silently, and aliases that multiply without end."""
    for count, node in enumerate(_walk(document)):
        if count > MAX_VALUES:
            raise SetupError(f"{CONFIG_FILE} expands to more than {MAX_VALUES} values. Use fewer aliases.")
        if isinstance(node, yaml.ScalarNode) and re.search("[\0\ud800-\udfff]", node.value):
            raise SetupError(f"{CONFIG_FILE}:{node.start_mark.line + 1}: this value holds a NUL or half a character.")
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if (name := str(key.value)) in seen:
                raise SetupError(f"{CONFIG_FILE}:{key.start_mark.line + 1}: `{name}` is given twice. Keep one.")
            seen.add(name)


def _walk(node: yaml.Node) -> Iterator[yaml.Node]:
    yield node
    for child in node.value if isinstance(node, yaml.CollectionNode) else ():
        yield from _walk(child[1] if isinstance(child, tuple) else child)


def _explain(problem: ErrorDetails) -> str:
    *section, key = problem["loc"]
    match problem["type"]:
        case "extra_forbidden":
            nearest = difflib.get_close_matches(str(key), _keys_of(section), n=1, cutoff=0)
            return f"unknown key. The nearest known key is `{nearest[0]}`."
        case "missing":
            return "this key is required."
        case "model_type":
            return f"expected keys under it, such as `{_keys_of(problem['loc'])[0]}: …`."
        case "string_type":
            return "expected text. Put the value in quotes."
        case "tuple_type":
            return "expected a list. Start each entry with `- `."
    return problem["msg"].removeprefix("Value error, ") + "."


def _keys_of(section: Place) -> list[str]:
    if not section:
        return list(Config.model_fields)
    model = Config.model_fields[str(section[0])].annotation
    models = (kind for kind in (model, *get_args(model)) if isinstance(kind, type) and issubclass(kind, BaseModel))
    return list(next(models).model_fields)


def _at(node: yaml.Node, place: Place, message: str) -> str:
    line = node.start_mark.line
    for step in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node, line = value, key.start_mark.line
    return one_line(f"{CONFIG_FILE}:{line + 1}: {'.'.join(map(str, place))}: {message}", 500)
