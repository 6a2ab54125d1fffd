"""Raw values under `tests:`, each with the path that an error about it names."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple


class ConfigError(Exception):
    """A fault in `tests:`. `path` holds the keys and indices that lead to it."""

    def __init__(self, path: tuple[str | int, ...], message: str) -> None:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        super().__init__(f"tests{place}: {message}")
        self.path = path
        self.message = message


class Node(NamedTuple):
    """A raw value and the path that leads to it."""

    value: object
    path: tuple[str | int, ...]

    def error(self, message: str) -> ConfigError:
        return ConfigError(self.path, message)

    def mapping(self, example: str, known: Collection[str] | None = None) -> dict[str, Node]:
        if not isinstance(self.value, dict):
            raise self.error(f"must be a mapping, such as {example}")
        children = {str(key): Node(value, (*self.path, str(key))) for key, value in self.value.items()}
        for key, child in children.items():
            if known is not None and key not in known:
                raise child.error(f"unknown key {key!r}; {_nearest(key, known)}")
        return children

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.strip() or "\0" in self.value:
            raise self.error(f"must be text, not {self.value!r}; put it in quotes")
        return self.value.strip()

    def one_of(self, known: Collection[str]) -> str:
        if self.text() not in known:
            raise self.error(f"unknown value {self.text()!r}; {_nearest(self.text(), known)}")
        return self.text()

    def globs(self) -> tuple[str, ...]:
        if isinstance(self.value, list) and self.value:
            return tuple(Node(item, (*self.path, index)).text() for index, item in enumerate(self.value))
        return (self.text(),)


def _nearest(word: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word.lower(), list(known), n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(dict.fromkeys(known))}"
