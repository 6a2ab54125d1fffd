"""Reads the hidden suites' files, which live outside the repository."""

import os
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError

MAX_BYTES = 32 * 1024**2
MAX_FILES = 20_000

_LEFT_OUT = {".git", "__pycache__", ".DS_Store"}


@dataclass(frozen=True)
class HiddenFile:
    path: str  # from the top of the tree
    content: bytes
    is_executable: bool


def hidden_folder(root: Path, config: Config) -> Path | None:
    """In a cluster, the folder is the copy on the supervisor's volume."""
    folder = config.hidden.folder and os.environ.get("SWARM_HIDDEN_FOLDER", config.hidden.folder)
    return (root / os.path.expanduser(folder)).resolve() if folder else None


def read_hidden(root: Path, config: Config) -> tuple[HiddenFile, ...]:
    if (folder := hidden_folder(root, config)) is None:
        return ()
    place = f"{CONFIG_FILE}: hidden.folder: {folder}"
    if root.resolve().is_relative_to(folder):
        raise SetupError(f"{place} holds the repository itself. Give a folder with only the hidden tests in it.")
    files: list[HiddenFile] = []
    room = MAX_BYTES
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(set(folders) - _LEFT_OUT)
        for file in (Path(parent, name) for name in sorted(set(names) - _LEFT_OUT)):
            if not file.is_file() or not os.access(file, os.R_OK):
                raise SetupError(f"{place}: {file.name} is not a readable file. Mend or remove it.")
            room -= file.stat().st_size
            if room < 0 or len(files) >= MAX_FILES:
                raise SetupError(
                    f"{place} is over {MAX_BYTES // 1024**2} MB or {MAX_FILES:,} files. Keep only tests there."
                )
            files.append(HiddenFile(str(file.relative_to(folder)), file.read_bytes(), os.access(file, os.X_OK)))
    if not files:
        raise SetupError(f"{place} is missing or empty. The path counts from the top of the repository.")
    return tuple(files)
