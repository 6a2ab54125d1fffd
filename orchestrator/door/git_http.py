"""git's smart HTTP. Fetches go to `git upload-pack`. A push only stores objects: no ref moves here."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from aiohttp import StreamReader, web

from orchestrator.door.lfs_http import LfsService
from orchestrator.door.tokens import Push, PushStatus, Verdict
from orchestrator.errors import Refusal
from orchestrator.journal.state import State
from orchestrator.text import last_lines, one_line, printable
from orchestrator.upstream.git import Git
from orchestrator.upstream.lfs import LfsStore
from orchestrator.upstream.packets import FLUSH, MAX_DATA, data_length, packet
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.submodules import SubmoduleStore

_NO_COMMIT = "0" * 40
_CAPABILITIES = "report-status delete-refs side-band-64k quiet ofs-delta push-options object-format=sha1"
_MAX_PACKETS = 64
_MAX_LOOSE_OBJECTS = 100
_WANTS_REMEMBERED = 4  # a clone's first fetch asks for its commit, and then for every tag
_CHUNK = 64 * 1024
_PACK_CHEAPLY = ("-c", "pack.window=0", "-c", "pack.compression=1")  # the wire is a local socket


class GitService:
    def __init__(self, repository: Repository, state: State, max_push: int) -> None:
        self._repository, self._state, self._max_push = repository, state, max_push
        self._version_2_offer = b""
        self._submodules = SubmoduleStore(repository).repository.git
        self.lfs = LfsService(LfsStore(repository.git.directory), max_push)

    async def offer_fetch(self, request: web.BaseRequest) -> web.Response:
        protocol = _protocol(request)
        if not (protocol and (offer := self._version_2_offer)):  # it lists no refs, so it never changes
            offer = await _advertised(self._repository.git, protocol)
            self._version_2_offer = offer if protocol else self._version_2_offer
        return _offer("git-upload-pack", offer)

    async def upload(self, request: web.BaseRequest, has: deque[str]) -> web.StreamResponse:
        wants = await request.read()
        wanted = dict.fromkeys(found.decode() for found in re.findall(rb"want ([0-9a-f]{40})", wants[:_CHUNK]))
        has.extend(list(wanted)[:_WANTS_REMEMBERED])
        return await self._send_pack(self._repository.git, request, wants)

    async def offer_submodules(self, request: web.BaseRequest) -> web.Response:
        return _offer("git-upload-pack", await _advertised(self._submodules, _protocol(request)))

    async def upload_submodule(self, request: web.BaseRequest) -> web.StreamResponse:
        return await self._send_pack(self._submodules, request, await request.read())

    async def _send_pack(self, git: Git, request: web.BaseRequest, wants: bytes) -> web.StreamResponse:
        command = (*_PACK_CHEAPLY, "upload-pack", "--stateless-rpc", str(git.directory))
        process = await git.spawn(*command, protocol=_protocol(request))
        assert process.stdin and process.stdout
        response = web.StreamResponse(headers={"Content-Type": "application/x-git-upload-pack-result"})
        try:
            await response.prepare(request)
            process.stdin.write(wants)
            process.stdin.close()
            while chunk := await process.stdout.read(_CHUNK):
                await response.write(chunk)
        except BaseException:
            with suppress(ProcessLookupError):
                process.kill()
            raise
        finally:
            await process.communicate()
        return response

    def offer_push(self, has: Sequence[str]) -> web.Response:
        """The tip goes unnamed, so that git sends every push here instead of refusing stale ones by itself.

        git leaves out only what lies behind a commit that both sides have. A stale clone lacks the tip, so it is also
        offered what it has fetched and pushed. Otherwise it would send the whole history.
        """
        others = b"".join(packet(f"{commit} .have\n") for commit in (self._state.git.base, *has) if commit)
        return _offer("git-receive-pack", packet(f"{self._state.git.tip} .have\0{_CAPABILITIES}\n") + others + FLUSH)

    async def receive(
        self, request: web.BaseRequest, judge: Callable[[Push], Awaitable[Verdict]], has: deque[str]
    ) -> web.Response:
        pushes = await _read_pushes(request.content)
        if not pushes:  # git's probe before a large push
            return web.Response(content_type="application/x-git-receive-pack-result")
        try:
            if any(push.commit for push in pushes):
                await self._store(request.content)
        except Refusal as refusal:
            return _report([(push, Verdict(PushStatus.REFUSED, str(refusal))) for push in pushes])
        return _report([(push, await self._judge(push, judge, has)) for push in pushes])

    async def _judge(self, push: Push, judge: Callable[[Push], Awaitable[Verdict]], has: deque[str]) -> Verdict:
        try:
            if push.commit and await asyncio.to_thread(self._repository.kind_of, push.commit) != "commit":
                raise Refusal("only commits can be pushed. Run `git push` with no arguments.")
            has.extend([push.commit] if push.commit and push.commit not in has else [])
            return await judge(push)
        except Refusal as refusal:
            return Verdict(PushStatus.REFUSED, str(refusal))

    async def _store(self, stream: StreamReader) -> None:
        """`--strict` checks each object, and that all it points to is here, before any commit can be seen."""
        header = await _read(stream, 12)
        is_small = int.from_bytes(header[8:]) <= _MAX_LOOSE_OBJECTS
        command = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin", "--fix-thin")
        process = await self._repository.git.spawn(*command, "--strict")
        assert process.stdin
        received, chunk = 0, header
        try:
            # git reads no answer until it has sent everything, so the rest of a refused pack is read and dropped.
            while chunk:
                received += len(chunk)
                if received <= self._max_push and not process.stdin.is_closing():
                    with suppress(ConnectionError):
                        process.stdin.write(chunk)
                        await process.stdin.drain()
                chunk = await stream.readany()
        finally:
            process.stdin.close()
            _, errors = await process.communicate()
            if process.returncode:
                await asyncio.to_thread(self._repository.drop_partial_files)
        if received > self._max_push:
            raise Refusal(f"this push is over the limit of {self._max_push / 2**20:.0f} MB. Leave large files out.")
        if process.returncode:
            raise Refusal(f"git rejects these objects: {one_line(last_lines(errors.decode(errors='replace'), 2))}")


async def _advertised(git: Git, protocol: str) -> bytes:
    process = await git.spawn(
        "upload-pack", "--stateless-rpc", "--advertise-refs", str(git.directory), protocol=protocol
    )
    return (await process.communicate())[0]


def _protocol(request: web.BaseRequest) -> str:
    return "version=2" if "version=2" in request.headers.get("Git-Protocol", "") else ""


def _offer(service: str, body: bytes) -> web.Response:
    preamble = packet(f"# service={service}\n") + FLUSH
    return web.Response(body=preamble + body, content_type=f"application/x-{service}-advertisement")


async def _read_pushes(stream: StreamReader) -> list[Push]:
    commands = await _read_section(stream)
    options = await _read_section(stream) if any("push-options" in c.partition("\0")[2] for c in commands) else []
    found = (re.fullmatch(r"[0-9a-f]{40} ([0-9a-f]{40}) (\S+)", command.partition("\0")[0]) for command in commands)
    return [Push(match[2], None if match[1] == _NO_COMMIT else match[1], tuple(options)) for match in found if match]


async def _read_section(stream: StreamReader) -> list[str]:
    lines: list[str] = []
    with suppress(ValueError):
        while len(lines) <= _MAX_PACKETS:
            if (length := data_length(await _read(stream, 4))) is None:
                return lines
            lines.append((await _read(stream, length)).decode(errors="replace").removesuffix("\n"))
    raise Refusal(f"this is not a git push of {_MAX_PACKETS} refs or fewer.")


async def _read(stream: StreamReader, length: int) -> bytes:
    try:
        return await stream.readexactly(length)
    except asyncio.IncompleteReadError:
        raise Refusal("the push was cut short. Push again.") from None


def _report(verdicts: list[tuple[Push, Verdict]]) -> web.Response:
    """Messages go on side band 2, which git prints after `remote:`. The status goes on band 1."""
    messages = "".join(f"{printable(verdict.message)}\n" for _, verdict in verdicts)
    lines = [
        f"ok {push.ref}\n" if verdict.answer is PushStatus.ACCEPTED else f"ng {push.ref} {verdict.answer.value}\n"
        for push, verdict in verdicts
    ]
    status = b"".join(map(packet, ["unpack ok\n", *lines])) + FLUSH
    body = _on_band(b"\2", messages.encode()) + _on_band(b"\1", status) + FLUSH
    return web.Response(body=body, content_type="application/x-git-receive-pack-result")


def _on_band(band: bytes, data: bytes) -> bytes:
    return b"".join(packet(band + data[start : start + MAX_DATA]) for start in range(0, len(data), MAX_DATA))
