"""Functions on strings."""

from wisp.hints import Value
from wisp.natives import natives
from wisp.values import show


def upper(text: str) -> str:
    return text.upper()


def lower(text: str) -> str:
    return text.lower()


def trim(text: str) -> str:
    return text.strip()


def replace(text: str, old: str, new: str) -> str:
    return text.replace(old, new)


def split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else list(text)


def join(items: list[Value], separator: str) -> str:
    return separator.join(map(show, items))


EXPORTS = natives(upper, lower, trim, replace, split, join)
