"""A milestone is a check that waits for its tasks, and that the next milestone's tasks wait for."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.config.task_list.fields import (
    Mistake,
    clean,
    fields_of,
    id_from,
    name_in,
    outline,
    paragraphs,
    shared,
    texts,
    verify_of,
)
from orchestrator.config.task_list.vocabulary import LIST_KEYS, plain
from orchestrator.tasks import Origin, Task, task_key
from orchestrator.text import one_line


@dataclass(frozen=True)
class _Milestone:
    name: str
    verify: str | None = None
    context: str = ""
    members: tuple[str, ...] = ()  # where it names its tasks, and not they it


def in_milestones(tasks: Sequence[Task], document: object = None, entries: Sequence[object] = ()) -> list[Task]:
    declared = {task_key(each.name): each for each in _declared(fields_of(document).get("milestones") or [])}
    named_by = {task_key(member): each.name for each in declared.values() for member in each.members}
    used = {task_key(task.milestone or "") for task in tasks}
    milestones = dict(declared) or {
        key: _Milestone(name) for name in _by_date(entries) if (key := task_key(name)) in used
    }
    members: dict[str, list[Task]] = {key: [] for key in milestones}
    for task in tasks:
        if name := task.milestone or named_by.get(task_key(task.id)):
            if declared and task_key(name) not in declared:
                raise Mistake(f"`{task.id}` is in the milestone `{name}`, which is not under `milestones`. Add it.")
            milestones.setdefault(task_key(name), _Milestone(name))
            members.setdefault(task_key(name), []).append(task)
    checks: list[Task] = []
    waits: dict[str, Task] = {}
    for key, milestone in milestones.items():
        before, name = tuple(check.id for check in checks[-1:]), milestone.name
        for task in members[key]:
            context = paragraphs([task.context, shared(milestone.context)])
            waits[task.id] = replace(task, milestone=name, depends_on=(*task.depends_on, *before), context=context)
        checks.append(
            Task(
                f"milestone-{id_from(unicodedata.normalize('NFC', name))}",
                f"Make the check of the milestone {one_line(name, 80)} pass",
                depends_on=(*(task.id for task in members[key]), *before),
                verify=milestone.verify,
                origin=Origin.CHECK,
                context=milestone.context,
            )
        )
    return [*(waits.get(task.id, task) for task in tasks), *checks]


def _declared(written: object) -> list[_Milestone]:
    if isinstance(written, dict):
        return [_milestone(clean(name), value) for name, value in written.items()]
    if not isinstance(written, list) or not all(map(name_in, written)):
        raise Mistake('`milestones` must be a list, such as [{"id": "core", "verify": "make check"}], or a mapping.')
    return [_milestone(name_in(each), each if isinstance(each, dict) else None) for each in written]


def _milestone(name: str, value: object) -> _Milestone:
    if isinstance(value, list):
        return _Milestone(name, members=tuple(texts(value)))
    verify = verify_of(fields_of(value).get("verify") or "")
    if isinstance(value, dict):
        value = {key: v for key, v in value.items() if plain(key) not in ("verify", *LIST_KEYS) and v != name}
    return _Milestone(name, verify, f"Milestone {name}\n{text}" if (text := outline(value)) else "")


def _by_date(entries: Sequence[object]) -> list[str]:
    """GitHub's milestones, which its issues name newest first. Those with no due date go last, by number."""
    named = (fields_of(fields_of(entry).get("milestone")) for entry in entries)
    numbered = [fields for fields in named if isinstance(fields.get("number"), int)]
    numbered.sort(key=lambda fields: (str(fields.get("dueon") or "~"), fields["number"]))
    return list(filter(None, map(name_in, numbered)))
