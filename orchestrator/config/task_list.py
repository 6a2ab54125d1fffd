"""Reads a task list in the shapes and spellings that people use, and marks tasks as done in it."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from orchestrator.errors import SetupError
from orchestrator.tasks import SMOKE, Origin, Task, id_problem, task_key
from orchestrator.text import one_line
from test_harness.json_text import JsonError, read_json

MAX_BYTES = 32 * 1024**2

# Keys are compared in lower case without `_`, `-` or spaces, so `depends_on` also stands for `dependsOn`.
LIST_KEYS = ("features", "tasks", "userstories", "stories", "featurelist", "items", "todos", "issues")
ID_KEYS = ("id", "taskid", "featureid", "storyid", "key", "slug")
TITLE_KEYS = ("title", "name", "summary", "description", "task", "feature")
STEP_KEYS = ("steps", "acceptancecriteria", "acceptance", "criteria")
DEPENDENCY_KEYS = ("dependson", "dependencies", "depends", "deps", "requires", "needs", "blockedby", "prerequisites")
FLAG_KEYS = ("passes", "passing", "passed", "done", "completed", "complete", "isdone")
STATUS_KEYS = ("status", "state")

DONE_WORDS = {"true", "yes", "1", "done", "completed", "complete", "pass", "passes", "passed", "passing"}
DONE_WORDS |= {"finished", "closed", "implemented", "verified", "resolved"}
OPEN_WORDS = {"false", "no", "0", "", "pending", "todo", "open", "new", "ready", "planned", "backlog", "notstarted"}
OPEN_WORDS |= {"inprogress", "doing", "wip", "active", "started", "review", "inreview", "blocked", "incomplete"}
OPEN_WORDS |= {"fail", "failed", "failing"}
PRIORITY_WORDS = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}

Entry = dict[str, Any]


class _Mistake(Exception):
    pass


def parse_tasks(content: bytes, name: str, beside: Sequence[Task] = ()) -> tuple[Task, ...]:
    """The tasks in the file called `name`, with every dependency checked. They may depend on those `beside` it."""
    return link_tasks((*beside, *unlinked_tasks(content, name)), name)[len(beside) :]


def unlinked_tasks(content: bytes, name: str) -> tuple[Task, ...]:
    """With their dependencies as they were written."""
    try:
        document = _document(content)
        tasks = [_numbered(number, entry) for number, entry in enumerate(_entries(document), 1)]
        return tuple(_in_milestones(tasks, _milestones(document)))
    except _Mistake as mistake:
        raise SetupError(one_line(f"{name}: {mistake}", 1000)) from None


def link_tasks(tasks: Sequence[Task], name: str) -> tuple[Task, ...]:
    try:
        return _linked(tasks)
    except _Mistake as mistake:
        raise SetupError(one_line(f"{name}: {mistake}", 1000)) from None


def mark_done(content: bytes, done: Collection[str], undone: Collection[str] = ()) -> bytes:
    """The same list with some tasks marked and some no longer, each in the spelling that it already uses."""
    document = _document(content)
    wanted = {task_key(name): is_done for names, is_done in ((done, True), (undone, False)) for name in names}
    changed = False
    for entry in _entries(document):
        if not isinstance(entry, dict) or wanted.get(task_key((task := _task(entry)).id)) in (None, task.marked_done):
            continue
        flag, word = (False, "pending") if task.marked_done else (True, "done")
        marks = {key: flag for key in entry if _plain(key) in FLAG_KEYS}
        entry |= marks | {key: word for key in entry if _plain(key) in STATUS_KEYS} or {"passes": flag}
        changed = True
    if not changed:
        return content
    if json.loads(flipped := _flipped(content, document)) == document:
        return flipped
    indent = re.search(rb"\n([ \t]+)", content)
    text = json.dumps(document, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode(errors="backslashreplace")


def _flipped(content: bytes, marked: object) -> bytes:
    """The same bytes with each `true` or `false` as it now is, which keeps the user's layout if that was all."""
    tokens = rb'"(?:[^"\\]|\\.)*"|(true|false)'
    values = iter([flag for flag in re.findall(tokens, json.dumps(marked).encode()) if flag])
    return re.sub(tokens, lambda found: next(values, found[0]) if found[1] else found[0], content)


