"""What an agent means by its changes to `current_tasks/`, and whether it may make them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.errors import Refusal
from orchestrator.journal.events import Claimed, ClaimRefused
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.rules.schedule import MAX_CLAIMS, claim_problem, task_id_for
from orchestrator.tasks import LOCK_FOLDER, LOCK_SUFFIX, MAX_LOCK_NAME, task_key, task_named_by
from orchestrator.text import one_line


@dataclass(frozen=True)
class LockChange:
    """A file under `current_tasks/` that a push adds, edits or removes. Blobs are None where it is absent."""

    name: str
    before: str | None
    after: str | None


@dataclass
class Intent:
    claims: list[Claimed] = field(default_factory=list)  # new ones, and new text for the session's own
    finishes: list[str] = field(default_factory=list)
    refused: list[ClaimRefused] = field(default_factory=list)


def is_lock(name: str) -> bool:
    return name.endswith(LOCK_SUFFIX) and "/" not in name


def read_intent(
    state: State, session: Session, changes: Sequence[LockChange], has_work: bool, is_repeat: bool = False
) -> Intent:
    """Claims are judged against the tasks' state: whether their text would merge says nothing."""
    intent = Intent()
    refused_again: list[ClaimRefused] = []
    for change in changes:
        path = one_line(f"{LOCK_FOLDER}/{change.name}")
        if not is_lock(change.name):
            raise Refusal(
                f"{path} is not a lock. Only {LOCK_FOLDER}/<task>{LOCK_SUFFIX} belongs there: undo that change."
            )
        if change.after and (not change.name.isprintable() or len(change.name.encode()) > MAX_LOCK_NAME):
            raise Refusal(f"a lock's name must be printable UTF-8, of {MAX_LOCK_NAME} bytes at most. Rename {path}.")
        task = task_id_for(state, task_named_by(change.name))
        held = state.backlog.claims.get(task)
        is_over_a_stale_lock = not held and task not in session.claimed  # its clone has the last holder's
        if held and held.session == session.number:
            if change.after:
                intent.claims.append(Claimed(task, session.number, change.name, change.after))
            else:
                intent.finishes.append(task)
        elif change.after and (change.before is None or is_over_a_stale_lock):
            if not (problem := claim_problem(state, session.number, task)):
                intent.claims.append(Claimed(task, session.number, change.name, change.after))
                continue
            refusal = ClaimRefused(session.number, change.name, change.after, problem)
            (refused_again if (change.name, change.after) in session.refused_locks else intent.refused).append(refusal)
        elif held and change.after != held.blob and (change.name, change.before) not in session.refused_locks:
            raise Refusal(
                f"{path} belongs to {state.team.sessions[held.session].holder}. "
                f"Put it back: `git checkout origin/{state.git.branch} -- {LOCK_FOLDER}`, and commit."
            )

    # A lock that was refused before does not spoil a later commit that has anything else to offer.
    if is_repeat or not (has_work or intent.claims or intent.finishes):
        intent.refused += refused_again
    # A lock under a new spelling is a rename, and two spellings in one push are one claim.
    claims = {task_key(claim.task): claim for claim in intent.claims}
    intent.claims = list(claims.values())
    intent.finishes = [task for task in intent.finishes if task_key(task) not in claims]
    if len({claim.task for claim in (*intent.claims, *state.claims_of(session.number))}) > MAX_CLAIMS:
        raise Refusal(f"a session may hold {MAX_CLAIMS} tasks at most. Remove some of the locks that you added.")
    return intent
