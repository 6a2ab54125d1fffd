"""`swarm doctor`."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

import aiohttp
import click

from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.commands.preparing import checked_providers, settings_of
from orchestrator.commands.run import warnings
from orchestrator.commands.scratch import scratch_project
from orchestrator.commands.trial import Findings, try_session
from orchestrator.commands.user_files import UserFiles
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.schema import Config
from orchestrator.config.secrets import Login, read_logins
from orchestrator.door import outbound
from orchestrator.errors import SetupError
from orchestrator.journal.events import HostRefused
from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project
from orchestrator.rules.goal import in_force
from orchestrator.supervisor.plan import Source
from orchestrator.text import counted


@click.command()
def doctor() -> None:
    """Check the set-up, for free: a scripted session goes through the real sandbox, tests and gate.

    \b
      swarm doctor && swarm run
    """
    checkout, findings = Checkout(Path.cwd()), Findings()
    with findings.check(CONFIG_FILE):
        config = load_config(checkout.root)
        findings.add(
            "ok", CONFIG_FILE, f"{counted(config.agents, 'agent')}, {counted(len(config.tests), 'test suite')}"
        )
        _examine(checkout, config, findings)
    if findings.problems:
        say(f"\n{counted(findings.problems, 'problem')} to mend. Nothing was spent.")
        sys.exit(SetupError.exit_code)
    say("\nReady, and nothing was spent. Next: swarm run")


def _examine(checkout: Checkout, config: Config, findings: Findings) -> None:
    with findings.check("files"):
        state = read_state(Project.at(checkout.root).journal)
        files = UserFiles(checkout, state)
        tasks, config = files.listed, in_force(files.written, state)
        findings.add("ok", "tasks", f"{len(tasks)} listed, {sum(task.marked_done for task in tasks)} marked done")
        for warning in warnings(checkout, config, tasks):
            findings.add("note", "", warning)
    with findings.check("key"):
        for provider in dict.fromkeys(checked_providers(config)[0].values()):
            findings.add("ok", "key", f"${provider.key_env} is set, for {provider.base_url}. It has not been tried")
        settings_of(checkout.root, config, ())
    with findings.check("packages"):
        for login in read_logins(config.sandbox.credentials):
            findings.add(*asyncio.run(_try_login(login)))
    with findings.check("repository"):
        checkout.check_usable(config)
        source = Source(checkout.root, checkout.branch(), checkout.head())
        findings.add("ok", "repository", f"{source.branch} at {source.commit[:7] if source.commit else 'no commit'}")
        _check_instructions(checkout, findings)
        with findings.check("sandbox"), scratch_project(checkout.root, "doctor") as project:
            try:
                try_session(project, checkout, source, config, findings)
            finally:
                for _, event in read_events(project.journal):
                    if isinstance(event, HostRefused):
                        findings.add("note", "hosts", f"{event.host} was refused: {event.reason}")


async def _try_login(login: Login) -> tuple[str, str, str]:
    url, headers = login.url, {"Authorization": login.authorization}
    way: dict[str, Any] = {"proxy": outbound.proxy_for(url.scheme, url.host or ""), "ssl": outbound.trust()}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(30)) as client,
            client.get(url / "", headers=headers, allow_redirects=False, **way) as answer,
        ):
            status = answer.status
    except (aiohttp.ClientError, TimeoutError) as error:
        return "FAIL", "packages", f"{url} cannot be reached: {outbound.cause_of(error) or 'it does not answer'}"
    if status in (401, 403):  # some hosts answer 403 to anyone who asks for a listing
        return (
            "FAIL" if status == 401 else "note",
            "packages",
            f"{url} answers {status}. Check ${login.variable} and `username`.",
        )
    return "ok", "packages", f"{url} does not refuse ${login.variable}"


def _check_instructions(checkout: Checkout, findings: Findings) -> None:
    for name in ("CLAUDE.md", "AGENTS.md"):
        if not os.path.lexists(file := checkout.root / name):
            continue
        if not file.resolve().is_relative_to(checkout.root) or not file.is_file():
            findings.add("FAIL", name, "it is a link to nothing that agents have. Commit the file itself.")
        elif not checkout.git.ls_tree("HEAD", "--", str(file.resolve()), with_exceptions=False):
            findings.add("FAIL", name, "it is not committed, so agents will not see it. Commit it.")
        else:
            findings.add("ok", name, "agents follow it, except on how work lands")
