"""Summaries of a list of numbers."""

from wisp.errors import WispError
from wisp.hints import Value
from wisp.natives import natives
from wisp.values import NUMBERS, expect


def numbers(items: list[Value]) -> list[float]:
    return [expect(item, "item", *NUMBERS) for item in items]


def sum_(items: list[Value]) -> float:
    return sum(numbers(items))


def mean(items: list[Value]) -> float:
    if not items:
        raise WispError("no numbers")
    return sum_(items) / len(items)


def median(items: list[Value]) -> float:
    ordered = sorted(numbers(items))
    return mean(ordered[(len(items) - 1) // 2 : len(items) // 2 + 1])


EXPORTS = natives(sum_, mean, median)
