"""The `in` operator."""

from wisp.grammar import Power, binary
from wisp.runtime import overload
from wisp.values import TYPE_NAMES, equal

binary("in", Power.COMPARE)
overload("in", tuple(TYPE_NAMES), (list,), lambda wanted, items: any(equal(wanted, item) for item in items))
overload("in", (str, int), (dict,), lambda key, entries: key in entries)
overload("in", (str,), (str,), lambda part, text: part in text)
overload("in", (int,), (range,), lambda number, numbers: number in numbers)
