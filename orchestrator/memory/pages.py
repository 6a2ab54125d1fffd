"""The notes as Markdown, for the repository."""

import time
from itertools import islice

from orchestrator.journal.events import NoteKind
from orchestrator.journal.memory import Note
from orchestrator.journal.state import State
from orchestrator.rules.schedule import statuses
from orchestrator.text import one_line

PROGRESS_NOTES = 200

_PREFACE = "swarm writes this file, and edits to it are lost. Use `task note` or `swarm note`."
_HEADINGS = {
    NoteKind.STEERING: "From the user",
    NoteKind.DECISION: "Decisions",
    NoteKind.BLIND_SPOT: "Blind spots of the tests",
    NoteKind.LESSON: "Lessons",
}


def pages(state: State) -> dict[str, str]:
    """By file name."""
    notes, found = state.memory.by_kind, statuses(state)
    progress = ["# Progress", _PREFACE]
    boxes = [
        f"- [{'x' if found[id] == 'done' else ' '}] {id}: {one_line(task.title)}"
        for id, task in state.backlog.tasks.items()
        if id in found
    ]
    progress += ["## Tasks", "\n".join(boxes)] if boxes else []
    latest = [_entry(note) for note in islice(reversed(notes[NoteKind.PROGRESS].values()), PROGRESS_NOTES)]
    progress += ["## Notes, newest first", *latest] if latest else []
    decisions = ["# Decisions", _PREFACE]
    for kind, heading in _HEADINGS.items():
        decisions += [f"## {heading}", *map(_entry, notes[kind].values())] if notes[kind] else []
    decisions += [] if decisions[2:] else ["There are none."]
    return {"PROGRESS.md": "\n\n".join(progress) + "\n", "DECISIONS.md": "\n\n".join(decisions) + "\n"}


def byline(note: Note) -> str:
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(note.time))
    parts = [note.author, note.task and f"on {note.task}", note.commit and f"at {note.commit[:7]}", when]
    return ", ".join(filter(None, [*parts, *(f"evidence {name}" for name in note.evidence)]))


def _entry(note: Note) -> str:
    """Quoted line by line, so that no note can pass for a heading or for another note."""
    return "\n".join([f"**{note.number}.** {byline(note)}", *(f"> {line}" for line in note.text.splitlines())])
