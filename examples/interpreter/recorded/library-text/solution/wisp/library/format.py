"""Laying out values as text."""

from wisp.errors import WispError
from wisp.hints import Value
from wisp.natives import natives
from wisp.values import show


def pad_left(value: Value, width: int) -> str:
    return show(value).rjust(width)


def pad_right(value: Value, width: int) -> str:
    return show(value).ljust(width)


def fixed(number: int | float, places: int) -> str:
    if places < 0:
        raise WispError("negative places")
    return f"{number:.{places}f}"


def commas(number: int) -> str:
    return f"{number:,}"


EXPORTS = natives(pad_left, pad_right, fixed, commas)
