"""Reads YAML within limits, so that `swarm` and `harness` take one file in one way."""

import re
from typing import Any, NamedTuple

import yaml
from yaml.reader import ReaderError

MAX_BYTES = 256 << 10
MAX_DEPTH = 50
MAX_VALUES = 50_000
MAX_CHARACTERS = 4_000_000

_TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep, or an alias holds itself. Nest less deeply."
_QUOTE = "quote values that hold `: ` or start with `*` or `{`."
#: The version 3.10, the mode 0755, the ports 22:22, a date, and more digits than any setting needs.
_RESPELLED = re.compile(r"\d+\.\d+0|0\d+|\d+:.*|\d{4}-.*|.{100,}")
_FALSE_SPACE = re.compile(r"(?:-|[\w.-]+:)?[\xa0\u2007\u202f]|[\w.-]+:\u3000", re.ASCII)


class YamlError(Exception):
    def __init__(self, message: str, mark: Any = None) -> None:
        super().__init__(message)
        self._line = f":{mark.line + 1}" if mark else ""

    def in_file(self, name: str) -> str:
        return f"{name}{self._line}: {self}"


class Document(NamedTuple):
    value: object
    #: Knows each value's line. None when the file is empty.
    node: yaml.Node | None


def read_yaml(content: bytes) -> Document:
    if len(content) > MAX_BYTES:
        raise YamlError(f"the file is larger than {MAX_BYTES >> 10} KB. Move long text into the prompt or a script.")
    try:
        loader = _Loader(content)
        if (node := loader.get_single_node()) is None:
            return Document(None, None)
        _check_shape(node)
        return Document(loader.construct_object(node, deep=True), node)
    except yaml.MarkedYAMLError as error:
        remedy = "Remove the code fence, and" if "'`'" in str(error.problem) else "Indent with spaces, and"
        raise YamlError(f"{error.problem}. {remedy} {_QUOTE}", error.problem_mark) from None
    except ReaderError as error:
        if error.encoding == "unicode" and error.character:
            place = f"character {error.position + 1}"
            raise YamlError(f"{place} is the control code U+{error.character:04X}. Remove it.") from None
        raise YamlError("the file is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, OverflowError):
        raise YamlError("a `\\U` escape names no character. Put paths in single quotes.") from None


class _Loader(yaml.SafeLoader):
    _depth = 0

    def fetch_plain(self) -> None:
        """Text from a web page can have spaces that YAML takes for letters."""
        may_be_key = self.allow_simple_key
        super().fetch_plain()
        token = self.tokens[-1]
        if may_be_key and isinstance(token, yaml.ScalarToken) and _FALSE_SPACE.match(token.value):
            raise YamlError("this line has a no-break or wide space. Type a plain space there.", token.start_mark)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        if self._depth > MAX_DEPTH:
            raise YamlError(_TOO_DEEP, parent and parent.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> object:
        """What YAML would respell stays as it was written."""
        is_figure = isinstance(node, yaml.ScalarNode) and node.tag.endswith((":int", ":float", ":timestamp"))
        if is_figure and _RESPELLED.fullmatch(node.value):
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):
            kind = node.tag.rpartition(":")[2]
            raise YamlError(f"this value is no `{kind}`. Put it in quotes, with no `!!`.", node.start_mark) from None


def _check_shape(top: yaml.Node) -> None:
    """Follows aliases as a reader of the values would, and so refuses those that multiply."""
    values = characters = 0
    waiting = [(top, 0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise YamlError(_TOO_DEEP, node.start_mark)
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
            if re.search("[\0\ud800-\udfff]", node.value):
                raise YamlError("this value holds a NUL or half a character. Remove it.", node.start_mark)
        else:
            values += len(node.value)
            children = _keys_and_values(node) if isinstance(node, yaml.MappingNode) else node.value
            waiting += ((child, depth + 1) for child in reversed(children))
        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise YamlError(f"the file expands to more than {limits}. Use fewer aliases.")


def _keys_and_values(mapping: yaml.MappingNode) -> list[yaml.Node]:
    """Refuses a key given twice, which YAML would settle silently."""
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise YamlError(f"a list or a mapping stands for a key here. To have text, {_QUOTE}", key.start_mark)
        if key.value in seen:
            raise YamlError(f"`{key.value[:80]}` is given twice. Keep one.", key.start_mark)
        seen.add(key.value)
    return [node for pair in mapping.value for node in pair]
