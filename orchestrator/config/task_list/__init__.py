"""Reads a task list in the formats and spellings that people use, and marks tasks as done in it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from orchestrator.config.task_list.checklist import Checklist
from orchestrator.config.task_list.documents import JsonDocument, JsonLinesDocument, YamlDocument, is_json, is_lines
from orchestrator.config.task_list.fields import Entry, Mistake, id_from
from orchestrator.config.task_list.links import linked
from orchestrator.config.task_list.markdown import has_checkbox
from orchestrator.config.task_list.records import Records
from orchestrator.config.task_list.source import MAX_BYTES, Source
from orchestrator.config.task_list.vocabulary import (
    DEPENDENCY_KEYS,
    DONE_WORDS,
    FLAG_KEYS,
    ID_KEYS,
    LIST_KEYS,
    OPEN_WORDS,
    PRIORITY_WORDS,
    STATUS_KEYS,
    STEP_KEYS,
    TITLE_KEYS,
)
from orchestrator.errors import SetupError
from orchestrator.tasks import Task, task_key
from orchestrator.text import one_line

__all__ = [
    "DEPENDENCY_KEYS",
    "DONE_WORDS",
    "FLAG_KEYS",
    "ID_KEYS",
    "LIST_KEYS",
    "MAX_BYTES",
    "OPEN_WORDS",
    "PRIORITY_WORDS",
    "STATUS_KEYS",
    "STEP_KEYS",
    "TITLE_KEYS",
    "Entry",
    "id_from",
    "link_tasks",
    "mark_done",
    "parse_tasks",
    "unlinked_tasks",
]


def parse_tasks(content: bytes, name: str, beside: Sequence[Task] = ()) -> tuple[Task, ...]:
    """The tasks in the file called `name`, with every dependency checked. They may depend on those `beside` it."""
    return link_tasks((*beside, *unlinked_tasks(content, name)), name)[len(beside) :]


def unlinked_tasks(content: bytes, name: str, tag: str | None = None) -> tuple[Task, ...]:
    """With their dependencies as they were written. Of Task Master's tags, all are read unless `tag` is one."""
    with _errors_in(name):
        return tuple(_opened(Source.of(content), name, tag).tasks)


def link_tasks(tasks: Sequence[Task], name: str) -> tuple[Task, ...]:
    with _errors_in(name):
        return linked(tasks)


def mark_done(content: bytes, done: Collection[str], undone: Collection[str] = (), name: str = "") -> bytes:
    """The same bytes with some tasks marked and some no longer, each in the form that the file already uses."""
    asked = {task_key(task): is_done for names, is_done in ((done, True), (undone, False)) for task in names}
    if not asked:
        return content
    with _errors_in(name or "the task list"):
        source = Source.of(content)
        listing = _opened(source, name)
    before = {task.id: task.marked_done for task in listing.tasks}
    wanted = {t.id: asked.get(task_key(t.id), asked.get(task_key(t.former_id), t.marked_done)) for t in listing.tasks}
    edits = {task: listing.edits(task, is_done) for task, is_done in wanted.items() if is_done != before[task]}

    def changes_no_other(tasks: Collection[str]) -> bool:
        """Tasks in YAML can share one mark, through an anchor."""
        with suppress(Mistake):
            after = _opened(source.edited(edit for task in tasks for edit in edits[task]), name).tasks
            return all(t.marked_done in (before[t.id], wanted[t.id]) for t in after if t.id in before)
        return False

    safe = list(edits) if not edits or changes_no_other(edits) else [task for task in edits if changes_no_other([task])]
    return source.edited(edit for task in safe for edit in edits[task]).content


def _opened(source: Source, name: str, tag: str | None = None) -> Checklist | Records:
    """JSON is JSON under any name. Otherwise the name decides and, where it says nothing, the text."""
    suffix = PurePosixPath(name).suffix.lower()
    if is_lines(source.text) or (suffix in (".jsonl", ".ndjson") and not source.text.lstrip().startswith("[")):
        return Records(JsonLinesDocument(source))
    if suffix == ".json" or is_json(source.text):
        return Records(JsonDocument(source), tag)
    if suffix in (".yaml", ".yml"):
        return Records(YamlDocument(source), tag)
    if suffix in (".md", ".markdown") or has_checkbox(source.text):
        return Checklist(source, name)
    return Records(JsonDocument(source), tag)


@contextmanager
def _errors_in(name: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise SetupError(one_line(f"{name}: {mistake}", 1000)) from None
