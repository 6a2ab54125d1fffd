"""Conversions between strings and numbers."""

from wisp.errors import WispError
from wisp.hints import Value
from wisp.natives import natives
from wisp.runtime import PRELUDE
from wisp.values import TYPE_NAMES, show


def str_(value: Value) -> str:
    return show(value)


def int_(value: int | float | str) -> Value:
    return convert(value, int)


def float_(value: int | float | str) -> Value:
    return convert(value, float)


def convert(value: Value, kind: type) -> Value:
    try:
        return kind(value)
    except ValueError:
        raise WispError(f"cannot convert '{value}' to {TYPE_NAMES[kind]}") from None


PRELUDE.names |= natives(str_, int_, float_)
