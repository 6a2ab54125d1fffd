"""Functions that take functions."""

from wisp.hints import Value
from wisp.natives import natives
from wisp.values import Function, truthy


def map_(items: list[Value] | range, function: Function) -> list[Value]:
    return [function(item) for item in list(items)]


def filter_(items: list[Value] | range, keep: Function) -> list[Value]:
    return [item for item in list(items) if truthy(keep(item))]


def fold(items: list[Value] | range, total: Value, combine: Function) -> Value:
    for item in list(items):
        total = combine(total, item)
    return total


EXPORTS = natives(map_, filter_, fold)
