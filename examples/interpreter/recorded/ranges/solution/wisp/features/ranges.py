"""Half-open and closed ranges."""

from wisp.grammar import Power, binary
from wisp.runtime import overload

binary("..", Power.RANGE)
binary("..=", Power.RANGE)
overload("..", (int,), (int,), range)
overload("..=", (int,), (int,), lambda first, last: range(first, last + 1))
