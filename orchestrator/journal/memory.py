"""The notes and skills that stand."""

from collections import defaultdict
from dataclasses import dataclass, field

from orchestrator.journal.events import NoteKind, SkillOffered

USER = "the user"


@dataclass(frozen=True, slots=True)
class Note:
    number: int
    kind: NoteKind
    text: str
    author: str
    task: str | None
    commit: str
    time: float
    evidence: tuple[str, ...]


@dataclass
class Memory:
    count: int = 0  # of all notes ever, and so the number of the last
    version: int = 0
    notes: dict[int, Note] = field(default_factory=dict)
    by_kind: defaultdict[NoteKind, dict[int, Note]] = field(default_factory=lambda: defaultdict(dict))
    by_task: defaultdict[str | None, dict[int, Note]] = field(default_factory=lambda: defaultdict(dict))
    skills: dict[str, SkillOffered] = field(default_factory=dict)  # by path
    working_skills: set[str] = field(default_factory=set)

    def add(self, note: Note) -> None:
        self.count, self.version = note.number, self.version + 1
        for shelf in self._shelves(note):
            shelf[note.number] = note

    def remove(self, number: int) -> None:
        if note := self.notes.get(number):
            self.version += 1
            for shelf in self._shelves(note):
                del shelf[number]

    def _shelves(self, note: Note) -> tuple[dict[int, Note], ...]:
        return self.notes, self.by_kind[note.kind], self.by_task[note.task]
