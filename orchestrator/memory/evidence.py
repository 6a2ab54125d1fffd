"""Keeps the files that notes and verdicts point to."""

import hashlib
import os
import re
from pathlib import Path

from orchestrator.errors import Refusal

MAX_BYTES = 8 * 1024**2

_PICTURES = {"png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp"}


def keep(folder: Path, name: str, content: bytes) -> str:
    """Returns its path within the folder. Nothing of the sender's name but harmless characters is in it."""
    if len(content) > MAX_BYTES:
        raise Refusal(f"an evidence file may be {MAX_BYTES // 1024**2} MB at most. Attach the part that matters.")
    plain = re.sub(r"[^A-Za-z0-9._-]+", "_", name.rpartition("/")[2])[-80:]
    path = folder / f"{hashlib.sha256(content).hexdigest()[:12]}-{plain}"
    folder.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return path.name


def picture_type(name: str) -> str | None:
    """For the kinds of picture that cannot hold a script."""
    return _PICTURES.get(name.rpartition(".")[2].lower())
