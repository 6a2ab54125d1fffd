"""Indexing by a range."""

from wisp.features.indexing import LOCATORS
from wisp.hints import Value


def locate_slice(items: Value, bounds: range) -> tuple[Value, slice]:
    return items, slice(bounds.start, bounds.stop)


LOCATORS[list, range] = LOCATORS[str, range] = locate_slice
