"""Delta debugging: finds the smallest sets of items that fail, given only a test of any subset.

It assumes that adding items never mends a failure. A culprit among n items then costs about log2(n) tests.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence

Fails = Callable[[frozenset[str]], bool]


def find_culprits(items: Sequence[str], fails: Fails, suspects: Iterable[Sequence[str]] = ()) -> Iterator[list[str]]:
    """Yield minimal failing sets until what is left passes. The empty set must pass.

    Each of `suspects` is searched before the whole, so a known culprit costs one test. Earlier items are found first.
    """
    found: list[list[str]] = []
    convicted: set[str] = set()

    def search(pool: Sequence[str], given: Sequence[str] = ()) -> Iterator[list[str]]:
        while (rest := [item for item in pool if item not in convicted]) and fails(frozenset([*given, *rest])):
            culprit = _minimise(rest, list(given), fails)
            found.append(culprit)
            convicted.update(culprit)
            yield sorted(culprit)

    for group in suspects:
        yield from search(group)
    yield from search(items)
    # A member of a pair may have other partners, which setting it aside has hidden.
    tried: set[str] = set()
    for culprit in found:
        for member in culprit if len(culprit) > 1 else ():
            if member not in tried:
                tried.add(member)
                yield from search(items, [member])


def _minimise(pool: Sequence[str], needed: list[str], fails: Fails) -> list[str]:
    """The last item of the shortest failing prefix is needed. Keep it, and look before it until no more are."""
    while pool and not (needed and fails(frozenset(needed))):
        last = _end_of_shortest_failing_prefix(pool, needed, fails)
        needed.append(pool[last])
        pool = pool[:last]
    return needed


def _end_of_shortest_failing_prefix(pool: Sequence[str], needed: list[str], fails: Fails) -> int:
    return bisect_left(range(len(pool) - 1), True, key=lambda end: fails(frozenset([*needed, *pool[: end + 1]])))
