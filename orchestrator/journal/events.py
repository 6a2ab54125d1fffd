"""Everything that can happen in a run. Class and field names are the journal's stored format."""

from dataclasses import dataclass, field
from enum import StrEnum

from orchestrator.tasks import Task

PATHS_KEPT = 20


class GoalState(StrEnum):
    PURSUING = "pursuing"
    PAUSED = "paused"
    ACHIEVED = "achieved"
    UNMET = "unmet"
    BUDGET_LIMITED = "budget-limited"


class Outcome(StrEnum):
    """How a session ended."""

    FINISHED = "finished"
    FAILED = "failed"
    PROVIDER_FAULT = "provider-fault"
    KILLED = "killed"
    FROZEN = "frozen"
    STALLED = "stalled"
    TIMED_OUT = "timed-out"
    FLOODED = "flooded"
    EXHAUSTED = "exhausted"
    OUT_OF_MEMORY = "out-of-memory"
    INTERRUPTED = "interrupted"
    RATE_LIMITED = "rate-limited"
    CONTEXT_FULL = "context-full"
    OVER_BUDGET = "over-budget"  # its own, or its task's
    BUDGET_SPENT = "budget-spent"  # the run's

    @property
    def is_about_money(self) -> bool:
        return self in (Outcome.OVER_BUDGET, Outcome.BUDGET_SPENT)

    @property
    def is_imposed(self) -> bool:
        """The session was cut short from outside, which says nothing about the agent or the task."""
        return self in (Outcome.INTERRUPTED, Outcome.RATE_LIMITED, Outcome.BUDGET_SPENT)


class NoteKind(StrEnum):
    PROGRESS = "progress"
    DECISION = "decision"
    LESSON = "lesson"
    BLIND_SPOT = "blind-spot"  # something that the tests would not catch
    STEERING = "steering"  # the user's alone


@dataclass(frozen=True)
class Routing:
    """Where model calls go. Without one, every role depends on every endpoint."""

    endpoints: dict[str, tuple[str, ...]]  # their names by role, first choice first
    workers: tuple[str, ...]  # the roles that take ordinary tasks


@dataclass(frozen=True)
class RunStarted:
    goal: str
    agents: int
    agent: str
    sandbox: str
    usd: float | None = None  # the limit
    is_subscription: bool = False
    has_evaluator: bool = False
    hours: float | None = None  # the limit
    routing: Routing | None = None


@dataclass(frozen=True)
class RunEnded:
    state: GoalState
    reason: str


@dataclass(frozen=True)
class Interrupted:
    """The last run's supervisor died, some time after its last event."""


@dataclass(frozen=True)
class Slept:
    """The machine, or the supervisor, stood still from then until this event. No clock counts that time."""

    since: float


@dataclass(frozen=True)
class UpstreamCreated:
    branch: str
    commit: str


@dataclass(frozen=True)
class BranchMoved:
    commit: str


@dataclass(frozen=True)
class UserPushed:
    commit: str


@dataclass(frozen=True)
class TasksListed:
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class TaskAdded:
    task: Task
    session: int


@dataclass(frozen=True)
class FailuresAssigned:
    """The tasks that now stand for the branch's failing tests. Earlier ones that are missing here are closed."""

    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class SessionStarted:
    session: int
    agent: str
    task: str | None
    disk: str
    log: str
    role: str = "worker"
    commit: str = ""  # that it starts on
    duty: str = ""  # what it is for, if that is not a task
    covers: tuple[str, ...] = ()  # the tasks that its duty is about


@dataclass(frozen=True)
class SessionEnded:
    session: int
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class WorkSaved:
    """Nothing in the session's workspace is unsaved: it has landed, or is in the session's rescue ref."""

    session: int


@dataclass(frozen=True)
class WorkRescued:
    session: int
    ref: str


@dataclass(frozen=True)
class WorkspaceKept:
    session: int
    place: str
    reason: str


@dataclass(frozen=True)
class Claimed:
    task: str
    session: int
    lock: str
    blob: str


@dataclass(frozen=True)
class ClaimRefused:
    session: int
    lock: str
    blob: str
    reason: str


@dataclass(frozen=True)
class Released:
    task: str
    session: int
    reason: str
    counts_as_try: bool


@dataclass(frozen=True)
class TaskBlocked:
    task: str
    reason: str
    is_out_of_tries: bool = False  # so that splitting it might help


@dataclass(frozen=True)
class Escalated:
    """From now on the task goes to the stronger model, with fresh tries."""

    task: str


@dataclass(frozen=True)
class CheckTried:
    """The gate has run a milestone's check, or the smoke check, on the tip."""

    task: str
    failure: str | None


@dataclass(frozen=True)
class TaskDone:
    task: str
    session: int
    verified: bool


@dataclass(frozen=True)
class TaskReopened:
    task: str
    reason: str
    counts_as_try: bool = False


@dataclass(frozen=True)
class PushQueued:
    session: int
    commit: str
    paths: tuple[str, ...] = ()  # the first of those that it changes


@dataclass(frozen=True)
class PushLanded:
    session: int
    commit: str
    subject: str


@dataclass(frozen=True)
class PushRefused:
    session: int
    commit: str
    message: str
    broken: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measured:
    """The suite's results on the branch, as a change from the last ones. `passing` maps ids to their files."""

    seconds: float
    passing: dict[str, str] = field(default_factory=dict)
    failing: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    values: dict[str, float] = field(default_factory=dict)  # new baselines of numeric ratchets