def id_from(description: str) -> str:
    """A readable id that depends on nothing but the description."""
    words = re.findall(r"\w+", description.casefold())
    slug = "-".join(words)
    slug = slug if task_key(slug) else ""  # `_` is a word, and no id
    if slug and len(slug) <= 48 and re.fullmatch(r"[\w\s]+\.?", description):
        return slug
    digest = hashlib.sha256(" ".join(description.split()).encode(errors="replace")).hexdigest()[:6]
    return f"{slug[:40].rstrip('-') or 'task'}-{digest}"


def _document(content: bytes) -> object:
    if len(content) > MAX_BYTES:
        raise _Mistake(f"the file is larger than {MAX_BYTES // 1024**2} MB. Split the work into several runs.")
    try:
        return read_json(content)
    except JsonError as error:
        raise _Mistake(str(error)) from None


def _entries(document: object) -> list[Any]:
    if isinstance(document, list):
        return document
    fields = document if isinstance(document, dict) else {}
    lists = [key for key, value in fields.items() if _plain(key) in LIST_KEYS and isinstance(value, list)]
    filled = [key for key in lists if fields[key]]
    if len(filled) > 1:
        raise _Mistake(f"both `{filled[0]}` and `{filled[1]}` could be the list of tasks. Keep one.")
    if not lists:
        raise _Mistake(
            'there is no list of tasks. Write [{"description": "…"}, …], '
            "at the top or under `features`, `tasks`, `stories` or `userStories`."
        )
    return list(fields[(filled or lists)[0]])


def _numbered(number: int, entry: object) -> Task:
    try:
        if not isinstance(entry, dict | str):
            raise _Mistake('it is not a task. Write {"description": "…"}.')
        return _task({"description": entry} if isinstance(entry, str) else entry)
    except _Mistake as mistake:
        raise _Mistake(f"task {number}: {mistake}") from None


def _task(entry: Entry) -> Task:
    fields = {_plain(key): value for key, value in entry.items() if value is not None}
    titles = [text for key in TITLE_KEYS if (text := _text(fields, key))]
    task_id = next((text for key in ID_KEYS if (text := _text(fields, key))), None)
    if not titles and task_id is None:
        raise _Mistake("it has no `description`. Say what is to be done.")
    task_id = task_id.replace("\xa0", " ") if task_id else id_from(_text(fields, "description") or titles[0])
    if problem := id_problem(task_id) or (task_key(task_id) == SMOKE and "is swarm's own"):
        raise _Mistake(f"its id {problem}. Give it a short, plain `id`.")
    steps = [f"- {step}" for key in STEP_KEYS for step in _texts(fields.get(key, []))]
    remarks = [text for key in ("details", "notes") for text in _texts(fields.get(key, []))]
    dependencies = [name for key in DEPENDENCY_KEYS for name in _texts(fields.get(key, []))]
    return Task(
        id=task_id,
        title=titles[0] if titles else task_id,
        details="\n".join([*dict.fromkeys(titles[1:]), *steps, *remarks]),
        depends_on=tuple(dependencies),
        priority=_priority(_text(fields, "priority")),
        verify=_verify(fields.get("verify", "")),
        tests=tuple(_texts(fields.get("tests", []))),
        marked_done=_is_done(fields),
        milestone=_name_in(fields.get("milestone", "")) or None,
    )


