"""The team: its sessions, how they have been going, and whether it is paused."""

from dataclasses import dataclass, field

from orchestrator.journal.events import Outcome
from orchestrator.roles import PLANNER, REVIEWERS


@dataclass(slots=True)
class Session:
    """Every session of a project stays in memory, so it is kept small."""

    number: int
    agent: str
    task: str | None  # the one that it was given or, failing that, the first that it claimed
    disk: str
    log: str
    started: float
    role: str = "worker"
    commit: str = ""
    duty: str = ""
    covers: tuple[str, ...] = ()
    place: int = 0  # of its start, in the journal
    usd: float = 0
    tokens: int = 0
    ended: float | None = None
    outcome: Outcome | None = None
    detail: str = ""
    saved: bool = False
    kept_at: str | None = None
    landed: str | None = None  # its last commit that did
    claimed: tuple[str, ...] = ()
    queued: tuple[str, ...] = ()
    refused_locks: tuple[tuple[str, str], ...] = ()
    doubts: tuple[str, ...] = ()
    has_answered: bool = False  # its duty, with a verdict or a plan
    has_noted: bool = False
    asked: tuple[str, ...] = ()  # the tasks about which it did
    lesson: str = ""  # the last that it noted
    first_edit: float | None = None
    handed_over: tuple[str, ...] | None = None  # if it ended without a verdict, the tasks that its push finishes
    withdrawn: tuple[str, ...] = ()  # commits
    base: str = ""  # the commit that it started on, if that is not on the branch
    after: tuple[str, ...] = ()  # the tasks whose queued work is in that commit
    label: str = ""  # its agent CLI and model
    refusals: int = 0

    @property
    def subject(self) -> str | None:
        """The one task that it works on, evaluates or splits."""
        return self.covers[0] if len(self.covers) == 1 else self.task

    @property
    def is_review(self) -> bool:
        return self.role in REVIEWERS

    @property
    def is_standing_role(self) -> bool:
        return bool(self.duty) and self.role != PLANNER and not self.is_review

    @property
    def rescue_ref(self) -> str:
        return f"refs/rescue/{self.agent}/{self.number}"

    @property
    def checkpoint_ref(self) -> str:
        return f"refs/checkpoint/{self.agent}/{self.number}"

    @property
    def holder(self) -> str:
        return f"{self.agent} (session {self.number})"

    def dequeue(self, commit: str) -> None:
        self.queued = tuple(other for other in self.queued if other != commit)


@dataclass
class TeamState:
    sessions: dict[int, Session] = field(default_factory=dict)
    open_sessions: dict[int, Session] = field(default_factory=dict)  # running, or their work is yet to be saved
    has_lost_sessions: bool = False  # with the journal's end, so any agent's disk may hold unsaved work
    failures_in_a_row: int = 0
    last_failure: str = ""
    fruitless: int = 0  # sessions since a task was last done, or a test newly passed
    last_progress: float = 0
    is_paused: bool = False  # by the user
    disk_low: str | None = None
