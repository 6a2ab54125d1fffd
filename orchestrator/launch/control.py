"""Passes the user's word to a project: to its supervisor or, when none is up, straight into its journal."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import closing, suppress

from pydantic_core import to_jsonable_python

from orchestrator.door.routes import Holder, handlers_for
from orchestrator.errors import Refusal, SetupError, SwarmError
from orchestrator.inside.door import CLOSED, Refused, call_at
from orchestrator.journal.store import Journal
from orchestrator.launch.stopping import signal_the_run
from orchestrator.project import Project, ProjectBusy
from orchestrator.supervisor.control_api import ControlApi
from orchestrator.supervisor.task_control import TaskControl


def control(project: Project, name: str, **arguments: object) -> str:
    """One of `ControlApi` or `TaskControl`."""
    try:
        if not project.is_running():
            with suppress(ProjectBusy), project.locked(), closing(Journal(project.journal)) as journal:
                apis = (ControlApi(journal, is_running=False), TaskControl(journal, is_running=False))
                return str(asyncio.run(_await(handlers_for(Holder.USER, *apis)[name](**arguments))))
        return str(call(project, name, **to_jsonable_python(arguments)))
    except Refusal as refusal:
        raise SetupError(str(refusal)) from None


def stop_the_run(project: Project) -> None:
    """Returns when no run is up."""
    has_heard = False
    while project.is_running():
        try:
            call(project, "stop")
            has_heard = True
        except SwarmError:  # it is still starting, or already ending
            has_heard = has_heard or signal_the_run(project)
        time.sleep(0.2)


async def _await(answer: Awaitable[object]) -> object:
    return await answer


def call(project: Project, name: str, **arguments: object) -> object:
    with suppress(OSError):
        if address := project.address():
            try:
                return call_at(address.socket, address.token, name, arguments)
            except Refused as refusal:
                if str(refusal) != CLOSED:
                    raise Refusal(str(refusal)) from None
        elif project.address_file.exists():
            raise SwarmError(
                f"{project.address_file} is damaged, so the run cannot be reached. `swarm stop` it, and run again."
            )
    raise SwarmError("the run is just starting or ending. Try again in a moment.")
