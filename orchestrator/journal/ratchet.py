"""The ratchet's record: which tests pass on the branch, and how sure that is."""

from dataclasses import dataclass, field

from orchestrator.journal import events as ev


@dataclass
class RatchetRecord:
    resets: int = 0  # the times that the user has made the tests' results worthless, by a push or a setting
    has_baseline: bool = False  # this run has measured the branch, if not since the user last pushed
    is_measured: bool = False  # whether the results below are up to date
    suite_seconds: float | None = None
    passing: dict[str, str] = field(default_factory=dict)
    failing: set[str] = field(default_factory=set)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of parametrized tests' arguments
    values: dict[str, float] = field(default_factory=dict)
    quarantined: dict[str, str] = field(default_factory=dict)  # they are in `passing` too
    retired: dict[str, str] = field(default_factory=dict)  # id to reason
    verified: str | None = None
    #: Where a test last passed, if that is not `verified`: it has left the ratchet, or has joined it since.
    last_passes: dict[str, str] = field(default_factory=dict)
    unaudited: list[ev.Sampled] = field(default_factory=list)
    unchecked: list[ev.Provisional] = field(default_factory=list)  # the landings since the last cold check
    cold_for: set[str] = field(default_factory=set)  # tasks whose work once passed only with the build cache
    withheld: dict[str, str] = field(default_factory=dict)  # swarm's own files that fail the tests, with the error
    reverts: list[ev.Reverted] = field(default_factory=list)
    new_files: set[str] = field(default_factory=set)  # that agents have landed, and that are named like tests
