"""Calls a running supervisor, as the user."""

import asyncio

import aiohttp

from orchestrator.errors import Refusal, SwarmError
from orchestrator.project import Project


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
