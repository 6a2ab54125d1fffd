"""Passes the user's word to a project: to its supervisor or, when none is up, straight into its journal."""

import asyncio
from collections.abc import Awaitable
from contextlib import closing, suppress

import aiohttp

from orchestrator.errors import Refusal, SetupError, SwarmError
from orchestrator.journal.store import Journal
from orchestrator.project import Project, ProjectBusy
from orchestrator.supervisor.orders import Orders


def order(project: Project, name: str, **arguments: object) -> str:
    """One of `Orders`."""
    try:
        if not project.is_running():
            with suppress(ProjectBusy), project.locked(), closing(Journal(project.journal)) as journal:
                return str(asyncio.run(_await(Orders(journal, is_running=False).calls()[name](**arguments))))
        return str(call(project, name, **arguments))
    except Refusal as refusal:
        raise SetupError(str(refusal)) from None


async def _await(answer: Awaitable[object]) -> object:
    return await answer


def call(project: Project, name: str, **arguments: object) -> object:
    async def post(socket: str, token: str) -> object:
        async with (
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(socket)) as client,
            client.post(
                f"http://door/call/{name}", json=arguments, headers={"Authorization": f"Bearer {token}"}
            ) as answer,
        ):
            if answer.status != 200:
                raise Refusal((await answer.text()).strip())
            return await answer.json()

    busy = SwarmError("the run is just starting or ending. Try again in a moment.")
    if not (address := project.address()):
        raise busy
    try:
        return asyncio.run(post(address.socket, address.token))
    except aiohttp.ClientError:
        raise busy from None
