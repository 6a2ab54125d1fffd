"""What the events add up to. Only `effects.apply` changes it."""

from collections import Counter, deque
from dataclasses import dataclass, field

from orchestrator import ids
from orchestrator.journal import events as ev
from orchestrator.journal.events import GoalState, Outcome
from orchestrator.journal.history import History
from orchestrator.journal.memory import Memory
from orchestrator.journal.outages import Outages, is_quota_wait
from orchestrator.journal.oversight import Duties, Planning, Questions, Reviews
from orchestrator.journal.spending import Spending
from orchestrator.roles import REVIEWERS
from orchestrator.tasks import Task

LESSONS_KEPT = 3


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

    @property
    def subject(self) -> str | None:
        """The one task that it works on, evaluates or splits."""
        return self.covers[0] if len(self.covers) == 1 else self.task

    @property
    def is_review(self) -> bool:
        return self.role in REVIEWERS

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
class Handover:
    """What earlier sessions on a task leave for the next."""

    refusal: str | None = None
    release: str | None = None
    answer: str | None = None  # the user's, to the last question
    lessons: deque[str] = field(default_factory=lambda: deque(maxlen=LESSONS_KEPT))  # one for each failed try
    doubts: tuple[str, ...] = ()


@dataclass
class State:
    events: int = 0
    branch: str = ""
    base: str = ""
    tip: str = ""
    user_commit: str = ""  # the last of the user's that the branch holds
    user_pushes: int = 0
    resets: int = 0  # the times that the user has made the tests' results worthless, by a push or a setting
    code_version: int = 0  # counts changes to the branch, apart from locks and notes
    bad_edits: dict[str, str] = field(default_factory=dict)  # by file

    run: ev.RunStarted | None = None
    goal_state: GoalState = GoalState.PAUSED
    goal_reason: str = "not started"
    intended: str = ""  # the outcome, as shown before any run
    goal_change: ev.GoalChanged | None = None
    is_goal_new: bool = False  # nothing has been planned or done since the user changed it
    goal_failures: tuple[str, ...] | None = None  # None until the goal's checks have run on the present code

    tasks: dict[str, Task] = field(default_factory=dict)
    is_listed: bool = True  # whether they include the last plan's
    checks: tuple[str, ...] = ()  # those of origin CHECK
    failed_checks: set[str] = field(default_factory=set)
    unfinished: dict[str, Task] = field(default_factory=dict)
    gates_tasks: tuple[str, ...] = ()  # as last assigned
    plan_version: int = 0  # counts the times that `unfinished` has done anything but shrink
    task_ids: dict[str, str] = field(default_factory=dict)  # by task_key
    done: dict[str, bool] = field(default_factory=dict)  # whether a check confirmed it
    blocked: dict[str, str] = field(default_factory=dict)
    tries: Counter[str] = field(default_factory=Counter)
    claims: dict[str, ev.Claimed] = field(default_factory=dict)
    handovers: dict[str, Handover] = field(default_factory=dict)
    touched: dict[str, tuple[str, ...]] = field(default_factory=dict)  # paths, by unfinished task
    rescued: dict[str, list[str]] = field(default_factory=dict)  # refs, until the tasks that they are for get done

    memory: Memory = field(default_factory=Memory)
    duties: Duties = field(default_factory=Duties)
    planning: Planning = field(default_factory=Planning)
    reviews: Reviews = field(default_factory=Reviews)
    questions: Questions = field(default_factory=Questions)

    sessions: dict[int, Session] = field(default_factory=dict)
    open_sessions: dict[int, Session] = field(default_factory=dict)  # running, or their work is yet to be saved
    failures_in_a_row: int = 0
    last_failure: str = ""
    fruitless: int = 0  # sessions since a task was last done, or a test newly passed
    last_progress: float = 0

    is_held: bool = False  # by the user
    # These three sum up `outages`, for when no worker has an endpoint left.
    pause: ev.Paused | None = None
    is_probing: bool = False
    may_start_probe: bool = False
    disk_low: str | None = None
    budget_spent: str | None = None

    is_measured: bool = False  # whether the results below are up to date
    suite_seconds: float | None = None
    passing: dict[str, str] = field(default_factory=dict)
    failing: set[str] = field(default_factory=set)
    values: dict[str, float] = field(default_factory=dict)
    quarantined: dict[str, str] = field(default_factory=dict)  # they are in `passing` too
    retired: dict[str, str] = field(default_factory=dict)  # id to reason
    verified: str | None = None
    unaudited: list[ev.Sampled] = field(default_factory=list)
    reverts: list[ev.Reverted] = field(default_factory=list)

    landings: int = 0
    usd: float = 0
    tokens: int = 0
    spending: Spending = field(default_factory=Spending)
    history: History = field(default_factory=History)
    seconds: float = 0  # spent running, up to `time`
    time: float = 0
    outages: Outages = field(default_factory=Outages)

    @property
    def tests_passing(self) -> int:
        return sum(not ids.is_command(test) and test not in self.quarantined for test in self.passing)

    @property
    def are_clocks_stopped(self) -> bool:
        return bool(self.is_held or self.disk_low or (self.pause and is_quota_wait(self.outages.blocking_the_team())))

    def seconds_at(self, time: float) -> float:
        is_running = self.goal_state is GoalState.PURSUING and not self.are_clocks_stopped
        return self.seconds + is_running * max(0, time - self.time)

    def is_done(self, task_id: str) -> bool:
        return task_id in self.done or (task_id in self.tasks and self.tasks[task_id].marked_done)

    def is_unverified(self, task: Task) -> bool:
        """Done on an agent's word alone."""
        return self.done.get(task.id) is False and not task.marked_done

    def claims_of(self, session: int) -> list[ev.Claimed]:
        return [claim for claim in self.claims.values() if claim.session == session]

    def task_in_hand(self, session: Session) -> str | None:
        held = [task for task in session.claimed if task in self.claims and self.claims[task].session == session.number]
        return held[0] if held else session.claimed[-1] if session.claimed else session.task

    def doubts_about(self, session: int) -> set[str]:
        return set(self.sessions[session].doubts).union(*(left.doubts for left in self._left_for(session)))

    def rescues_for(self, task: str | None) -> list[str]:
        """Oldest first."""
        return [ref for ref, tasks in self.rescued.items() if task in tasks]

    def handover(self, name: str) -> Handover:
        """For a task or a duty."""
        return self.handovers.setdefault(name, Handover())

    def _left_for(self, session: int) -> list[Handover]:
        return [self.handovers[task] for task in self.sessions[session].claimed if task in self.handovers]
