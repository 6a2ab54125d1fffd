"""Everything that can happen in a run, by subject. Class and field names are the journal's stored format."""

from orchestrator.journal.events.branch import (
    PATHS_KEPT,
    BranchEvent,
    BranchMoved,
    PushLanded,
    PushQueued,
    PushRefused,
    Reverted,
    UpstreamCreated,
    UserPushed,
)
from orchestrator.journal.events.memory import MemoryEvent, Noted, NoteKind, NoteRevoked, SkillOffered, SkillsChecked
from orchestrator.journal.events.oversight import (
    Answered,
    Asked,
    GaveUp,
    OversightEvent,
    Planned,
    PlanRequested,
    Reviewed,
)
from orchestrator.journal.events.providers import BudgetSpent, Paused, Probing, ProviderEvent, Reserved, Resumed, Spent
from orchestrator.journal.events.run import (
    DiskFreed,
    DiskLow,
    EditRead,
    GoalChanged,
    GoalChecked,
    GoalState,
    Held,
    Interrupted,
    LetGo,
    Reconfigured,
    Routing,
    RunEnded,
    RunEvent,
    RunStarted,
    Scaled,
    Slept,
)
from orchestrator.journal.events.sessions import (
    FirstEdited,
    HostRefused,
    Outcome,
    SessionEnded,
    SessionEvent,
    SessionStarted,
    WorkRescued,
    WorkSaved,
    WorkspaceKept,
)
from orchestrator.journal.events.tasks import (
    CheckTried,
    Claimed,
    ClaimRefused,
    Escalated,
    FailuresAssigned,
    Released,
    TaskAdded,
    TaskBlocked,
    TaskDone,
    TaskEvent,
    TaskReopened,
    TasksListed,
)
from orchestrator.journal.events.tests import (
    Doubted,
    Measured,
    Quarantined,
    Retired,
    Sampled,
    Sighted,
    Steadied,
    TestEvent,
    Verified,
)

Event = RunEvent | BranchEvent | TaskEvent | SessionEvent | TestEvent | MemoryEvent | OversightEvent | ProviderEvent

__all__ = [
    "PATHS_KEPT", "Answered", "Asked", "BranchMoved", "BudgetSpent", "CheckTried", "ClaimRefused", "Claimed",
    "DiskFreed", "DiskLow", "Doubted", "EditRead", "Escalated", "Event", "FailuresAssigned", "FirstEdited", "GaveUp",
    "GoalChanged", "GoalChecked", "GoalState", "Held", "HostRefused", "Interrupted", "LetGo", "Measured", "NoteKind",
    "NoteRevoked", "Noted", "Outcome", "Paused", "PlanRequested", "Planned", "Probing", "PushLanded", "PushQueued",
    "PushRefused", "Quarantined", "Reconfigured", "Released", "Reserved", "Resumed", "Retired", "Reverted",
    "Reviewed", "Routing", "RunEnded", "RunStarted", "Sampled", "Scaled", "SessionEnded", "SessionStarted", "Sighted",
    "SkillOffered", "SkillsChecked", "Slept", "Spent", "Steadied", "TaskAdded", "TaskBlocked", "TaskDone",
    "TaskReopened", "TasksListed", "UpstreamCreated", "UserPushed", "Verified", "WorkRescued", "WorkSaved",
    "WorkspaceKept",
]  # fmt: skip
