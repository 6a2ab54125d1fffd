"""JSON, JSON Lines and YAML as values, and the edit of the text that changes one field and nothing else."""

import json
import re
from typing import NamedTuple

import yaml

from orchestrator.config.task_list.fields import Mistake
from orchestrator.config.task_list.source import Edit, Source
from test_harness import yaml_text
from test_harness.json_text import JsonError, read_json

Place = tuple[str | int, ...]  # the keys and indexes that lead to a value

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")
_LINE_END = re.compile(r"\r\n?|\n|\Z")


def is_json(text: str) -> bool:
    return _after_a_value(text) == ""


def is_lines(text: str) -> bool:
    return text.lstrip().startswith("{") and (_after_a_value(text) or "").startswith("{")


def _after_a_value(text: str) -> str | None:
    text = text.strip()
    try:
        return text[_DECODER.raw_decode(text)[1] :].lstrip() if text.startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


class _Member(NamedTuple):
    before: int  # where the member before it ends, or the opening bracket
    key: int
    start: int
    end: int


class JsonDocument:
    def __init__(self, source: Source) -> None:
        self._text = source.text
        self._known: dict[Place, dict[str | int, _Member]] = {}
        try:
            self.value = self._read()
        except JsonError as error:
            raise Mistake(str(error)) from None

    def _read(self) -> object:
        return read_json(self._text.encode(errors="surrogatepass"))

    def written(self, place: Place, key: str) -> str:
        """A field's value as it stands in the file, quotes included."""
        member = self._members(place)[key]
        return self._text[member.start : member.end]

    def setting(self, place: Place, key: str, written: str) -> Edit:
        members = self._members(place)
        if key in members:
            return Edit(members[key].start, members[key].end, written)
        last = max(members.values())
        lead = self._text[last.before : last.key].replace(",", "")
        colon = self._text[_DECODER.raw_decode(self._text, last.key)[1] : last.start]
        return Edit(last.end, last.end, f",{lead or colon.partition(':')[2]}{json.dumps(key)}{colon}{written}")

    def quoted(self, word: str) -> str:
        return json.dumps(word)

    def _members(self, place: Place) -> dict[str | int, _Member]:
        if place not in self._known:
            start = self._members(place[:-1])[place[-1]].start if place else self._skip(0)
            self._known[place] = self._scan(start + 1, has_keys=self._text[start] == "{")
        return self._known[place]

    def _scan(self, end: int, has_keys: bool) -> dict[str | int, _Member]:
        members: dict[str | int, _Member] = {}
        while (first := self._skip(end)) < len(self._text) and self._text[first] not in "]}":
            key, after_key = _DECODER.raw_decode(self._text, first) if has_keys else (len(members), first)
            start = self._skip(after_key)
            members[key] = member = _Member(end, first, start, _DECODER.raw_decode(self._text, start)[1])
            end = member.end
        return members

    def _skip(self, position: int) -> int:
        return found.end() if (found := _BETWEEN.match(self._text, position)) else position


class JsonLinesDocument(JsonDocument):
    def _read(self) -> object:
        try:
            self._known[()] = lines = self._scan(0, has_keys=False)
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}: {error.msg}, at {error.doc[error.pos :][:12]!r}"
            raise Mistake(f"{where}. Write one JSON object on each line.") from None
        except (ValueError, RecursionError):
            raise Mistake("a line nests too deeply, or has a number with thousands of digits. Simplify it.") from None
        if rest := self._text[max((line.end for line in lines.values()), default=0) :].strip(" \t\r\n,"):
            raise Mistake(f"{rest[:12]!r} is not a task. Write one JSON object on each line.")
        return [read_json(self._text[line.start : line.end].encode(errors="surrogatepass")) for line in lines.values()]


class YamlDocument:
    def __init__(self, source: Source) -> None:
        self._text, content = source.text, source.text.encode(errors="surrogatepass")
        if len(content) > yaml_text.MAX_BYTES:
            raise Mistake(f"the file is larger than {yaml_text.MAX_BYTES >> 10} KB. Write so long a list as JSON.")
        try:
            self.value, self._top = yaml_text.read_yaml(content)
        except yaml_text.YamlError as error:
            raise Mistake(
                re.sub(r"^:(\d+)|^: ", lambda at: f"line {at[1]}" if at[1] else "", error.in_file(""))
            ) from None

    def written(self, place: Place, key: str) -> str:
        value = next(value for name, value in reversed(self._node(place).value) if name.value == key)
        quote = value.style if value.style in ("'", '"') else ""
        return f"{quote}{value.value.strip()}{quote}"

    def setting(self, place: Place, key: str, written: str) -> Edit:
        """A field that is an alias, or is merged in with `<<`, gets a value of its own."""
        node = self._node(place)
        own = [(name, value) for name, value in node.value if name.start_mark.index >= node.start_mark.index]
        for name, value in reversed(own):
            if name.value == key:
                start, end = self._span(name, value)
                return Edit(start, end, written if start < end else f" {written}")
        first = (own or node.value)[0][0].start_mark
        newline = "\r\n" if "\r\n" in self._text else "\r" if "\r" in self._text else "\n"
        gap = ", " if node.flow_style else newline + " " * first.column
        short = [
            v for name, v in own if isinstance(v, yaml.ScalarNode) and v.value and v.end_mark.line == name.end_mark.line
        ]
        if not short:
            return Edit(first.index, first.index, f"{key}: {written}{gap}")
        end = short[-1].end_mark.index
        if not node.flow_style and (line_end := _LINE_END.search(self._text, end)):
            end = line_end.start()
        return Edit(end, end, f"{gap}{key}: {written}")

    def quoted(self, word: str) -> str:
        return word

    def _span(self, name: yaml.Node, value: yaml.Node) -> tuple[int, int]:
        """Without the value's anchor."""
        start, end = value.start_mark.index, value.end_mark.index
        if start < name.end_mark.index and (alias := re.compile(r"\*[\w-]+").search(self._text, name.end_mark.index)):
            return alias.span()
        written = self._text[start:end].rstrip()
        return start + len(written) - len(re.sub(r"^&\S+\s+", "", written)), start + len(written)

    def _node(self, place: Place) -> yaml.MappingNode:
        node, value = self._top, self.value
        for step in place:
            assert node and isinstance(value, dict | list)
            if isinstance(value, dict):  # a key such as `1` or `yes` is not spelled as its node is
                children = {name.value: child for name, child in node.value}
                node, value = list(children.values())[list(value).index(step)], value[step]
            else:
                node, value = node.value[step], value[int(step)]
        assert isinstance(node, yaml.MappingNode)
        return node


Document = JsonDocument | YamlDocument
