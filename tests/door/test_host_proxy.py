"""Real package tools through the door, to servers and with a resolver of the test's own, all on loopback."""

import asyncio
import base64
import hashlib
import io
import json
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from orchestrator.door.host_proxy import HostProxy, is_allowed, is_public
from orchestrator.journal.events import HostRefused
from tests.conftest import unavailable
from tests.support.lone_door import lone_door
from tests.support.standin import StandIn

ADDRESS = "127.0.0.2"  # a sandbox keeps 127.0.0.1 for itself


def for_pip(team, server):
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    server.files = {
        "/tiny/": '<a href="/tiny-1-py3-none-any.whl">tiny</a>',
        "/tiny-1-py3-none-any.whl": wheel.getvalue(),
    }
    pip = f"PIP_CONFIG_FILE=/dev/null {sys.executable} -m pip --disable-pip-version-check --trusted-host {ADDRESS}"
    return f"{pip} download --index-url {server.url} tiny"


def for_git(team, server):
    team.commit({"file": "1\n"})
    team.git("update-server-info")
    top = team.root / ".git"
    server.files = {f"/{file.relative_to(top)}": file.read_bytes() for file in top.rglob("*") if file.is_file()}
    return f"git clone {server.url} copy && test -e copy/file"


def for_cargo(team, server):
    manifest = b'[package]\nname = "tiny"\nversion = "1.0.0"\n'
    with tarfile.open(fileobj=(crate := io.BytesIO()), mode="w:gz") as archive:
        for name, content in (("Cargo.toml", manifest), ("src/lib.rs", b"")):
            entry = tarfile.TarInfo(f"tiny-1.0.0/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    line = {
        "name": "tiny",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate.getvalue()).hexdigest(),
    }
    server.files = {"/config.json": json.dumps({"dl": server.url}), "/ti/ny/tiny": json.dumps(line)}
    server.files["/tiny/1.0.0/download"] = crate.getvalue()
    tools = f"RUSTUP_HOME=${{RUSTUP_HOME:-{Path.home()}/.rustup}} CARGO_REGISTRIES_OWN_INDEX=sparse+{server.url}/"
    return f"export {tools}; cargo init -q --vcs none --name a && cargo add tiny --registry own && cargo fetch"


def for_apt(team, server):
    server.files = {"/./Packages": "Package: tiny\nVersion: 1\nArchitecture: all\nFilename: tiny.deb\nSize: 1\n"}
    server.files["/Packages"] = server.files["/./Packages"]
    return (
        "mkdir -p etc/apt var/lib/apt/lists/partial var/cache/apt && "
        """printf 'Dir "%s/"; APT::Sandbox::User "root";\\n' "$PWD" > conf && """
        f"echo 'deb [trusted=yes] {server.url} ./' > etc/apt/sources.list && export APT_CONFIG=conf && "
        "apt-get update && apt-cache show tiny"
    )


@pytest.mark.parametrize(
    ("program", "prepare"), [("python3", for_pip), ("git", for_git), ("cargo", for_cargo), ("apt-get", for_apt)]
)
def test_package_tools_reach_an_allowed_host_and_the_agent_hears_of_any_other(team, program, prepare):
    if not shutil.which(program):
        unavailable(f"{program} is not installed")
    with StandIn(ADDRESS) as allowed, StandIn(ADDRESS) as other:
        fetch = prepare(team, allowed)
        environment = {name: os.environ[name] for name in ["RUSTUP_HOME"] if name in os.environ}
        sandbox = {"allow": [f"{ADDRESS}:{allowed.server_port}"], "env": environment | {"STAGE": str(team.stage)}}
        agent = team.configure(sandbox=sandbox).start().puppet()

        agent.run(f"mkdir one; cd one; {fetch}")
        agent.fail(f"mkdir two; cd two; {fetch.replace(allowed.url, other.url)}")

    assert allowed.requests and not other.requests
    assert f"{other.server_port}: it is not in `sandbox.allow`" in agent.run("task news")
    assert agent.run("task news") == "Nothing new.\n" and len(team.events(HostRefused)) == 1


def test_a_name_is_resolved_once_and_a_private_answer_is_refused_unless_it_is_listed(standin):
    port, asked, refused = standin.server_port, [], []
    answers = {"listed.test": ["127.0.0.1"], "other.test": [ADDRESS], "mapped.test": ["::ffff:127.0.0.1"]}

    async def resolve(host, port):
        asked.append(host)
        return answers[host]

    async def fetch(door, host):
        password = base64.b64encode(f"x:{door.session()}".encode()).decode()
        reader, writer = await asyncio.open_unix_connection(door.client.connector.path)
        writer.write(f"GET http://{host}:{port}/ HTTP/1.0\r\nProxy-Authorization: Basic {password}\r\n\r\n".encode())
        return (await reader.read()).decode().splitlines()[0]

    async def run():
        hosts = HostProxy([f"*.test:{port}", f"127.0.0.1:{port}"], refused.append, resolve)
        async with lone_door(standin, hosts=hosts) as door:
            return [await fetch(door, host) for host in (*answers, "unlisted.invalid")]

    listed, *others = asyncio.run(run())
    assert "200" in listed and all("403 swarm does not let this sandbox reach" in line for line in others)
    assert asked == list(answers) and len(refused) == 3 and len(standin.requests) == 1


def test_which_addresses_are_public():
    private = ["10.0.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fe80::1", "fd00::1"]
    private += ["::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"]

    assert list(filter(is_public, [*private, "1.2.3.4", "2600::1"])) == ["1.2.3.4", "2600::1"]
    assert is_allowed(["[fd00::1]:8080"], "fd00::1", 8080) and not is_allowed(["[fd00::1]"], "fd00::1", 8080)
