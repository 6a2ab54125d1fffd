"""Appends results to a file as they come, one JSON object a line, for another program to follow."""

import json
from collections.abc import Iterable

from test_harness.results import Result, Status


class Stream:
    def __init__(self, path: str) -> None:
        self._path = path
        self._told: dict[str, Status] = {}

    def tell(self, results: Iterable[Result]) -> None:
        """Those that it has not told yet."""
        lines = []
        for result in results:
            if self._told.get(result.id) is not result.status:
                self._told[result.id] = result.status
                reason = {"reason": result.reason} if result.status is Status.FAILED else {}
                lines.append(json.dumps({"id": result.id, "status": result.status, "suite": result.suite, **reason}))
        if lines:
            with open(self._path, "a", encoding="ascii") as file:
                file.write("\n".join(lines) + "\n")
