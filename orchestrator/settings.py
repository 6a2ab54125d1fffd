"""The settings in force. The user may edit them during a run, so every part reads them here on each use."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.agents.provider import Provider
from orchestrator.config.mcp import McpServer
from orchestrator.config.schema import Config
from orchestrator.config.secrets import Login
from orchestrator.rules.paths import Protection


@dataclass
class Settings:
    config: Config
    protection: Protection = field(default_factory=lambda: Protection((), ()))
    providers: Mapping[str, Provider] = field(default_factory=dict)  # by role, for those that call a model
    logins: tuple[Login, ...] = ()
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
