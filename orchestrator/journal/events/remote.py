"""Events about the user's remote: what comes in from it, and what is published to it."""

import hashlib
from dataclasses import dataclass

from orchestrator.tasks import Task


@dataclass(frozen=True)
class RemoteMerged:
    """The branch now holds this commit of the followed branch."""

    commit: str
    is_new: bool = True  # or it held it already


@dataclass(frozen=True)
class RemoteConflicts:
    """The followed branch does not merge by itself, so a task does that."""

    commit: str
    task: Task
    paths: tuple[str, ...]
    pulled: str  # what the agent merges: the commit, or a stand-in that knows what of the team's it holds


@dataclass(frozen=True)
class Published:
    """A branch for the user's remote. It is recorded before it is pushed."""

    branch: str
    head: str
    onto: str = ""  # the name of the branch that it is meant to be merged into, if that is known
    after: str = ""  # the published branch that it is stacked on
    tasks: tuple[str, ...] = ()
    pushes: tuple[str, ...] = ()  # the agents' and the user's commits whose changes are its own
    is_tested: bool = False  # the gate ran its tests on exactly this code
    is_per_task: bool = False
    wants_pull_request: bool = False
    base: str = ""  # the commit that it was written onto
    withdrawn: tuple[str, ...] = ()  # reverted pushes that earlier versions had

    @property
    def work(self) -> str:
        """The same for every version with these pushes."""
        return hashlib.sha256(" ".join(self.pushes).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class PullRequestSeen:
    branch: str
    number: int
    url: str
    state: str  # open, merged or closed
    sent: str = ""  # a digest of the commit, the base and the text that swarm last gave it


@dataclass(frozen=True)
class FeedbackTaken:
    """Comments and failed checks on a pull request, and the task that answers them. None if they start no work."""

    branch: str
    items: tuple[str, ...]
    task: Task | None = None
    is_for_checks: bool = False  # alone


@dataclass(frozen=True)
class RemoteTried:
    source: str  # follow or forge
    problem: str | None  # None once it works again


RemoteEvent = RemoteTried | RemoteMerged | RemoteConflicts | Published | PullRequestSeen | FeedbackTaken
