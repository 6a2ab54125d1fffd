"""Removes what a project's runs have left, but never the only copy of some work."""

import asyncio
from contextlib import closing, suppress
from typing import get_args

from orchestrator.checkout import Checkout
from orchestrator.config.load import load_config
from orchestrator.config.sandbox import SandboxKind
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.journal.store import read_state
from orchestrator.launch.catch_up import catch_up
from orchestrator.project import Project, identity, work_tree
from orchestrator.project.jobs import jobs_of
from orchestrator.sandbox import engine
from orchestrator.sandbox.choose import open_backend, sweep
from orchestrator.sandbox.contract import ManagedBackend
from orchestrator.sandbox.image import prune_images
from orchestrator.sandbox.local import remove_tree
from orchestrator.terminal import say
from orchestrator.upstream.publishing import published_as
from orchestrator.upstream.repository import Repository


def clean_up(checkout: Checkout, everything: bool, force: bool) -> set[str]:
    """Returns the disks that were kept for their unsaved work."""
    project = Project.at(checkout.root)
    if not force:
        catch_up(project)
    with project.locked():
        state = State() if force else read_state(project.journal)
        unsaved = {session.disk for session in state.team.sessions.values() if not session.saved}
        if everything and not force:
            _check_nothing_is_lost(checkout, state, unsaved)
        if state.team.has_lost_sessions:
            raise SetupError(
                "nothing was removed: the journal has lost its end, so a workspace may hold unsaved work. "
                "`swarm run` saves it, or add --force to lose it."
            )
        asyncio.run(sweep(project, keep=unsaved, further=_plugged_in(checkout, project)))
        if everything:
            checkout.remove_remote(project.upstream)
            identity.forget(project.state)
            remove_tree(project.logs)
            remove_tree(project.state)
            work_tree.stop_ignoring(checkout.root, [project.state.name, project.logs.name])
    if not engine.problem():
        with closing(engine.connect()) as client:
            prune_images(client)
    return unsaved


def _plugged_in(checkout: Checkout, project: Project) -> list[ManagedBackend]:
    """The built-in back ends are always swept. A plug-in's is if the settings name it."""
    with suppress(SetupError):
        if (sandbox := load_config(checkout.root).sandbox).kind not in get_args(SandboxKind):
            return [open_backend(sandbox.kind, project, sandbox, lambda machine: (), say)]
    return []


def _check_nothing_is_lost(checkout: Checkout, state: State, unsaved: set[str]) -> None:
    *earlier, (_, present) = jobs_of(checkout.root).items()
    lost = [number for number, job in earlier if not _is_taken_home(checkout, job, read_state(job.journal))]
    if not _is_taken_home(checkout, present, state):
        problem = "the team's work is only in .swarm/. Run `swarm publish` first"
    elif lost:
        problem = f"the work of job {lost[0]} is only in .swarm/. Run `swarm publish --job {lost[0]}` first"
    elif unsaved:
        problem = "some workspaces hold unsaved work. `swarm run` saves it"
    elif state.backlog.rescued:
        problem = "some sessions left rescued work, which `swarm status` lists. Fetch what you want of it"
    else:
        return
    raise SetupError(f"nothing was removed: {problem}, or add --force to lose it.")


def _is_taken_home(checkout: Checkout, job: Project, state: State) -> bool:
    """As a whole, or as branches for review that the user has or the forge has merged."""
    if not state.git.landings:
        return True
    if any(map(checkout.has, filter(None, (state.git.tip, published_as(Repository(job.upstream), state.git.tip))))):
        return True
    merged = {name for name, pull in state.remote.pull_requests.items() if pull.state == "merged"}
    kept = (
        one
        for name, versions in state.remote.versions.items()
        for one in versions
        if name in merged or checkout.has(one.head)
    )
    wanted = {pushed for pushed, work in state.git.pushes.items() if work.push.changed and not work.is_reverted}
    return bool(state.remote.versions) and wanted <= {pushed for one in kept for pushed in one.pushes}
