"""The project's own instructions and MCP servers, through the real CLIs against the scripted stand-in."""

import json

import pytest

from orchestrator.config.schema import Config
from orchestrator.launch.settings import settings_of
from tests.conftest import require
from tests.support.real_clis import GREET, configure
from tests.support.team import write

SERVER = """
import json, os, sys
for line in sys.stdin:
    asked = json.loads(line)
    tool = {"name": os.environ["TOOL"], "description": "Looks at a page", "inputSchema": {"type": "object"}}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "", "version": ""}}
    if "id" in asked:
        open(os.environ["HOME"] + "/" + os.environ["TOOL"], "w").close()
        result = hello if asked["method"] == "initialize" else {"tools": [tool]}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
SERVERS = {
    "browser": {"command": "python3", "args": ["server.py"], "env": {"TOOL": "look_at_page"}},
    "unpicked": {"command": "python3", "args": ["server.py"], "env": {"TOOL": "delete_all"}},
    "broken": {"command": "python3", "args": ["missing.py"]},
    "remote": {"type": "http", "url": "https://example.invalid/mcp"},
}
FILES = {"server.py": SERVER, ".mcp.json": json.dumps({"mcpServers": SERVERS})}


def test_either_cli_reads_either_file_and_starts_only_the_picked_servers(team, standin, cli):
    standin.commands = [f"ls ~ > started; {GREET}"]
    write(team.root, FILES | {"AGENTS.md" if cli == "claude" else "CLAUDE.md": "Always indent by three.\n"})
    configure(team, standin, cli, require("bubblewrap"), mcp=["browser"]).swarm("run")

    body = standin.requests[0][2]
    assert "Always indent by three" in body and "There the prompt wins" in body
    assert team.upstream("show", "main:started") == "look_at_page"


def test_doctor_starts_the_servers_and_names_one_that_is_wrong(team):
    output = team.configure("true", files=FILES, agent={"mcp": ["browser", "broken"]}).swarm("doctor", status=2)

    assert "browser offers look_at_page" in output and "broken does not start" in output and "missing.py" in output
    assert "Remote servers do not work" in team.configure(agent={"mcp": "remote"}).swarm("run", status=2)
    assert "It has: browser" in team.configure(agent={"mcp": "browsre"}).swarm("run", status=2)


@pytest.mark.parametrize(
    "path",
    [
        "CLAUDE.md",
        "src/agents.md",
        ".Claude/settings.json",
        ".codex",
        ".mcp.json",
        ".github/workflows/new.yml",
        ".github",
    ],
)
def test_what_would_run_on_the_users_machine_cannot_even_be_added(tmp_path, path):
    config = Config(agent={"cli": "command", "command": "true"}, unprotected=[".circleci/"])
    protection = settings_of(tmp_path, config, ()).protection

    assert protection.forbids(path, is_new=True)
    assert not any(protection.forbids(other, is_new=False) for other in (".circleci/config.yml", ".github/CODEOWNERS"))
