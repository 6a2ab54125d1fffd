"""Stable sorting."""

from wisp.errors import WispError
from wisp.hints import Value
from wisp.natives import natives
from wisp.values import NUMBERS, Function


def sort(items: list[Value]) -> list[Value]:
    return ordered(items, items)


def sort_by(items: list[Value], key: Function) -> list[Value]:
    items = list(items)
    return ordered(items, [key(item) for item in items])


def ordered(items: list[Value], keys: list[Value]) -> list[Value]:
    types = set(map(type, keys))
    if not (types <= set(NUMBERS) or types == {str}):
        raise WispError("cannot sort mixed values")
    return [items[index] for index in sorted(range(len(items)), key=lambda index: keys[index])]


EXPORTS = natives(sort, sort_by)
