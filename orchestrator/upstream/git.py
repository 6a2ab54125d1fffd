"""The one way in which the supervisor runs git: on its own bare repository, deaf to the user's settings."""

import asyncio
import copy
import os
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path

from orchestrator.errors import SwarmError
from orchestrator.text import last_lines


class GitError(SwarmError):
    pass


class Git:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._program = shutil.which("git") or "git"
        self._environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C",
            "GIT_DIR": str(self.directory),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            **{f"GIT_{role}_NAME": "swarm" for role in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{role}_EMAIL": "swarm@swarm.invalid" for role in ("AUTHOR", "COMMITTER")},
        }

    def with_index(self, file: Path) -> "Git":
        git = copy.copy(self)
        git._environment = self._environment | {"GIT_INDEX_FILE": str(file)}
        return git

    def __call__(self, *arguments: str, input: bytes = b"", ok: Collection[int] = (0,)) -> str:
        """The output as text that can be passed back to git unchanged, whatever bytes a path holds."""
        return os.fsdecode(self.raw(*arguments, input=input, ok=ok)).removesuffix("\n")

    def raw(self, *arguments: str, input: bytes = b"", ok: Collection[int] = (0,)) -> bytes:
        # In a session of its own, so that the user's Ctrl-C cannot cut a write short.
        done = subprocess.run(
            [self._program, *arguments], input=input, env=self._environment, capture_output=True, start_new_session=True
        )
        if done.returncode not in ok:
            raise GitError(f"git {arguments[0]} failed: {last_lines(done.stderr.decode(errors='replace'), 3)}")
        return done.stdout

    async def spawn(self, *arguments: str, protocol: str = "") -> asyncio.subprocess.Process:
        """For packs, which are streamed."""
        pipe = asyncio.subprocess.PIPE
        environment = self._environment | {"GIT_PROTOCOL": protocol}
        return await asyncio.create_subprocess_exec(
            self._program, *arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        )
