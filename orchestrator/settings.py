"""The settings in force. The user may edit them during a run, so every part reads them here on each use."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.agents.endpoints import Endpoint
from orchestrator.agents.provider import Provider
from orchestrator.config.mcp import McpServer
from orchestrator.config.schema import Config
from orchestrator.config.secrets import Login
from orchestrator.journal.events import Routing
from orchestrator.rules.duties import role_of_seat
from orchestrator.rules.paths import Protection


@dataclass
class Settings:
    config: Config
    protection: Protection = field(default_factory=lambda: Protection((), ()))
    providers: Mapping[str, Provider] = field(default_factory=dict)  # by role, for those that call a model
    logins: tuple[Login, ...] = ()
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    fallbacks: Mapping[str, tuple[Endpoint, ...]] = field(default_factory=dict)  # by role

    def endpoints(self, role: str) -> tuple[Endpoint, ...]:
        """The role's first choice, and then its fallbacks. Empty if it calls no model."""
        if role not in self.providers:
            return ()
        return (Endpoint(self.providers[role], self.config.agent_of(role).model), *self.fallbacks.get(role, ()))

    @property
    def all_providers(self) -> list[Provider]:
        return list(dict.fromkeys(endpoint.provider for role in self.providers for endpoint in self.endpoints(role)))

    @property
    def routing(self) -> Routing:
        config = self.config
        workers = [role_of_seat(config, seat) for seat in range(1, config.agents + 1)]
        names = {role: tuple(endpoint.name for endpoint in self.endpoints(role)) for role in config.team}
        return Routing(names, tuple(dict.fromkeys(workers)))
