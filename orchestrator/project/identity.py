"""The id that labels a project's containers and volumes. It moves with the folder, and a copy gets another.

The id is stored in the state folder, with the place where that folder was last seen. A *witness* outside the project
is a hard link to that file, so it shows that the original still exists wherever it has been moved to. Where no hard
link can be made it is a symbolic one, which only knows the last place.
"""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

FILE_NAME = "identity"


class ProjectId(NamedTuple):
    id: str
    place: Path


def id_of_path(state: Path) -> str:
    """The id of a project that has none stored."""
    return hashlib.sha256(bytes(state.resolve())).hexdigest()[:12]


def stored(state: Path) -> ProjectId | None:
    return _read(state / FILE_NAME)


def create(state: Path, other_than: str = "") -> None:
    """The path's own id is taken only once, since the project that had it may have moved away with it."""
    name = id_of_path(state)
    is_taken = name == other_than or os.path.lexists(_witness(name))
    _store(state, secrets.token_hex(6) if is_taken else name)


def confirm(state: Path, known: ProjectId) -> None:
    """Keeps the `known` id for this folder, unless it is a copy of one that has it."""
    if _is_copy(state, known):
        create(state, other_than=known.id)
    elif stored(state) != ProjectId(known.id, state.resolve()):
        _store(state, known.id)
    else:
        _link_witness(state, known.id)


def forget(state: Path) -> None:
    if known := stored(state):
        with suppress(OSError):
            _witness(known.id).unlink()


def _is_copy(state: Path, known: ProjectId) -> bool:
    witness = _witness(known.id)
    has_original = witness.exists() and (witness.is_symlink() or witness.stat().st_nlink > 1)
    original = witness if has_original else known.place / FILE_NAME
    found = _read(original)
    return found is not None and found.id == known.id and not _are_one(original, state / FILE_NAME)


def _store(state: Path, name: str) -> None:
    draft = state / f"{FILE_NAME}.new"
    with draft.open("wb") as file:
        file.write(name.encode() + b"\n" + bytes(state.resolve()) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(state / FILE_NAME)
    _link_witness(state, name)


def _link_witness(state: Path, name: str) -> None:
    witness, file = _witness(name), state.resolve() / FILE_NAME
    if not _are_one(witness, file):
        with suppress(OSError):  # the stored place is enough for all but a copy of a moved folder
            witness.parent.mkdir(parents=True, exist_ok=True)
            witness.unlink(missing_ok=True)
            with suppress(OSError):
                witness.hardlink_to(file)
            if not _are_one(witness, file):
                witness.unlink(missing_ok=True)
                witness.symlink_to(file)


def _witness(name: str) -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "swarm" / "projects" / name


def _read(file: Path) -> ProjectId | None:
    with suppress(OSError):
        if found := re.fullmatch(rb"([0-9a-f]{12})\n([^\0]*)\n?", file.read_bytes()):
            return ProjectId(found[1].decode(), Path(os.fsdecode(found[2].removesuffix(b"\n"))))
    return None


def _are_one(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.samefile(second)
    return False
