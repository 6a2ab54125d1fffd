"""`+` and `*` on lists."""

from wisp.runtime import overload

overload("+", (list,), (list,), lambda a, b: a + b)
overload("*", (list,), (int,), lambda items, count: items * count)
