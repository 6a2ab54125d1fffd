"""A stored copy of the state, so that opening a long journal replays only its end. It can be deleted."""

import gc
import hashlib
import io
import os
import pickle
import zlib
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator import tasks
from orchestrator.journal.state import State

EVERY = 20_000  # events

_PLAIN = {"collections": ("Counter", "defaultdict", "deque"), "builtins": ("dict", "float", "set")}


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Some versions of Python would store an enum's member as a call of `getattr`."""
        return (type(value), (value.value,)) if isinstance(value, Enum) else NotImplemented


class _Unpickler(pickle.Unpickler):
    """It builds the state's own data and nothing else, since a cloned repository could bring such a file along."""

    def find_class(self, module: str, name: str) -> Any:
        is_ours = (module.startswith(f"{__package__}.") or module == tasks.__name__) and name.isidentifier()
        if name in _PLAIN.get(module, ()) or is_ours:
            found = super().find_class(module, name)
            is_data = isinstance(found, type) and (
                is_dataclass(found) or issubclass(found, Enum | tuple) or not is_ours
            )
            if is_data and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(name)


def load(journal: Path) -> State | None:
    gc.disable()  # it would walk the growing state again and again
    try:
        with suppress(Exception), _path(journal).open("rb") as file:  # whatever is wrong, the journal has the truth
            if file.readline() == _version() and int(file.readline()) == zlib.crc32(content := file.read()):
                state = _Unpickler(io.BytesIO(content)).load()
                return state if isinstance(state, State) else None
    finally:
        gc.enable()
    return None


def save(journal: Path, state: State) -> None:
    draft = _path(journal).with_suffix(f".{os.getpid()}")
    _Pickler(content := io.BytesIO()).dump(state)
    with suppress(OSError):
        with draft.open("wb") as file:
            file.writelines([_version(), b"%d\n" % zlib.crc32(content.getbuffer()), content.getbuffer()])
        draft.replace(_path(journal))


def _path(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}-state")


@cache
def _version() -> bytes:
    """Of the code that turns events into state."""
    sources = [Path(tasks.__file__), *sorted(Path(__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest().encode() + b"\n"