@dataclass(frozen=True)
class Sighted:
    """What is known of a few tests, without a run of the whole suite."""

    passing: dict[str, str] = field(default_factory=dict)
    gone: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sampled:
    """A push that landed on a sample's word. `onto` and `tried` are commits of the code before and after it."""

    session: int
    subject: str
    onto: str
    tried: str
    tasks: tuple[str, ...] = ()
    brought: tuple[str, ...] = ()  # the tests that joined the ratchet with it
    retires: tuple[str, ...] = ()
    is_revertible: bool = True


@dataclass(frozen=True)
class Verified:
    """The whole suite has run on this commit, which holds the oldest `audited` of the sampled pushes."""

    commit: str
    audited: int = 0


@dataclass(frozen=True)
class Reverted:
    session: int
    tried: str
    commit: str
    subject: str
    reason: str


@dataclass(frozen=True)
class Quarantined:
    """Tests that passed and failed on one tree, each with how it failed. Their failures block nothing."""

    tests: dict[str, str]


@dataclass(frozen=True)
class Steadied:
    tests: tuple[str, ...]


@dataclass(frozen=True)
class Doubted:
    """Work from these sessions, or on their tasks or these, has to pass the tests time after time."""

    tests: tuple[str, ...]
    sessions: tuple[int, ...] = ()
    tasks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Retired:
    """Tests that passed and no longer have to."""

    tests: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class GoalChecked:
    failures: tuple[str, ...]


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


@dataclass(frozen=True)
class FirstEdited:
    """The session's workspace has been seen to differ from what it was given."""

    session: int


@dataclass(frozen=True)
class Reviewed:
    """An evaluator's verdict on the tasks that its session covers, or a judge's on the goal."""

    session: int
    passes: bool
    findings: str
    tasks: tuple[str, ...] = ()  # those that passed, or those that need work
    scores: dict[str, float] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlanRequested:
    spec: str | None  # its path on the branch. None if the planner is to write one


@dataclass(frozen=True)
class Planned:
    session: int
    tasks: tuple[str, ...]


@dataclass(frozen=True)
class GaveUp:
    """The planner sees no way on."""

    session: int
    reason: str


@dataclass(frozen=True)
class Asked:
    """Questions are numbered from 1, in the order of these events."""

    session: int
    task: str | None  # None for a first plan, which waits for the user's word as well
    text: str
    paths: tuple[str, ...] = ()  # protected files that work on the task may then change
    drops: bool = False
    verify: str | None = None  # a check in place of the task's own


@dataclass(frozen=True)
class Answered:
    question: int
    is_approved: bool
    text: str = ""


@dataclass(frozen=True)
class GoalChanged:
    """By `swarm goal`. It holds until the goal in swarm.yaml is edited. An empty outcome clears the whole goal."""

    outcome: str
    replaces: str  # the digest of the goal in swarm.yaml


@dataclass(frozen=True)
class Held:
    """By `swarm pause`."""


@dataclass(frozen=True)
class LetGo:
    """By `swarm resume`."""


@dataclass(frozen=True)
class Scaled:
    agents: int


@dataclass(frozen=True)
class Reconfigured:
    keys: tuple[str, ...]  # at the top of swarm.yaml
    goal: str
    usd: float | None
    has_evaluator: bool
    hours: float
    retests: bool  # whether the branch has to be measured anew
    routing: Routing | None = None


@dataclass(frozen=True)
class EditRead:
    file: str
    problem: str | None  # the last good version then stays in force


@dataclass(frozen=True)
class Reserved:
    """The most that a call could cost. If the supervisor dies before the call is settled, this is what it cost."""

    call: int
    session: int
    model: str
    tokens: int
    usd: float
    task: str | None = None


@dataclass(frozen=True)
class Spent:
    session: int
    model: str
    tokens: int
    usd: float
    call: int = 0
    is_estimate: bool = False


@dataclass(frozen=True)
class BudgetSpent:
    """Or so nearly that agents have been told to wrap up. No further session starts."""

    reason: str


@dataclass(frozen=True)
class Paused:
    """An endpoint is out of quota or down. Its calls go to a fallback or wait. Waiting for a quota stops the clocks."""

    reason: str
    until: float
    is_quota: bool
    endpoint: str = ""
    is_brief: bool = False  # so that it is cheaper to wait than to fill a fallback's prompt cache


@dataclass(frozen=True)
class Probing:
    """The wait is over. One call may go, and one session may start."""

    endpoint: str = ""


@dataclass(frozen=True)
class Resumed:
    """The probe was answered."""

    endpoint: str = ""


@dataclass(frozen=True)
class DiskLow:
    reason: str


@dataclass(frozen=True)
class DiskFreed:
    pass


@dataclass(frozen=True)
class HostRefused:
    host: str
    reason: str


Event = (
    RunStarted
    | RunEnded
    | Interrupted
    | Slept
    | UpstreamCreated
    | BranchMoved
    | UserPushed
    | TasksListed
    | TaskAdded
    | FailuresAssigned
    | SessionStarted
    | SessionEnded
    | WorkSaved
    | WorkRescued
    | WorkspaceKept
    | Claimed
    | ClaimRefused
    | Released
    | TaskBlocked
    | TaskDone
    | TaskReopened
    | PushQueued
    | PushLanded
    | PushRefused
    | Measured
    | Sighted
    | Sampled
    | Verified
    | Reverted
    | Quarantined
    | Steadied
    | Doubted
    | Retired
    | GoalChecked
    | Noted
    | Reserved
    | Spent
    | BudgetSpent
    | Paused
    | Probing
    | Resumed
    | DiskLow
    | DiskFreed
    | HostRefused
    | Escalated
    | CheckTried
    | NoteRevoked
    | SkillOffered
    | SkillsChecked
    | FirstEdited
    | Reviewed
    | PlanRequested
    | Planned
    | GaveUp
    | Asked
    | Answered
    | GoalChanged
    | Held
    | LetGo
    | Scaled
    | Reconfigured
    | EditRead
)
