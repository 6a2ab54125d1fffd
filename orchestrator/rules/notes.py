"""Who may write, replace and revoke which note."""

from collections.abc import Sequence

from orchestrator.errors import Refusal
from orchestrator.journal.events import Noted, NoteKind, NoteRevoked
from orchestrator.journal.memory import USER
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.text import printable

MAX_TEXT = 4000
MAX_STEERING = 1000  # all of it has to fit into a briefing


def within_limit(text: str, limit: int = MAX_TEXT) -> str:
    if len(text) > limit or not (clean := printable(text).strip()):
        raise Refusal(f"give some text, of {limit} characters at most.")
    return clean


def note(
    state: State,
    session: Session | None,
    text: str,
    kind: NoteKind,
    commit: str,
    evidence: Sequence[str] = (),
    supersedes: int | None = None,
) -> Noted:
    """With no session, it is the user's."""
    if session and kind is NoteKind.STEERING:
        raise Refusal("only the user steers.")
    if supersedes is not None:
        revocation(state, session, supersedes)
    text = within_limit(text, MAX_STEERING if kind is NoteKind.STEERING else MAX_TEXT)
    number, task = (session.number, state.task_in_hand(session)) if session else (0, None)
    return Noted(number, task, text, kind, commit, tuple(evidence), supersedes)


def revocation(state: State, session: Session | None, number: int) -> NoteRevoked:
    if (old := state.memory.notes.get(number)) is None:
        raise Refusal(f"there is no note {number}, or it has been superseded or revoked.")
    if session and old.author == USER:
        raise Refusal(f"note {number} is the user's. If it is in your way, `task ask`.")
    return NoteRevoked(session.number if session else 0, number)
