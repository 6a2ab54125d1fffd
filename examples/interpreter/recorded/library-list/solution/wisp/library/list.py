"""Functions on lists."""

from wisp.errors import WispError
from wisp.hints import Value
from wisp.natives import natives
from wisp.values import equal


def push(items: list[Value], item: Value) -> None:
    items.append(item)


def pop(items: list[Value]) -> Value:
    if not items:
        raise WispError("pop from an empty list")
    return items.pop()


def reverse(items: list[Value]) -> list[Value]:
    return items[::-1]


def find(items: list[Value], wanted: Value) -> int | None:
    return next((index for index, item in enumerate(items) if equal(item, wanted)), None)


EXPORTS = natives(push, pop, reverse, find)
