"""Events about the branch's tests."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Measured:
    """The suite's results on the branch, as a change from the last ones. `passing` maps ids to their files."""

    seconds: float
    passing: dict[str, str] = field(default_factory=dict)
    failing: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    values: dict[str, float] = field(default_factory=dict)  # new baselines of numeric ratchets
    fingerprints: dict[str, str] = field(default_factory=dict)  # of parametrized tests' arguments


CUT_SHORT = -1  # in place of a count, for a file on which the tool gave up


@dataclass(frozen=True)
class DiagnosticsCounted:
    """How many diagnostics a suite's files have on the branch, as a change from the last count."""

    suite: str
    counts: dict[str, int] = field(default_factory=dict)  # by path
    gone: tuple[str, ...] = ()
    is_stopped: bool = False  # the tool did not get to its end, so there may be more


@dataclass(frozen=True)
class Sighted:
    """What is known of a few tests, without a run of the whole suite."""

    passing: dict[str, str] = field(default_factory=dict)
    gone: tuple[str, ...] = ()


@dataclass(frozen=True)
class Provisional:
    """A push that a later run may yet find at fault. `onto` and `tried` are commits of the code before and after it."""

    session: int
    subject: str
    onto: str
    tried: str
    tasks: tuple[str, ...] = ()
    brought: tuple[str, ...] = ()  # the tests that joined the ratchet with it
    retires: tuple[str, ...] = ()
    is_revertible: bool = True


@dataclass(frozen=True)
class Sampled(Provisional):
    """It landed on a sample's word."""


@dataclass(frozen=True)
class LandedWarm(Provisional):
    """It passed every test, but with the build cache, in shards or in another order."""


@dataclass(frozen=True)
class ColdChecked:
    """This commit passes as a fresh clone would. It holds the landings up to the one that tried `through`, or all."""

    commit: str
    through: str = ""


@dataclass(frozen=True)
class ColdCheckFailed:
    """No revert mends it, so the branch has to be measured again."""


@dataclass(frozen=True)
class Verified:
    """The whole suite has run on this commit, which holds the oldest `audited` of the sampled pushes."""

    commit: str
    audited: int = 0


@dataclass(frozen=True)
class Quarantined:
    """Tests that passed and failed on one tree, each with how it failed. Their failures block nothing."""

    tests: dict[str, str]


@dataclass(frozen=True)
class Steadied:
    tests: tuple[str, ...]
    always_fail: bool = False  # so they are no longer flaky, but broken


@dataclass(frozen=True)
class Doubted:
    """Work from these sessions, or on their tasks or these, has to pass the tests time after time."""

    tests: tuple[str, ...]
    sessions: tuple[int, ...] = ()
    tasks: tuple[str, ...] = ()
    is_cold: bool = False  # and without the build cache


@dataclass(frozen=True)
class Retired:
    """Tests that passed and no longer have to."""

    tests: tuple[str, ...]
    reason: str


TestEvent = (
    Measured
    | DiagnosticsCounted
    | Sighted
    | Sampled
    | LandedWarm
    | ColdChecked
    | ColdCheckFailed
    | Verified
    | Quarantined
    | Steadied
    | Doubted
    | Retired
)
