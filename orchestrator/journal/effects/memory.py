"""What events do to the notes and skills."""

from orchestrator.journal import events as ev
from orchestrator.journal.events import NoteKind
from orchestrator.journal.memory import USER, Note
from orchestrator.journal.state import State
from orchestrator.text import one_line

MAX_SKILLS = 20


def apply_to_memory(state: State, event: ev.Event) -> None:
    memory = state.memory
    match event:
        case ev.Noted(number, task, text, kind, commit, evidence, supersedes, is_by_swarm):
            session = state.team.sessions.get(number)
            author = USER if session is None else "swarm" if is_by_swarm else session.holder
            memory.remove(supersedes or 0)
            memory.add(Note(memory.count + 1, kind, text, event.author or author, task, commit, state.time, evidence))
            if session:
                session.has_noted = True
                session.lesson = one_line(text, 400) if kind is NoteKind.LESSON else session.lesson
        case ev.NoteRevoked(_, number):
            memory.remove(number)
        case ev.SkillOffered(_, path):
            memory.skills.pop(path, None)
            memory.working_skills.discard(path)
            if len(memory.skills) >= MAX_SKILLS:  # the oldest that does not work, or else the oldest
                del memory.skills[min(memory.skills, key=lambda other: other in memory.working_skills)]
            memory.skills[path] = event
        case ev.SkillsChecked(passing):
            memory.working_skills = set(passing)
