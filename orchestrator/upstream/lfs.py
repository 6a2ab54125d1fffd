"""The content of Git LFS files. The agents' is kept in the upstream, and the user's is read where it is."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.upstream.repository import Repository

FILTER = "lfs"
OID = "[0-9a-f]{64}"
MAX_POINTER_BYTES = 1024

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:(%s)\nsize [1-9]" % OID.encode()
)


class LfsStore:
    def __init__(self, upstream: Path) -> None:
        self.folder = upstream / "lfs"  # where git-lfs itself puts what the user pushes
        self._sources = upstream / "lfs-sources.json"

    @property
    def sources(self) -> list[Path]:
        """The user's own stores. The first is the project's, and the others are its submodules'."""
        return list(map(Path, json.loads(self._sources.read_text()))) if self._sources.exists() else []

    def read_from(self, sources: Sequence[Path]) -> None:
        draft = self._sources.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(list(map(str, sources))))
        draft.replace(self._sources)

    def find(self, oid: str) -> Path | None:
        return next((file for store in (self.folder, *self.sources) if (file := _file(store, oid)).is_file()), None)

    def add(self, oid: str, content: Path) -> None:
        """The user's store gets it too, since after `git pull swarm` git-lfs would ask only their usual remote."""
        _copy(content, _file(self.folder, oid))
        for home in self.sources[:1]:
            with suppress(OSError):  # publishing tries again
                _copy(content, _file(home, oid))

    def added(self) -> set[str]:
        return {file.name for file in self.folder.glob("objects/*/*/*") if re.fullmatch(OID, file.name)}

    def copy_to(self, store: Path) -> None:
        for oid in self.added():
            _copy(_file(self.folder, oid), _file(store, oid))

    def first_missing(self, repository: Repository, blobs: Mapping[str, str]) -> str | None:
        """Of these paths, each with its blob, the first that points to content which is not here."""
        pointers = pointers_among(repository, blobs.values())
        return next((path for path, blob in blobs.items() if blob in pointers and not self.find(pointers[blob])), None)


def pointers_among(repository: Repository, blobs: Iterable[str]) -> dict[str, str]:
    """Each with the id of the content that it stands for."""
    if not (wanted := "".join(f"{blob}\n" for blob in blobs)):
        return {}
    rows = map(str.split, repository.git("cat-file", "--batch-check", input=wanted.encode()).splitlines())
    small = repository.blobs(row[0] for row in rows if row[1] == "blob" and int(row[2]) <= MAX_POINTER_BYTES)
    return {blob: found[1].decode() for blob, content in small.items() if (found := _POINTER.match(content))}


def _file(store: Path, oid: str) -> Path:
    return store / "objects" / oid[:2] / oid[2:4] / oid


def _copy(source: Path, target: Path) -> None:
    """By a hard link where it can, and never in part."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, "content")
        try:
            draft.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, draft)
        draft.replace(target)
