"""Everything that can happen in a run, by subject. Field names and `stored_name`s are the journal's format."""

from orchestrator.journal.events.branch import (
    PATHS_KEPT,
    BranchEvent,
    BranchMoved,
    JournalCaughtUp,
    PushLanded,
    PushQueued,
    PushRefused,
    Reverted,
    UpstreamCreated,
    UserPushed,
    first_paths,
)
from orchestrator.journal.events.gate import (
    MARKS,
    NOTES,
    GateEvent,
    GateRunAdvanced,
    GateRunEnded,
    GateRunStarted,
    OwnFilesWithheld,
    RunPurpose,
)
from orchestrator.journal.events.hand_over import BuiltOn, HandedOver, HandOverEvent, LandingRequested, PushWithdrawn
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
from orchestrator.journal.events.providers import (
    BudgetSpent,
    OutageEnded,
    OutageStarted,
    Probing,
    ProviderEvent,
    Reserved,
    Spent,
)
from orchestrator.journal.events.run import (
    DiskFreed,
    DiskLow,
    EditRead,
    GoalChanged,
    GoalChecked,
    GoalState,
    Interrupted,
    Reconfigured,
    Routing,
    RunEnded,
    RunEvent,
    RunStarted,
    Scaled,
    Slept,
    TeamPaused,
    TeamResumed,
)
from orchestrator.journal.events.sessions import (
    Editing,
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
    ColdChecked,
    ColdCheckFailed,
    Doubted,
    LandedWarm,
    Measured,
    Provisional,
    Quarantined,
    Retired,
    Sampled,
    Sighted,
    Steadied,
    TestEvent,
    Verified,
)

Event = (
    RunEvent
    | BranchEvent
    | TaskEvent
    | SessionEvent
    | TestEvent
    | GateEvent
    | MemoryEvent
    | OversightEvent
    | ProviderEvent
    | HandOverEvent
)

# The journal, `swarm events` and the API know these four by another name than that of their class.
_STORED_AS: dict[type, str] = {
    TeamPaused: "Held",
    TeamResumed: "LetGo",
    OutageStarted: "Paused",
    OutageEnded: "Resumed",
}


def stored_name(kind: type) -> str:
    return _STORED_AS.get(kind, kind.__name__)


__all__ = [
    "MARKS",
    "NOTES",
    "PATHS_KEPT",
    "Answered",
    "Asked",
    "BranchMoved",
    "BudgetSpent",
    "BuiltOn",
    "CheckTried",
    "ClaimRefused",
    "Claimed",
    "ColdCheckFailed",
    "ColdChecked",
    "DiskFreed",
    "DiskLow",
    "Doubted",
    "EditRead",
    "Editing",
    "Escalated",
    "Event",
    "FailuresAssigned",
    "FirstEdited",
    "GateRunAdvanced",
    "GateRunEnded",
    "GateRunStarted",
    "GaveUp",
    "GoalChanged",
    "GoalChecked",
    "GoalState",
    "HandedOver",
    "HostRefused",
    "Interrupted",
    "JournalCaughtUp",
    "LandedWarm",
    "LandingRequested",
    "Measured",
    "NoteKind",
    "NoteRevoked",
    "Noted",
    "OutageEnded",
    "OutageStarted",
    "Outcome",
    "OwnFilesWithheld",
    "PlanRequested",
    "Planned",
    "Probing",
    "Provisional",
    "PushLanded",
    "PushQueued",
    "PushRefused",
    "PushWithdrawn",
    "Quarantined",
    "Reconfigured",
    "Released",
    "Reserved",
    "Retired",
    "Reverted",
    "Reviewed",
    "Routing",
    "RunEnded",
    "RunPurpose",
    "RunStarted",
    "Sampled",
    "Scaled",
    "SessionEnded",
    "SessionStarted",
    "Sighted",
    "SkillOffered",
    "SkillsChecked",
    "Slept",
    "Spent",
    "Steadied",
    "TaskAdded",
    "TaskBlocked",
    "TaskDone",
    "TaskReopened",
    "TasksListed",
    "TeamPaused",
    "TeamResumed",
    "UpstreamCreated",
    "UserPushed",
    "Verified",
    "WorkRescued",
    "WorkSaved",
    "WorkspaceKept",
    "first_paths",
    "stored_name",
]
