"""Git LFS's batch API and its basic transfers."""

import asyncio
import hashlib
import os
import re
import tempfile
from pathlib import Path
from typing import Literal

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from orchestrator.errors import Refusal
from orchestrator.upstream.lfs import OID, LfsStore

_MEDIA_TYPE = "application/vnd.git-lfs+json"


class _LfsObject(BaseModel):
    oid: str = Field(pattern=f"^{OID}$")
    size: int = Field(ge=0)


class _LfsBatch(BaseModel):
    operation: Literal["download", "upload"]
    objects: list[_LfsObject] = Field(max_length=1000)


class LfsService:
    def __init__(self, store: LfsStore, max_push: int) -> None:
        self._store, self._max_push = store, max_push

    async def batch(self, request: web.BaseRequest) -> web.Response:
        try:
            batch = _LfsBatch.model_validate_json(await request.read())
        except ValidationError:
            raise Refusal("this is not a Git LFS batch request.") from None
        url = f"http://{request.host}/git/lfs/objects"
        answers = await asyncio.to_thread(lambda: [self._answer(batch.operation, one, url) for one in batch.objects])
        return web.json_response({"transfer": "basic", "objects": answers}, content_type=_MEDIA_TYPE)

    async def download(self, oid: str) -> web.StreamResponse:
        file = self._store.find(oid) if re.fullmatch(OID, oid) else None
        return web.FileResponse(file) if file else web.Response(status=404)

    async def upload(self, request: web.BaseRequest, oid: str) -> web.Response:
        """It is stored only under the id that its content has."""
        digest, size = hashlib.sha256(), 0
        self._store.folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._store.folder) as scratch, Path(scratch, "new").open("wb") as file:
            async for chunk in request.content.iter_any():
                if (size := size + len(chunk)) > self._max_push:
                    raise Refusal(self._too_large)
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != oid:
                raise Refusal("this content does not match its id. Push again.")
            file.flush()
            await asyncio.to_thread(os.fsync, file.fileno())
            await asyncio.to_thread(self._store.add, oid, Path(file.name))
        return web.Response()

    @property
    def _too_large(self) -> str:
        return f"this file is over the limit of {self._max_push / 2**20:.0f} MB (`gate.max_push`). Leave it out."

    def _answer(self, operation: str, wanted: _LfsObject, url: str) -> dict[str, object]:
        answer, is_here = wanted.model_dump() | {"authenticated": True}, bool(self._store.find(wanted.oid))
        if operation == "upload" and is_here:
            return answer
        if operation == "upload" and wanted.size > self._max_push:
            return answer | {"error": {"code": 422, "message": self._too_large}}
        if operation == "download" and not is_here:
            return answer | {"error": {"code": 404, "message": "the user must run `git lfs fetch --all` to get this."}}
        return answer | {"actions": {operation: {"href": f"{url}/{wanted.oid}"}}}
