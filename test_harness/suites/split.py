"""Runs a mixed build on subsets of its items, and fails the culprits: one test per item, one cause per culprit."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress

from test_harness.culprits import find_culprits
from test_harness.files import read_regular, replace_file
from test_harness.job import Finished, Job
from test_harness.log import state_folder
from test_harness.results import Result, Status, SuiteFailure

_GOLDEN_RATIO = 0.6180339887


def run(job: Job, paths: dict[str, str]) -> Iterator[Result]:
    if not paths:
        return
    if awkward := next((path for path in paths.values() if "\n" in path), None):
        raise SuiteFailure(f"{awkward!r} cannot be listed one to a line; rename or exclude it")
    job.build()
    mix = _Mix(job, paths)
    named = job.selection.named
    wanted = [item for item in paths if named is None or item in named]
    remembered = [group for group in _recall(job) if all(item in paths for item in group)]
    suspects = sorted(remembered, key=lambda group: set(group).isdisjoint(wanted)) + ([wanted] if named else [])
    if job.search.first_only:
        suspects = []  # every agent remembers the same ones

    culprits: list[list[str]] = []
    unjudged = set(wanted)
    complete = True
    for culprit in find_culprits(_from_agents_start(list(paths), job.search.agent), mix.fails, suspects):
        culprits.append(culprit)
        unjudged.difference_update(culprit)
        if job.search.first_only or not unjudged:
            complete = False
            break
    _memorise(job, culprits + ([] if complete else [group for group in remembered if group not in culprits]))

    failures = {item: mix.failure(item, culprit) for culprit in reversed(culprits) for item in culprit}
    for item, path in paths.items():
        if item in failures:
            yield failures[item]
        elif complete:
            yield Result(item, Status.PASSED, file=path)


class _Mix:
    """Builds each subset at most once."""

    def __init__(self, job: Job, paths: dict[str, str]) -> None:
        self._job = job
        self._paths = paths
        self._builds: dict[frozenset[str], Finished] = {}

    def fails(self, candidates: frozenset[str]) -> bool:
        if self._build(candidates).exit.ok:
            return False
        if not (baseline := self._build(frozenset())).exit.ok:
            raise baseline.failure("the build fails with the oracle alone")
        return True

    def failure(self, item: str, culprit: list[str]) -> Result:
        finished = self._build(frozenset(culprit))
        partners = " and ".join(other for other in culprit if other != item)
        reason = f"fails {f'only with {partners}' if partners else 'alone'}: {finished.reason}"
        cause = "\n".join(["culprit", *culprit])
        return Result(item, Status.FAILED, 0.0, reason, finished.output, self._paths[item], cause=cause)

    def _build(self, candidates: frozenset[str]) -> Finished:
        if candidates not in self._builds:
            folder = self._job.scratch / str(len(self._builds))
            (folder / "tmp").mkdir(parents=True)
            for name, side in (("candidate", True), ("oracle", False)):
                lines = (f"{path}\n" for item, path in self._paths.items() if (item in candidates) is side)
                (folder / name).write_text("".join(lines), errors="surrogateescape")
            values = {name: str(folder / name) for name in ("candidate", "oracle", "tmp")}
            self._builds[candidates] = self._job.run(self._job.suite.run, values=values)
            shutil.rmtree(folder, ignore_errors=True)
        return self._builds[candidates]


def _from_agents_start(items: list[str], agent: int) -> list[str]:
    """Steps of the golden ratio spread the starts evenly, however many agents there turn out to be."""
    start = int((agent - 1) * _GOLDEN_RATIO % 1 * len(items))
    return items[start:] + items[:start]


def _recall(job: Job) -> list[list[str]]:
    with suppress(OSError, ValueError, TypeError):
        stored = json.loads(read_regular(state_folder("culprits") / f"{job.suite.name}.json"))
        return [[str(item) for item in group] for group in stored]
    return []


def _memorise(job: Job, culprits: Sequence[list[str]]) -> None:
    replace_file(state_folder("culprits") / f"{job.suite.name}.json", json.dumps(culprits).encode())