def _plain(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def _text(fields: Entry, key: str) -> str:
    value = fields.get(key, "")
    if isinstance(value, dict | list):
        raise _Mistake(f"`{key}` must be one piece of text or a number.")
    return _clean(value)


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    texts = (json.dumps(item, ensure_ascii=False) if isinstance(item, dict | list) else item for item in items)
    return [text for item in texts if item is not None and (text := _clean(item))]


def _clean(value: object) -> str:
    return str(value).replace("\0", "").encode(errors="replace").decode().strip()


def _verify(value: object) -> str | None:
    if not all(isinstance(command, str) for command in (value if isinstance(value, list) else [value])):
        raise _Mistake("`verify` must be a shell command, or a list of them.")
    commands = _texts(value)
    return (commands[0] if len(commands) == 1 else " && ".join(f"({command}\n)" for command in commands)) or None


def _priority(text: str) -> float | None:
    word = text.lower()
    if not word:
        return None
    if word in PRIORITY_WORDS:
        return PRIORITY_WORDS[word]
    if re.fullmatch(r"p?-?\d{1,15}(\.\d+)?", word):
        return float(word.removeprefix("p"))
    raise _Mistake(f"priority {text!r} is not understood. Use a number (lowest first), P0 to P9, high, medium or low.")


def _is_done(fields: Entry) -> bool:
    marks = {key: _text(fields, key) for key in (*FLAG_KEYS, *STATUS_KEYS) if key in fields}
    for key, mark in marks.items():
        if _plain(mark) not in DONE_WORDS | OPEN_WORDS:
            raise _Mistake(f"`{key}: {mark}` does not say whether it is done. Use `done` or `pending`, or remove it.")
    answers = {_plain(mark) in DONE_WORDS for mark in marks.values() if mark}
    if len(answers) > 1:
        raise _Mistake(f"{' and '.join(f'`{key}`' for key in marks)} disagree on whether it is done. Keep one.")
    return True in answers


def _name_in(milestone: object) -> str:
    fields = (
        {_plain(key): value for key, value in milestone.items()} if isinstance(milestone, dict) else {"id": milestone}
    )
    return next(
        (text for key in (*ID_KEYS, *TITLE_KEYS) if fields.get(key) is not None and (text := _text(fields, key))), ""
    )


def _milestones(document: object) -> dict[str, str | None]:
    """Those that are declared beside the list, in order, each with its own check."""
    fields = {_plain(key): value for key, value in document.items()} if isinstance(document, dict) else {}
    entries = fields.get("milestones") or []
    if not isinstance(entries, list) or not all(map(_name_in, entries)):
        raise _Mistake('`milestones` must be a list, such as [{"id": "core", "verify": "make check"}].')
    return {_name_in(e): _verify(e.get("verify") or "") if isinstance(e, dict) else None for e in entries}


def _in_milestones(tasks: Sequence[Task], declared: dict[str, str | None]) -> list[Task]:
    """A milestone is a check that waits for its tasks, and that the next milestone's tasks wait for."""
    names = {task_key(name): name for name in declared}
    members: dict[str, list[str]] = {name: [] for name in names.values()}
    for task in (task for task in tasks if task.milestone):
        if declared and task_key(task.milestone or "") not in names:
            raise _Mistake(
                f"`{task.id}` is in the milestone `{task.milestone}`, which is not under `milestones`. Add it."
            )
        members.setdefault(names.setdefault(task_key(task.milestone or ""), task.milestone or ""), []).append(task.id)
    checks: list[Task] = []
    waits: dict[str, Task] = {}
    by_id = {task.id: task for task in tasks}
    for name, ids in members.items():
        before = tuple(check.id for check in checks[-1:])
        waits |= {id: replace(by_id[id], milestone=name, depends_on=(*by_id[id].depends_on, *before)) for id in ids}
        title = f"Make the check of the milestone {one_line(name, 80)} pass"
        checks.append(
            Task(
                f"milestone-{id_from(unicodedata.normalize('NFC', name))}",
                title,
                "",
                (*ids, *before),
                verify=declared.get(name),
                origin=Origin.CHECK,
            )
        )
    return [*(waits.get(task.id, task) for task in tasks), *checks]


def _linked(tasks: Sequence[Task]) -> tuple[Task, ...]:
    """Respell each dependency as its task's id, refusing repeats, unknown names and cycles."""
    ids: dict[str, str] = {}
    for task in tasks:
        if (key := task_key(task.id)) in ids:
            spelling = "" if ids[key] == task.id else f" (also spelled `{ids[key]}`)"
            raise _Mistake(f"the id `{task.id}` is repeated{spelling}. Give each task its own `id`.")
        ids[key] = task.id

    def resolve(task: Task, text: str) -> list[str]:
        for names in ([text], [id_from(text)], text.split(",")):
            if all(task_key(name) in ids for name in names):
                return [ids[task_key(name)] for name in names]
        raise _Mistake(f"`{task.id}` depends on `{text}`, which is not in the list. Add it, or drop the dependency.")

    linked = tuple(
        replace(task, depends_on=tuple(dict.fromkeys(name for text in task.depends_on for name in resolve(task, text))))
        for task in tasks
    )
    try:
        TopologicalSorter({task.id: task.depends_on for task in linked}).prepare()
    except CycleError as error:
        cycle = " → ".join(reversed(error.args[1]))
        raise _Mistake(f"these tasks depend on each other in a cycle: {cycle}. Drop one dependency.") from None
    return linked
