"""The settings in force. The user may edit them during a run, so every part reads them here on each use."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.agents.endpoints import Endpoint
from orchestrator.agents.provider import Provider
from orchestrator.config.mcp import McpServer
from orchestrator.config.schema import MAX_AGENTS, Config
from orchestrator.config.secrets import Login
from orchestrator.journal.events import Routing
from orchestrator.rules.duties import role_of_slot
from orchestrator.rules.paths import Protection


@dataclass
class Settings:
    config: Config
    protection: Protection = field(default_factory=lambda: Protection((), ()))
    providers: Mapping[str, Provider] = field(default_factory=dict)  # by role, for those that call a model
    logins: tuple[Login, ...] = ()
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    fallbacks: Mapping[str, tuple[Endpoint, ...]] = field(default_factory=dict)  # by role

    def adopt(self, edited: "Settings") -> None:
        """Takes everything but the team's size, which `swarm scale` may have changed."""
        self.config = edited.config.model_copy(update={"agents": self.config.agents})
        self.protection, self.logins, self.mcp_servers = edited.protection, edited.logins, edited.mcp_servers
        self.providers, self.fallbacks = edited.providers, edited.fallbacks

    def resize(self, agents: int) -> None:
        self.config = self.config.model_copy(update={"agents": agents})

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
        workers = {role_of_slot(config, slot): slot for slot in range(MAX_AGENTS, 0, -1)}
        names = {role: tuple(endpoint.name for endpoint in self.endpoints(role)) for role in config.team}
        return Routing(names, workers)
