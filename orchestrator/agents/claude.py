"""Claude Code, headless."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from orchestrator.agents.cli import PRECEDENCE, AgentContext, Launch, Package, Reading, event_in, hooks, indented
from orchestrator.config.mcp import McpServer, as_json
from orchestrator.config.schema import Api

# Claude Code does not look for that file.
_AGENTS_MD = "mkdir -p ~/.claude; if [ -e CLAUDE.md ]; then :; else cat AGENTS.md 2>/dev/null; fi > ~/.claude/CLAUDE.md"
_FAMILIES = ("HAIKU", "SONNET", "OPUS", "FABLE")


@dataclass(frozen=True)
class Claude:
    model: str | None
    servers: Mapping[str, McpServer] = field(default_factory=dict)
    api: Api = "anthropic"
    is_subscription: bool = False
    uses_a_cloud: bool = False
    prints_events = True
    package = Package("claude-agent-sdk", "0.2.205", "claude_agent_sdk/_bundled", "claude")

    def launch(self, gateway: str, token: str) -> Launch:
        arguments = ["-p", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"]
        arguments += ["--settings", hooks("PostToolUse", "PostToolUseFailure", "Stop")]
        arguments += ["--disallowedTools=WebSearch"]  # it would search from the provider's side
        arguments += [
            "--append-system-prompt",
            PRECEDENCE,
            "--strict-mcp-config",
            f"--mcp-config={as_json(self.servers)}",
        ]
        arguments += ["--model", self.model] if self.model else []
        environment = {
            "ANTHROPIC_BASE_URL": gateway,
            "ANTHROPIC_API_KEY": token,
            "IS_SANDBOX": "1",  # it refuses root otherwise, which `kind: none` may be
            "API_TIMEOUT_MS": "2000000000",  # the gateway holds calls until a limit resets, and has its own clock
            "API_FORCE_IDLE_TIMEOUT": "0",  # or it drops a held call every five minutes
            "CLAUDE_CODE_MAX_RETRIES": "5",  # the gateway spaces them out
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # with them it stays alive after its result
        }
        environment |= self._for_the_provider()
        return Launch(f'{_AGENTS_MD}; exec "$SWARM_CLI"/{self.package.path} {shlex.join(arguments)}', environment)

    def _for_the_provider(self) -> dict[str, str]:
        """Behind the gateway it always takes itself to be using an API key at Anthropic."""
        environment = {}
        if self.is_subscription:
            environment["CLAUDE_CODE_PROMPT_CACHE_TTL"] = "1h"
        if self.uses_a_cloud:  # they reject the beta features that they do not have yet
            environment["CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"] = "1"
        if self.model and (self.uses_a_cloud or not self.model.startswith("claude-")):
            # Sub-agents ask for a model by its family, and this provider may have no other.
            environment |= {f"ANTHROPIC_DEFAULT_{family}_MODEL": self.model for family in _FAMILIES}
        return environment

    def read(self, line: str) -> Reading:
        match event_in(line):
            case None:
                return Reading(line)
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                return Reading(
                    "\n".join(filter(None, map(_block, blocks))), announces=max(map(_timeout, blocks), default=0)
                )
            case {"type": "result", "is_error": True} as result:  # its subtype can still be "success"
                error = str(result.get("result") or result.get("subtype"))
                is_full = result.get("terminal_reason") in ("prompt_too_long", "blocking_limit")
                return Reading(f"failed: {error}", True, error, result.get("api_error_status") == 429, is_full)
            case {"type": "result"}:
                return Reading("", is_result=True)
            case {"type": "system", "subtype": "api_retry", "error_status": status}:
                return Reading(f"retrying after {status or 'a network error'}")
        return Reading("")


def create(context: AgentContext) -> Claude:
    return Claude(context.model, context.mcp_servers, "anthropic", context.is_subscription, context.uses_a_cloud)


def _timeout(block: Any) -> float:
    match block:
        case {"type": "tool_use", "name": "Bash", "input": {"timeout": int(milliseconds)}}:
            return min(milliseconds, 10**9) / 1000
    return 0


def _block(block: Any) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "tool_use", "input": {"command": str(command)}}:
            return f"$ {command}"
        case {"type": "tool_use", "name": name, "input": arguments}:
            return f"{name} {json.dumps(arguments, ensure_ascii=False)[:400]}"
        case {"type": "tool_result", "content": str(output)}:
            return indented(output)
        case {"type": "tool_result", "content": list(parts)}:
            return indented("\n".join(map(_block, parts)))
    return ""
