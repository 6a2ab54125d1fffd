"""Whether the gate should wait for more pushes before it starts a test run."""

from collections.abc import Sequence
from statistics import median

from orchestrator.journal.state import State

PUSHES_REMEMBERED = 32
SHORT_SESSION = 5  # in test runs


def patience(work_seconds: Sequence[float], suite_seconds: float) -> float:
    """Seconds to wait at most. Where sessions are short, the next push is near, and waiting saves a whole run."""
    return 2 * suite_seconds if median(work_seconds) <= SHORT_SESSION * suite_seconds else 0


def is_everyone_here(state: State) -> bool:
    return all(session.queued for session in state.open_sessions.values())
