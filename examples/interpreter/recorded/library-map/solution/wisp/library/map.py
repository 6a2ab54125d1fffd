"""Functions on maps."""

from wisp.hints import Value
from wisp.natives import natives


def keys(entries: dict[Value, Value]) -> list[Value]:
    return list(entries)


def values(entries: dict[Value, Value]) -> list[Value]:
    return list(entries.values())


def get(entries: dict[Value, Value], key: str | int, default: Value) -> Value:
    return entries.get(key, default)


def remove(entries: dict[Value, Value], key: str | int) -> Value:
    return entries.pop(key, None)


def merge(a: dict[Value, Value], b: dict[Value, Value]) -> dict[Value, Value]:
    return a | b


EXPORTS = natives(keys, values, get, remove, merge)
