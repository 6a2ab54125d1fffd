"""Shares the branch's diagnostics out as tasks, by file: small files in groups, and large ones in parts."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from itertools import count, groupby
from math import ceil
from pathlib import PurePosixPath
from typing import NamedTuple

from orchestrator.config.task_list import id_from
from orchestrator.journal.state import State
from orchestrator.rules.failures import tests_spoken_for
from orchestrator.rules.ratchet import CaseResult, Complaint, SuiteReport
from orchestrator.tasks import Origin, Task
from orchestrator.text import counted, one_line

MOST_DIAGNOSTICS = 40  # about what fits a briefing
MOST_FILES = 10
TASKS_AN_AGENT = 4  # groups stay small enough for this many, so that few agents are idle at the end

_MEND = "Mend the cause of each message, without silencing the tool. `task check` runs it. Part of the work may land."
_PART = "Other tasks have the rest of this file's messages, so leave those lines alone. Line numbers may have shifted."


class _Item(NamedTuple):
    path: str
    line: int
    complaint: Complaint
    result: CaseResult


def diagnostic_tasks(state: State, files: Iterable[CaseResult], agents: int) -> list[Task]:
    """A task keeps its id and its share for as long as any of that is left, so its tries go on counting."""
    if (spoken_for := tests_spoken_for(state)) is None:
        return []
    free = _Unassigned(result for result in files if result.status == "failed" and not result.is_among(spoken_for))
    size = min(MOST_DIAGNOSTICS, ceil(free.total / (TASKS_AN_AGENT * agents)))
    claims, tasks = state.backlog.claims, dict[str, Task]()
    for task in sorted(_unfinished(state), key=lambda task: task.id not in claims):
        if share := free.take(task, None if task.id in claims else MOST_DIAGNOSTICS):
            tasks[task.id] = task if task.id in claims else _task(task.id, share, is_part=bool(task.marks))
    in_parts = {path for task in tasks.values() if task.marks for path in task.files}
    for share, is_part in _shares(free.rest(), size, in_parts):
        name = next(name for name in _names(share) if name not in tasks and name not in claims)
        tasks[name] = _task(name, share, is_part)
    return list(tasks.values())


def left_of(state: State, task: Task, finishing: Collection[Task], report: SuiteReport) -> dict[str, str]:
    """What still stands of a task's diagnostics, by test. A file that is gone has none."""
    found = [result for result in report.results if result.id in task.tests and result.status == "failed"]
    if not task.marks:
        return {result.id: result.reason or "failed" for result in found}
    # Identical lines share a mark, so as many may stay as the file's other parts answer for.
    others = (other for other in _unfinished(state) if other.files == task.files and other not in finishing)
    own, allowed = set(task.marks), Counter(mark for other in others for mark in other.marks)
    left: dict[str, str] = {}
    for item in reversed([item for result in found for item in _items(result)]):
        allowed[item.complaint.mark] -= 1
        if item.complaint.mark in own and allowed[item.complaint.mark] < 0:
            left[item.result.id] = f"line {item.line}: {item.complaint.message}"
    return left


class _Unassigned:
    def __init__(self, results: Iterable[CaseResult]) -> None:
        self._by_test: dict[str, defaultdict[str, deque[_Item]]] = {}
        self.total = 0
        for item in (item for result in results for item in _items(result)):
            self._by_test.setdefault(item.result.id, defaultdict(deque))[item.complaint.mark].append(item)
            self.total += 1

    def take(self, task: Task, limit: int | None) -> list[_Item]:
        """Nothing, if its files have grown past the limit, as when a fix has let the tool get further."""
        by_mark = [self._by_test[test] for test in task.tests if test in self._by_test]
        if task.marks:
            holders = (next((marks for marks in by_mark if marks[mark]), None) for mark in task.marks)
            return [marks[mark].popleft() for mark, marks in zip(task.marks, holders, strict=True) if marks]
        share = [item for marks in by_mark for items in marks.values() for item in items]
        if limit and len(share) > limit:
            return []
        for marks in by_mark:
            marks.clear()
        return share

    def rest(self) -> list[_Item]:
        return [item for marks in self._by_test.values() for items in marks.values() for item in items]


def _unfinished(state: State) -> list[Task]:
    return [task for task in state.backlog.unfinished.values() if task.origin is Origin.DIAGNOSTICS]


def _items(result: CaseResult) -> list[_Item]:
    said = result.check.diagnostics if result.check else ()
    return [_Item(result.file or "", complaint.line, complaint, result) for complaint in said]


def _depth(share: Sequence[_Item]) -> int:
    return max(item.result.check.depth for item in share if item.result.check)


def _shares(items: list[_Item], size: int, in_parts: Container[str]) -> Iterator[tuple[list[_Item], bool]]:
    """Each with whether it is a part of a file. Files that are as deep, and near each other, go together."""
    files = [list(own) for _, own in groupby(sorted(items, key=lambda item: item[:2]), lambda item: item.path)]
    group: list[list[_Item]] = []
    for file in sorted(files, key=lambda file: -_depth(file)):
        if len(file) > MOST_DIAGNOSTICS or file[0].path in in_parts:
            yield from ((part, True) for part in _parts(file))
            continue
        if group and (len(group) == MOST_FILES or sum(map(len, group)) + len(file) > size):
            yield [item for member in group for item in member], False
            group = []
        group.append(file)
    if group:
        yield [item for member in group for item in member], False


def _parts(file: list[_Item]) -> Iterator[list[_Item]]:
    """Of about equal size. A line's messages stay together, if they fit."""
    size, part = ceil(len(file) / ceil(len(file) / MOST_DIAGNOSTICS)), list[_Item]()
    for item in file:
        if len(part) >= size and (item.line != part[-1].line or len(part) >= 2 * MOST_DIAGNOSTICS):
            yield part
            part = []
        part.append(item)
    yield part


def _names(share: Sequence[_Item]) -> Iterator[str]:
    first, stem = share[0], id_from(PurePosixPath(share[0].path).stem.replace(".", " "))[:30].strip("-")
    for salt in count():
        text = f"{first.result.id} {first.line} {first.complaint.mark} {salt}"
        yield f"fix-{stem}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"


def _task(name: str, share: list[_Item], is_part: bool) -> Task:
    share = sorted(share, key=lambda item: (*item[:2], item.complaint.column, item.complaint.message))
    paths = tuple(dict.fromkeys(item.path for item in share))
    where = one_line(paths[0]) + (f" and {counted(len(paths) - 1, 'more file')}" if paths[1:] else "")
    lines = [f"{item.path}:{item.line}:{item.complaint.column}: {item.complaint.message}" for item in share]
    return Task(
        id=name,
        title=f"Fix {counted(len(share), 'diagnostic')} in {where}" + (f", from line {share[0].line}" * is_part),
        details="\n".join([f"{_MEND} {_PART}" if is_part else _MEND, *lines]),
        priority=-_depth(share),
        tests=tuple(dict.fromkeys(item.result.id for item in share)),
        origin=Origin.DIAGNOSTICS,
        files=paths,
        marks=tuple(item.complaint.mark for item in share) if is_part else (),
    )
