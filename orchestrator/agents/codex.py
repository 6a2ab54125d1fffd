"""Codex, headless."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.agents.cli import PRECEDENCE, AgentContext, Launch, Package, Reading, event_in, hooks, indented
from orchestrator.config.mcp import McpServer
from orchestrator.config.schema import Api


@dataclass(frozen=True)
class Codex:
    model: str | None
    servers: Mapping[str, McpServer] = field(default_factory=dict)
    api: Api = "openai"
    prints_events = True
    package = Package("openai-codex-cli-bin", "0.169.0", "codex_cli_bin", "bin/codex")

    def launch(self, gateway: str, token: str) -> Launch:
        settings = {
            # A provider of our own, because the built-in one tries a WebSocket first.
            "model_provider": "swarm",
            "model_providers.swarm.name": "swarm",
            "model_providers.swarm.base_url": f"{gateway}/v1",
            "model_providers.swarm.wire_api": "responses",
            "model_providers.swarm.env_key": "SWARM_TOKEN",
            "model_providers.swarm.request_max_retries": 1,
            "model_providers.swarm.stream_max_retries": 2,
            "model_providers.swarm.stream_idle_timeout_ms": 2_000_000_000,  # the gateway has its own clock
            "features.unbounded_connection_retries": False,
            "shell_environment_policy.ignore_default_excludes": True,  # `task` needs SWARM_TOKEN
            "developer_instructions": PRECEDENCE,
            "project_doc_fallback_filenames": ["CLAUDE.md"],
            # With these off it calls nothing but the gateway.
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "feedback.enabled": False,
            "features.plugins": False,
            "features.apps": False,
        }
        arguments = ["exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
        arguments += ["--dangerously-bypass-hook-trust"]  # or it skips the hooks without a word
        arguments += [word for key, value in settings.items() for word in ("-c", f"{key}={json.dumps(value)}")]
        arguments += ["-c", f"mcp_servers={_table({name: _server(s) for name, s in self.servers.items()})}"]
        arguments += ["-m", self.model] if self.model else []
        file = shlex.quote(hooks("PostToolUse", "Stop"))
        write = f'mkdir -p "$HOME/.codex" && printf %s {file} > "$HOME/.codex/hooks.json"'
        return Launch(f'{write}; exec "$SWARM_CLI"/{self.package.path} {shlex.join(arguments)} -', {})

    def read(self, line: str) -> Reading:
        match event_in(line):
            case None:
                return Reading(line)
            case {"type": "item.started", "item": {"command": str(command)}}:
                return Reading(f"$ {command}")
            case {"type": "item.completed", "item": {"aggregated_output": str(output)}}:
                return Reading(indented(output))
            case {"type": "item.completed", "item": {"text": str(text)} | {"message": str(text)}}:
                return Reading(text)
            case {"type": "error", "message": str(text)}:  # reconnects, which runs that succeed have too
                return Reading(text)
            case {"type": "turn.failed", "error": {"message": str(error)}}:
                return Reading(f"failed: {error}", is_result=True, error=error)
            case {"type": "turn.completed"}:
                return Reading("", is_result=True)
        return Reading("")


def create(context: AgentContext) -> Codex:
    return Codex(context.model, context.mcp_servers)


def _server(server: McpServer) -> dict[str, object]:
    """Codex gives a server almost none of its own environment, unless each variable is named."""
    return server.model_dump() | {
        "env_vars": ["http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SWARM_PYTHON"]
    }


def _table(value: object) -> str:
    """As inline TOML, whose strings and lists are JSON's."""
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return "{" + ", ".join(f"{_table(key)} = {_table(inner)}" for key, inner in value.items()) + "}"
