"""The endpoints that are out of quota or down, and the roles that this holds up."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from orchestrator.journal.events import OutageStarted, Routing


@dataclass
class Outage:
    pause: OutageStarted
    is_probing: bool = False  # the wait is over, and one call may try the endpoint
    may_start_probe: bool = False  # and one session may start, to make that call


@dataclass
class Outages:
    routing: Routing | None = None
    agents: int = 0
    by_endpoint: dict[str, Outage] = field(default_factory=dict)

    def blocking(self, role: str) -> list[Outage]:
        """The outages of the role's endpoints, if it has none left. Empty if it can work."""
        if not (self.routing and self.by_endpoint):
            return list(self.by_endpoint.values())
        found = [self.by_endpoint.get(name) for name in self.routing.endpoints.get(role, ())]
        return list(filter(None, found)) if all(found) else []

    def blocking_the_team(self) -> list[Outage]:
        """The same, for when no role that takes ordinary tasks can work."""
        if not self.by_endpoint:
            return []
        workers = self.routing.workers if self.routing else {"": 0}
        each = [self.blocking(role) for role, size in workers.items() if size <= self.agents]
        return [outage for outages in each for outage in outages] if all(each) else []

    @property
    def team_wait(self) -> OutageStarted | None:
        """Of those, the one that ends first."""
        return first.pause if (first := first_to_end(self.blocking_the_team())) else None


def first_to_end(outages: Iterable[Outage]) -> Outage | None:
    return min(outages, key=lambda outage: outage.pause.until, default=None)


def is_quota_wait(outages: Iterable[Outage]) -> bool:
    """Whether these hold someone up until a quota resets, which no clock counts."""
    return any(outage.pause.is_quota and not outage.is_probing for outage in outages)
