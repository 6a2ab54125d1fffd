"""Base images made from this machine's own files, since tests reach no registry."""

import io
import os
import re
import secrets
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from orchestrator.sandbox.host import host_python

BASICS = ["sh", "cat", "cp", "ln", "mkdir", "chown", "grep", "id", "rm", "env", "sleep"]


def files_of(programs):
    """The programs, and the libraries that they load."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {*programs, *map(os.path.normpath, re.findall(r"(/\S+) \(0x", listing))}


def git_and_python(python=None):
    def ask(*command):
        return Path(subprocess.check_output(command, text=True).strip())

    python = python or host_python()
    helpers = ask("git", "--exec-path")
    library = ask(python, "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))")
    programs = [
        shutil.which("git"),
        python,
        helpers / "git",
        helpers / "git-remote-http",
        *library.glob("lib-dynload/*.so"),
        *Path("/lib").glob("*/libgcc_s.so.1"),  # loaded only when a thread is ended
    ]
    modules = [
        path for path in library.rglob("*.py") if not {"test", "site-packages"} & set(path.parts) and path.exists()
    ]
    return {*files_of(list(map(str, programs))), *map(str, modules)}


def postgresql():
    """Debian's."""
    return max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=Path("/none/postgres")).parent


class Images:
    def __init__(self, client):
        self.client, self._label = client, f"swarm.test={secrets.token_hex(4)}"

    def of_files(self, files, written=(), changes=()):
        """`written` maps further paths to their text, or to the file that is to be there."""
        tag = f"swarm-test-base:{secrets.token_hex(4)}"
        with tempfile.NamedTemporaryFile() as content:
            with tarfile.open(content.name, mode="w", dereference=True) as archive:
                for path in sorted({*files, *files_of([shutil.which(name) for name in BASICS]), "/bin/sh"}):
                    archive.add(path)
                for path, text in {"tmp/.keep": "", **dict(written)}.items():
                    if isinstance(text, Path):
                        archive.add(text, path)
                        continue
                    entry = tarfile.TarInfo(path)
                    entry.size = len(text)
                    archive.addfile(entry, io.BytesIO(text.encode()))
            self.client.api.import_image_from_file(
                content.name, *tag.split(":"), changes=[*changes, f"LABEL {self._label}"]
            )
        return tag

    def remove_all(self):
        for tag in [tag for image in self.client.images.list(filters={"label": self._label}) for tag in image.tags]:
            self.client.images.remove(tag, force=True)
        self.client.images.prune(filters={"label": self._label})
