"""Finds the tasks in a JSON or YAML document: in one list, in phases or epics, or under Task Master's tags."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.config.task_list.documents import Place
from orchestrator.config.task_list.fields import Mistake, clean, fields_of, name_in, outline, paragraphs, shared
from orchestrator.config.task_list.vocabulary import LIST_KEYS, TITLE_KEYS, plain

MAIN_TAG = "master"
_GROUP_DEPTH = 6


@dataclass(frozen=True)
class Found:
    """An entry, and what its surroundings say of it."""

    entry: Any = None
    place: Place = ()
    key: str = ""  # its id, where the tasks are a mapping
    prefix: str = ""  # of its id, since each tag counts from 1
    context: str = ""
    phase: Place = ()
    milestone: str = ""


def entries_in(document: object, tag: str | None) -> list[Found]:
    if isinstance(document, list):
        return list(_listed(document, Found()))
    fields = document if isinstance(document, dict) else {}
    if _is_tagged(fields):
        return [found for name in ([tag] if tag in fields else fields) for found in _under_tag(fields, str(name))]
    if (key := _list_key(fields)) is not None:
        return list(_listed(fields[key], Found(place=(key,))))
    nested = list(_in_groups(fields, Found()))
    if nested or any(plain(key) in LIST_KEYS and value in (None, {}) for key, value in fields.items()):
        return nested
    if fields and all(fields_of(entry).keys() & TITLE_KEYS for entry in fields.values()):
        return list(_listed(fields, Found()))
    raise Mistake(
        'there is no list of tasks. Write [{"description": "…"}, …], '
        "at the top or under `features`, `tasks`, `stories` or `userStories`."
    )


def _under_tag(tags: dict[str, Any], name: str) -> Iterator[Found]:
    return _listed(tags[name]["tasks"], Found(place=(name, "tasks"), prefix="" if name == MAIN_TAG else f"{name}-"))


def _is_tagged(document: dict[Any, Any]) -> bool:
    if not all(
        isinstance(k, str) and isinstance(v, dict) and isinstance(v.get("tasks"), list) for k, v in document.items()
    ):
        return False
    return MAIN_TAG in document or any("metadata" in tag or len(tag) == 1 for tag in document.values())


def _list_key(fields: dict[Any, Any]) -> str | None:
    named = {key: value for key, value in fields.items() if plain(key) in LIST_KEYS}
    lists = [key for key, value in named.items() if isinstance(value, list)] or [
        key for key, value in named.items() if value and _is_by_id(value)
    ]
    filled = [key for key in lists if fields[key]]
    if len(filled) > 1:
        raise Mistake(f"both `{filled[0]}` and `{filled[1]}` could be the list of tasks. Keep one.")
    return next(iter(filled or lists), None)


def _is_by_id(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(entry, dict | str | list) for entry in value.values())


def _listed(entries: object, around: Found) -> Iterator[Found]:
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        yield replace(around, entry=entry, place=(*around.place, index))
    for key, entry in entries.items() if isinstance(entries, dict) else ():
        inner = replace(around, place=(*around.place, key))
        if isinstance(entry, list):  # a category, with its tasks
            yield from _listed(entry, replace(inner, context=paragraphs([f"Part of {clean(key)}", around.context])))
        else:
            yield replace(inner, entry=entry, key=clean(key))


def _in_groups(value: object, around: Found) -> Iterator[Found]:
    if len(around.place) > _GROUP_DEPTH or not isinstance(value, dict | list):
        return
    if isinstance(value, dict) and (key := _list_key(value)) is not None:
        yield from _listed(value[key], replace(_within(value, [key], around), place=(*around.place, key)))
        return
    children = dict(enumerate(value)) if isinstance(value, list) else value
    if isinstance(value, dict) and around.place:
        around = _within(value, [key for key, child in value.items() if _holds_mappings(child)], around)
    for step, child in children.items():
        yield from _in_groups(child, replace(around, place=(*around.place, step)))


def _holds_mappings(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def _within(group: dict[Any, Any], inner: list[Any], around: Found) -> Found:
    *outer, step = around.place
    kind, own = plain(outer[-1]) if outer else "", {key: value for key, value in group.items() if key not in inner}
    name = name_in(own) if isinstance(step, int) else clean(step)
    return replace(
        around,
        context=shared(paragraphs([f"Part of {name or 'this group'}\n{outline(own)}".strip(), around.context])),
        phase=around.place if kind in ("phases", "sprints", "stages") else around.phase,
        milestone=name if kind == "milestones" else around.milestone,
    )
