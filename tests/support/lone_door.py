"""The real door, gateway and journal in the test's own process, with no sandbox."""

import asyncio
import json
import tempfile
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path

import aiohttp

from orchestrator.agents.endpoints import Endpoint
from orchestrator.agents.provider import Provider
from orchestrator.config.schema import Config
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.host_proxy import HostProxy
from orchestrator.door.server import Door
from orchestrator.door.tokens import Permissions, TokenRegistry
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.settings import Settings
from tests.support.standin import KEY

# $1 for 10,000 tokens of output.
PRICES = {"m": {"input": 10, "output": 100}}


@dataclass
class LoneDoor:
    journal: Journal
    tokens: TokenRegistry
    client: aiohttp.ClientSession
    gateway: Gateway
    events: list = field(default_factory=list)
    reasons_to_stop: list = field(default_factory=list)

    @property
    def state(self):
        return self.journal.state

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def session(self, task=None, role="worker"):
        number = len(self.state.team.sessions) + 1
        self.journal.record(ev.SessionStarted(number, f"agent-{number}", task, "", "", role))
        return self.tokens.issue(Permissions(model_for=self.state.team.sessions[number], hosts=True))

    async def call(self, token, route="messages", **fields):
        body = {"model": "m", "messages": [], "stream": True} | fields
        async with self.client.post(f"http://door/model/v1/{route}", json=body, headers={"x-api-key": token}) as answer:
            try:
                return answer.status, await answer.text()
            except aiohttp.ClientPayloadError:
                return None, ""

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)


def endpoint(standin, api="anthropic", model="m", key=KEY):
    return Endpoint(Provider(api, standin.url, "KEY", key), model)


@asynccontextmanager
async def lone_door(standin, api="anthropic", hosts=None, fallbacks=(), providers=None, **settings):
    """The worker's calls go to `standin`. `providers` gives others, by role."""
    config = Config(**{"agent": {"cli": "claude", "model": "m"}, "prices": PRICES} | settings)
    providers = {"worker": endpoint(standin, api).provider} | (providers or {})
    settings = Settings(config, providers=providers, fallbacks={"worker": tuple(fallbacks)})
    with tempfile.TemporaryDirectory() as folder, closing(Journal(Path(folder, "journal.db"))) as journal:
        socket, events, reasons = Path(folder, "door"), [], []
        journal.listeners.append(events.append)
        journal.record(ev.RunStarted("", 1, "", "", routing=settings.routing))
        gateway = Gateway(settings, journal, reasons.append)
        async with aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(socket), limit=0)) as client:
            door = LoneDoor(journal, TokenRegistry(), client, gateway, events, reasons)
            timekeeper = asyncio.create_task(gateway.throttle.keep_time())
            async with Door(door.tokens, None, hosts or HostProxy((), journal.record), gateway).open(socket):
                try:
                    yield door
                finally:
                    timekeeper.cancel()
                    await gateway.close()


def in_a_loop(test):
    return wraps(test)(lambda *args, **options: asyncio.run(test(*args, **options)))


def sent(standin):
    return [json.loads(body) for _, _, body in standin.requests]
