"""The ratchet's record: which tests pass on the branch, and how sure that is."""

from dataclasses import dataclass, field

from orchestrator.journal import events as ev


@dataclass
class RatchetRecord:
    resets: int = 0  # the times that the user has made the tests' results worthless, by a push or a setting
    is_measured: bool = False  # whether the results below are up to date
    suite_seconds: float | None = None
    passing: dict[str, str] = field(default_factory=dict)
    failing: set[str] = field(default_factory=set)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of parametrized tests' arguments
    values: dict[str, float] = field(default_factory=dict)
    quarantined: dict[str, str] = field(default_factory=dict)  # they are in `passing` too
    retired: dict[str, str] = field(default_factory=dict)  # id to reason
    verified: str | None = None
    unaudited: list[ev.Sampled] = field(default_factory=list)
    reverts: list[ev.Reverted] = field(default_factory=list)
