"""Reads the MCP servers that `agent.mcp` picks from the project's `.mcp.json`."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from orchestrator.errors import SetupError
from orchestrator.text import one_line

MCP_FILE = ".mcp.json"
MAX_BYTES = 64 * 1024


class McpServer(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    command: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}


def read_mcp_servers(root: Path, names: Collection[str]) -> dict[str, McpServer]:
    if not names:
        return {}
    try:
        with (root / MCP_FILE).open("rb") as file:
            defined = dict(json.loads(file.read(MAX_BYTES))["mcpServers"])
    except FileNotFoundError:
        raise SetupError(
            f"`mcp` picks servers from {MCP_FILE}, and there is none. Write it, or remove `mcp`."
        ) from None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        form = '{"mcpServers": {"NAME": {"command": "…"}}}'
        raise SetupError(f"{MCP_FILE} cannot be read ({error}). It must be JSON of 64 KB at most: {form}") from None
    return {name: _server(name, defined) for name in names}


def as_json(servers: Mapping[str, McpServer]) -> str:
    """In the file's own form."""
    return json.dumps({"mcpServers": {name: server.model_dump() for name, server in servers.items()}})


def _server(name: str, defined: dict[str, object]) -> McpServer:
    if name not in defined:
        raise SetupError(
            f"{MCP_FILE} has no server `{one_line(name)}`. It has: {one_line(', '.join(defined)) or 'none'}."
        )
    try:
        return McpServer.model_validate(defined[name])
    except ValidationError:
        raise SetupError(
            f"{MCP_FILE}: `{one_line(name)}` needs a `command`, and `args` as a list. Remote servers do not work."
        ) from None
