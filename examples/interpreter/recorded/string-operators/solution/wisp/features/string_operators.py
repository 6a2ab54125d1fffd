"""`+` and `*` on strings."""

from wisp.runtime import overload

overload("+", (str,), (str,), lambda a, b: a + b)
overload("*", (str,), (int,), lambda text, count: text * count)
