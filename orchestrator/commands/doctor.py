"""`swarm doctor`."""

import asyncio
import os
import sys
from pathlib import Path

import aiohttp
import click

from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.commands.preparing import checked_endpoints, settings_of
from orchestrator.commands.run import warnings
from orchestrator.commands.scratch import scratch_project
from orchestrator.commands.trial import Findings, try_session
from orchestrator.commands.user_files import UserFiles
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.schema import Config
from orchestrator.config.secrets import Login, read_logins
from orchestrator.door import outbound
from orchestrator.door.gateway.live_check import LiveResult, call_once
from orchestrator.errors import SetupError
from orchestrator.journal.events import HostRefused
from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project
from orchestrator.rules.goal import in_force
from orchestrator.supervisor.plan import Source
from orchestrator.text import counted


@click.command()
@click.option("--live", "is_live", is_flag=True, help="Also make the smallest real model call for each role.")
def doctor(is_live: bool = False) -> None:
    """Check the set-up, for free: a scripted session goes through the real sandbox, tests and gate.

    \b
      swarm doctor && swarm run
      swarm doctor --live    # tries your keys and models too, for a fraction of a cent
    """
    checkout, findings, spent = Checkout(Path.cwd()), Findings(), "nothing was spent"
    with findings.check(CONFIG_FILE):
        config = load_config(checkout.root)
        findings.add(
            "ok", CONFIG_FILE, f"{counted(config.agents, 'agent')}, {counted(len(config.tests), 'test suite')}"
        )
        with findings.check("key"):
            if is_live and (results := _call_each_model(config, findings)):
                spent = f"{counted(len(results), 'model call')} cost {_cost(sum(r.usd or 0 for r in results))}"
        _examine(checkout, config, findings, is_live)
    if findings.problems:
        say(f"\n{counted(findings.problems, 'problem')} to mend. {spent.capitalize()}.")
        sys.exit(SetupError.exit_code)
    say(f"\nReady, and {spent}. Next: swarm run")


def _call_each_model(config: Config, findings: Findings) -> list[LiveResult]:
    results = []
    outbound.check_the_way_out()
    for role, endpoints in checked_endpoints(config)[0].items():
        for place, endpoint in enumerate(endpoints):
            who = f"{role}'s fallback" if place else role
            if endpoint.provider.is_subscription:
                findings.add("note", "model", f"{who}: not tried. A subscription answers only Claude Code's own calls")
                continue
            results.append(result := asyncio.run(call_once(endpoint, config.agent_of(role), config)))
            if result.problem:
                findings.add("note" if result.is_passing else "FAIL", "model", f"{who}: {result.problem}")
            elif not result.usage.total:
                findings.add("note", "model", f"{who}: {result.model} reports no usage, so spend will be estimated")
            else:
                cost = "at no known price" if result.usd is None else _cost(result.usd)
                findings.add("ok", "model", f"{who}: {result.model} answered. {result.usage.total} tokens, {cost}")
            if not endpoint.model:
                findings.add("note", "model", f"{who} has no `model`, and the agent's own choice may be another")
    return results


def _cost(usd: float) -> str:
    return f"${usd:.6f}"


def _examine(checkout: Checkout, config: Config, findings: Findings, is_live: bool) -> None:
    with findings.check("files"):
        state = read_state(Project.at(checkout.root).journal)
        files = UserFiles(checkout, state)
        tasks, config = files.listed, in_force(files.written, state)
        findings.add("ok", "tasks", f"{len(tasks)} listed, {sum(task.marked_done for task in tasks)} marked done")
        for warning in warnings(checkout, config, tasks):
            findings.add("note", "", warning)
    with findings.check("key"):
        for provider in settings_of(checkout.root, config, ()).all_providers:
            found = f"${provider.key_env} is set" if provider.key_env else f"{provider.payer} will be used"
            untried = "" if is_live else ". It has not been tried: `--live` does that"
            findings.add("ok", "key", f"{found}, for {provider.address}{untried}")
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
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(30)) as client,
            client.get(url / "", headers=headers, allow_redirects=False, **outbound.options_for(url)) as answer,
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
