"""A task, and how its id is spelled as a lock file."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import quote, unquote

LOCK_FOLDER = "current_tasks"
LOCK_SUFFIX = ".txt"
MAX_LOCK_NAME = 200
NOTES_FOLDER = "agent_notes"
SMOKE = "@smoke"  # the task that all others wait for


class Origin(StrEnum):
    LISTED = "listed"
    ADDED = "added"  # by `task add`
    FAILURE = "failure"  # one cause among the branch's failing tests
    DIAGNOSTICS = "diagnostics"  # what a checker or a failed build says of some files
    FLAKY = "flaky"  # a quarantined test
    CHECK = "check"  # a milestone's, or the smoke check. The gate tries it first, and an agent gets it only if it fails


@dataclass(frozen=True)
class Task:
    id: str
    title: str
    details: str = ""
    depends_on: tuple[str, ...] = ()
    priority: float | None = None  # lower goes first
    verify: str | None = None
    tests: tuple[str, ...] = ()
    marked_done: bool = False
    origin: Origin = Origin.LISTED
    milestone: str | None = None
    marked_by_swarm: bool = False  # on this very wording. `marked_done` is then False: that is the user's word
    context: str = ""  # further text of the user's. Agents are shown it, but a change to it is no new work
    files: tuple[str, ...] = ()  # those that it is about, if it was made for them
    marks: tuple[str, ...] = ()  # of its diagnostics, if it has only some of its file's
    former_id: str = ""  # what an issue was called before it went by its number. A journal that has that id keeps it

    @property
    def is_from_the_gate(self) -> bool:
        return self.origin in (Origin.FAILURE, Origin.DIAGNOSTICS, Origin.FLAKY)

    def asks_the_same_as(self, other: "Task") -> bool:
        """Lists reuse ids such as US-001 for new work."""
        own, others = ((task.title, unticked(task.details), task.verify, task.tests) for task in (self, other))
        return own == others


def unticked(text: str) -> str:
    """To tick a step of a task asks for nothing new."""
    return re.sub(r"(?m)^([ \t>]*(?:[-*+]|\d+[.)]) ?)\[[xX✓✔✅~/-]?\]", r"\1[ ]", text) if "[" in text else text


def task_key(name: str) -> str:
    """What all spellings of one task share: `Parse-If` and `parse_if` are the same."""
    return re.sub(r"[\s_.-]+", "-", unicodedata.normalize("NFKC", name).casefold()).strip("-")


def lock_name(task_id: str) -> str:
    """The lock's file name. Only what cannot stand in one is escaped."""
    return re.sub(r"^\.|[%/\\:\x00-\x1f\x7f]", lambda found: _escape(found[0]), task_id) + LOCK_SUFFIX


def task_named_by(lock: str) -> str:
    return unquote(lock.removesuffix(LOCK_SUFFIX))


def _escape(character: str) -> str:
    return "%2E" if character == "." else quote(character, safe="")


def id_problem(task_id: str) -> str | None:
    """Why this text cannot be a task's id, if it cannot."""
    if not task_key(task_id) or not task_id.isprintable():
        return "is empty or holds control characters"
    if len(lock_name(task_id).encode()) > MAX_LOCK_NAME:
        return f"is longer than {MAX_LOCK_NAME - len(LOCK_SUFFIX)} bytes"
    return None
