"""The ratchet's record: which tests pass on the branch, and how sure that is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator import ids
from orchestrator.journal import events as ev


@dataclass(frozen=True)
class DiagnosticCounts:
    """One suite's. It is replaced and never changed, so a test run can keep the one that it began with."""

    by_path: Mapping[str, int] = field(default_factory=dict)
    is_stopped: bool = False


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
    #: By suite. A file with diagnostics is in `failing` too. A clean one is not in `passing`, as it may be moved.
    diagnostics: dict[str, DiagnosticCounts] = field(default_factory=dict)
    suppressions: list[str] = field(default_factory=list)  # that agents have landed
    behaviour_changes: list[str] = field(default_factory=list)  # as agents have explained them

    @property
    def clean_files(self) -> int:
        return sum(not count for suite in self.diagnostics.values() for count in suite.by_path.values())

    @property
    def faulty_files(self) -> dict[str, str]:
        """Test ids, each with its path."""
        counts = ((suite, *entry) for suite, found in self.diagnostics.items() for entry in found.by_path.items())
        return {ids.of_file(suite, path): path for suite, path, count in counts if count}
