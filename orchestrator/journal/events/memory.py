"""Events about notes and skills."""

from dataclasses import dataclass
from enum import StrEnum


class NoteKind(StrEnum):
    PROGRESS = "progress"
    DECISION = "decision"
    LESSON = "lesson"
    BLIND_SPOT = "blind-spot"  # something that the tests would not catch
    STEERING = "steering"  # the user's alone


@dataclass(frozen=True)
class Noted:
    """Notes are numbered from 1, in the order of these events."""

    session: int  # 0 for the user's
    task: str | None
    text: str
    kind: NoteKind = NoteKind.PROGRESS
    commit: str = ""
    evidence: tuple[str, ...] = ()  # paths in the evidence folder
    supersedes: int | None = None
    is_by_swarm: bool = False  # about a session that left none
    author: str = ""  # if it comes from an earlier job


@dataclass(frozen=True)
class NoteRevoked:
    session: int  # 0 for the user
    note: int


@dataclass(frozen=True)
class SkillOffered:
    session: int
    path: str
    description: str
    check: str


@dataclass(frozen=True)
class SkillsChecked:
    passing: tuple[str, ...]


MemoryEvent = Noted | NoteRevoked | SkillOffered | SkillsChecked
