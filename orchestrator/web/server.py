"""Serves the live page on loopback. The token starts every path: a cookie would go to other ports too."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from aiohttp import web
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from orchestrator.config.schema import MAX_AGENTS
from orchestrator.errors import SetupError, SwarmError
from orchestrator.journal.events import NoteKind
from orchestrator.memory.evidence import picture_type
from orchestrator.project import Project
from orchestrator.upstream.repository import Repository
from orchestrator.views.board import board
from orchestrator.views.follower import Follower
from orchestrator.views.session_detail import session_detail
from orchestrator.views.tasks import task_diff, task_rows
from test_harness.output import clip

STATIC = Path(__file__).with_name("static")
FRESH_SECONDS = 1
MAX_DIFF_BYTES = 512 * 1024

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

T = TypeVar("T")
Control = Callable[..., str]


class _Hold(BaseModel):
    name: Literal["pause", "resume"]


class _Scale(BaseModel):
    name: Literal["scale"]
    agents: int = Field(ge=1, le=MAX_AGENTS)


class _Steer(BaseModel):
    name: Literal["note"]
    text: str
    kind: Literal[NoteKind.STEERING] = NoteKind.STEERING
    evidence: tuple[()] = ()
    supersedes: None = None


class _Revoke(BaseModel):
    name: Literal["revoke"]
    note: int


class _Answer(BaseModel):
    name: Literal["answer"]
    question: int
    is_approved: bool
    text: str


class _Add(BaseModel):
    name: Literal["add"]
    text: str
    verify: str | None = None
    task: None = None
    after: tuple[()] = ()


class _Retry(BaseModel):
    name: Literal["retry"]
    task: str
    advice: str = ""


class _Drop(BaseModel):
    name: Literal["drop"]
    task: str
    reason: str = ""


_ORDERS: TypeAdapter[BaseModel] = TypeAdapter(
    Annotated[_Hold | _Scale | _Steer | _Revoke | _Answer | _Add | _Retry | _Drop, Field(discriminator="name")]
)


class Site:
    def __init__(self, root: Path, control: Control) -> None:
        self.token = secrets.token_urlsafe(24)
        self._project, self._root, self._control = Project.at(root), root, control
        self._follower = Follower(root)
        self._reader = ThreadPoolExecutor(1)  # the only thread that touches the state
        self._latest = self._board()

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard], client_max_size=64 * 1024)
        application.add_routes(
            [
                web.get("/{token}/", self._static),
                web.get("/{token}/board", self._send_board),
                web.get(r"/{token}/session/{number:\d{1,12}}", self._send_session),
                web.get(r"/{token}/evidence/{name:[0-9a-f]{12}-[\w.-]{0,80}}", self._send_evidence),
                web.get("/{token}/task", self._send_task),
                web.post("/{token}/order", self._take_control),
                web.get(r"/{token}/{file:[a-z]+\.(css|js|svg)}", self._static),
            ]
        )
        return application

    async def keep_fresh(self) -> None:
        """Until cancelled. So a request never waits for the journal to be read."""
        while True:
            await asyncio.sleep(FRESH_SECONDS)
            self._latest = await self._reading(self._board)

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """A name that is not loopback's own would be another site's, pointed here."""
        host = request.headers.get("Host", "")
        is_ours = host.partition(":")[0] in ("127.0.0.1", "localhost")
        is_ours = is_ours and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        is_visit = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        if not is_ours or not (is_visit or request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")):
            response: web.StreamResponse = web.Response(status=403, text="Other sites may not use this page.\n")
        elif not secrets.compare_digest(request.raw_path.split("/")[1].encode(errors="replace"), self.token.encode()):
            response = web.Response(status=403, text="Open the whole address that `swarm watch --web` printed.\n")
        else:
            response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def _static(self, request: web.Request) -> web.Response:
        if not (file := STATIC / request.match_info.get("file", "index.html")).is_file():
            raise web.HTTPNotFound
        return web.Response(body=file.read_bytes(), content_type=_TYPES[file.suffix], charset="utf-8")

    async def _send_board(self, request: web.Request) -> web.Response:
        return web.Response(body=self._latest, content_type="application/json")

    async def _send_session(self, request: web.Request) -> web.Response:
        def read() -> bytes | None:
            state = self._follower.look()
            session = state.team.sessions.get(int(request.match_info["number"]))
            return to_json(session_detail(self._project, state, session)) if session else None

        if (body := await self._reading(read)) is None:
            raise web.HTTPNotFound
        return web.Response(body=body, content_type="application/json")

    async def _send_task(self, request: web.Request) -> web.Response:
        def read() -> bytes | None:
            state, name = self._follower.look_ahead(), request.query.get("id", "")
            row = next(iter(task_rows(state, {name})), None)
            text = task_diff(Repository(self._project.upstream), state, name)
            return None if text is None else to_json({"task": row, "diff": clip(text, MAX_DIFF_BYTES, "\n…")})

        if (body := await self._reading(read)) is None:
            raise web.HTTPNotFound
        return web.Response(body=body, content_type="application/json")

    async def _send_evidence(self, request: web.Request) -> web.Response:
        """Whatever is not a plain picture is plain text, so that an agent's HTML or SVG never runs."""
        if not (file := self._project.evidence / request.match_info["name"]).is_file():
            raise web.HTTPNotFound
        return web.Response(
            body=file.read_bytes(), headers={"Content-Type": picture_type(file.name) or "text/plain; charset=utf-8"}
        )

    async def _take_control(self, request: web.Request) -> web.Response:
        try:
            arguments = dict(_ORDERS.validate_json(await request.read()))
            answer = await asyncio.to_thread(self._control, arguments.pop("name"), **arguments)
        except ValidationError as error:
            return web.Response(status=400, text=error.errors()[0]["msg"])
        except SwarmError as error:
            return web.Response(status=409, text=str(error))
        self._latest = await self._reading(self._board)
        return web.Response(text=answer)

    async def _reading(self, read: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reader, read)

    def _board(self) -> bytes:
        try:
            state = self._follower.look_ahead()
        except SetupError:  # swarm.yaml is being edited
            state = self._follower.look()
        seen = board(state, self._follower.is_running, time.time())
        return to_json({"project": self._root.name, **vars(seen)})


def serve(root: Path, port: int, control: Control, say: Callable[[str], None]) -> None:
    async def run(site: Site) -> None:
        runner = web.AppRunner(site.application(), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            raise SetupError(
                f"port {port} cannot be used: {error.strerror}. Leave --port out, to get a free one."
            ) from None
        try:
            say(f"http://127.0.0.1:{runner.addresses[0][1]}/{site.token}/")
            say("Whoever has this address can steer the team. Ctrl-C closes the page, and the run goes on.")
            await site.keep_fresh()
        finally:
            await runner.cleanup()

    with suppress(KeyboardInterrupt):
        asyncio.run(run(Site(root, control)))
