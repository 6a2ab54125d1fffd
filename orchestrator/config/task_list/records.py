"""A task list in JSON, JSON Lines or YAML: its tasks, and the edits that mark one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from orchestrator.config.task_list import vocabulary as words
from orchestrator.config.task_list.documents import Document, JsonLinesDocument
from orchestrator.config.task_list.entry import draft_of, mark_keys, spare_flags, subtasks_of
from orchestrator.config.task_list.fields import Mistake, fields_of, paragraphs, shared, texts
from orchestrator.config.task_list.layout import Found, entries_in
from orchestrator.config.task_list.links import Draft, settled
from orchestrator.config.task_list.milestones import in_milestones
from orchestrator.config.task_list.order import Order
from orchestrator.config.task_list.source import Edit
from orchestrator.config.task_list.vocabulary import plain, status_word
from orchestrator.tasks import task_key


class Records:
    def __init__(self, document: Document, tag: str | None = None) -> None:
        self._document, self._is_tracker = document, isinstance(document, JsonLinesDocument)
        found = entries_in(document.value, tag)
        if self._is_tracker:  # beads also exports lines that are no issues
            found = [each for each in found if fields_of(each.entry).get("type") != "memory"]
        drafts = [self._draft(number, each) for number, each in enumerate(found, 1)]
        _name_by_numbers(drafts)
        _resolve_subtasks(found, drafts)
        _follow_parents(drafts)
        self._found = {draft.task.id: each for each, draft in zip(found, drafts, strict=True)}
        tasks = settled(drafts + _order_phases(found, drafts))
        self.tasks = in_milestones(tasks, document.value, [each.entry for each in found])

    def edits(self, task_id: str, is_done: bool) -> list[Edit]:
        """A task that is just a string has no place for a mark."""
        if not (found := self._found.get(task_id)) or not isinstance(found.entry, dict) or not found.entry:
            return []
        keys = mark_keys(found.entry) or [next(iter(self._marks), "passes")]
        keys += [key for key in spare_flags(found.entry) if plain(key) == "closed" and key not in keys]
        return [self._document.setting(found.place, key, self._mark(found, key, is_done)) for key in keys]

    def _draft(self, number: int, found: Found) -> Draft:
        try:
            return draft_of(found, self._is_tracker)
        except Mistake as mistake:
            raise Mistake(f"task {number}: {mistake}") from None

    @cached_property
    def _marks(self) -> dict[str, Counter[str]]:
        """How often the file has each mark, by key and as it is written."""
        marks: dict[str, Counter[str]] = {}
        for found in self._found.values():
            for key in mark_keys(found.entry) if isinstance(found.entry, dict) else ():
                if isinstance(found.entry[key], str | int) and found.entry[key] != "":
                    marks.setdefault(key, Counter())[self._document.written(found.place, key)] += 1
        return marks

    def _mark(self, found: Found, key: str, is_done: bool) -> str:
        """A flag's opposite, or the usual status: `open` goes with `closed` in one file, and `done` in another."""
        usual = [written for written, _ in self._marks.get(key, Counter()).most_common()]
        is_flag = plain(key) not in words.STATUS_KEYS
        if found.entry.get(key) not in (None, ""):
            old = self._document.written(found.place, key)
        else:
            old = usual[0] if usual else "false" if is_flag else self._document.quoted("pending")
        fitting = words.DONE_WORDS if is_done else words.UNSTARTED_WORDS | words.OPPOSITES.keys()
        opposites = words.OPPOSITES if is_done else {done: other for other, done in words.OPPOSITES.items()}
        new = opposites.get(status_word(old))
        if (like := next((w for w in (old, *usual) if status_word(w) in fitting), None)) and not (is_flag and new):
            return like
        is_issue = "issuetype" in fields_of(found.entry)
        new = new or (("open", "closed") if is_issue else ("pending", "done"))[is_done]
        quote, word = old[0] if old[0] in "'\"" else "", old.strip("'\"")
        return quote + (new.upper() if word.isupper() else new.title() if word[:1].isupper() else new) + quote


def _name_by_numbers(drafts: Sequence[Draft]) -> None:
    """An issue goes by its number, unless the numbers do not tell the tasks apart."""
    names = Counter(task_key(draft.task.id) if draft.number is None else str(draft.number) for draft in drafts)
    numbered = sorted((draft for draft in drafts if draft.number is not None), key=lambda draft: draft.number or 0)
    if any(names[str(draft.number)] > 1 for draft in numbered):
        return
    taken = set(names)
    for draft in numbered:
        former = draft.task.id
        draft.task = replace(draft.task, id=str(draft.number), former_id="" if task_key(former) in taken else former)
        taken.add(task_key(former))


def _resolve_subtasks(found: Sequence[Found], drafts: Sequence[Draft]) -> None:
    """Subtasks are done with their task. So to need `1.2` is to need `1`, and a task needs what its subtasks do."""
    ids = {task_key(draft.task.id) for draft in drafts}
    owners = {task_key(draft.task.id) for each, draft in zip(found, drafts, strict=True) if subtasks_of(each.entry)}

    def owner(name: str) -> str | None:
        whole = name.rpartition(".")[0]
        return whole if task_key(name) not in ids and task_key(whole) in owners else None

    for each, draft in zip(found, drafts, strict=True):
        own = [each.prefix + name for name in draft.task.depends_on]
        inner = [each.prefix + name for sub in subtasks_of(each.entry) for name in texts(sub.get("dependencies", []))]
        draft.implied += filter(None, map(owner, (*own, *inner)))
        draft.task = replace(draft.task, depends_on=tuple(name for name in own if not owner(name)))


def _follow_parents(drafts: Sequence[Draft]) -> None:
    """A parent waits for its children, which wait for what blocks it, and are told its text."""
    by_id = {draft.task.id: draft for draft in drafts if not draft.shelved}
    blockers = {name: list(draft.implied) for name, draft in by_id.items()}
    told = {name: paragraphs([draft.task.details, draft.task.context]) for name, draft in by_id.items()}
    for child in by_id.values():
        if parent := by_id.get(child.parent or ""):
            parent.parts.append(child.task.id)
            about = shared(f"Part of {parent.task.id}: {parent.task.title}\n{told[parent.task.id]}".strip())
            child.task = replace(child.task, context=paragraphs([child.task.context, about]))
            child.implied += (name for above in _ancestors(child, by_id) for name in blockers[above])


def _ancestors(draft: Draft, by_id: dict[str, Draft]) -> Iterator[str]:
    seen = {draft.task.id}
    while draft.parent in by_id and draft.parent not in seen:
        seen.add(draft.parent)
        yield draft.parent
        draft = by_id[draft.parent]


def _order_phases(found: Sequence[Found], drafts: Sequence[Draft]) -> list[Draft]:
    order, last = Order(), Order.START
    phased = ((each.phase, draft) for each, draft in zip(found, drafts, strict=True) if each.phase)
    for _, members in groupby(phased, key=lambda member: member[0]):
        last = order.step([draft for _, draft in members], last)
    return order.joints
