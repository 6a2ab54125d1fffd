"""The user's way to the supervisor's Pod. Commands and git both go through `kubectl exec`, so no port is opened."""

import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.checkout import Checkout
from orchestrator.cluster import NOTHING_SENT, POD, ROOT, SUCCEEDED
from orchestrator.cluster.upload import Upload
from orchestrator.config.sandbox import Cluster
from orchestrator.errors import SetupError, SwarmError
from orchestrator.project import Project
from orchestrator.text import last_lines

# `exec_server`, by the name that every deployed image knows.
_EXEC_SERVER = ("python3", "-I", "-X", "utf8", "-m", "orchestrator.cluster.resident")
_KUBECTLS_LAST_WORD = re.compile(rb"command terminated with exit code \d+\n")


class Remote:
    def __init__(self, checkout: Checkout, settings: Cluster) -> None:
        if not shutil.which("kubectl"):
            raise SetupError("`sandbox.kind: kubernetes` needs kubectl. Install it, and put it on PATH.")
        self._checkout, self._namespace = checkout, settings.namespace
        context = [f"--context={settings.context}"] if settings.context else []
        self.kubectl = ["kubectl", *context, f"--namespace={settings.namespace}"]

    def exec_command(self, *words: str, is_terminal: bool = False) -> list[str]:
        return [*self._exec(is_terminal), *_EXEC_SERVER, *words]

    def attend(self, *words: str, has_input: bool = False, is_terminal: bool = False) -> int:
        """In view of the user. With no input of theirs, it gets a pipe that closes when this process ends."""
        command, pipe = self.exec_command(*words, is_terminal=is_terminal), subprocess.PIPE
        stdin = None if has_input or is_terminal else pipe
        with subprocess.Popen(command, bufsize=0, stdin=stdin, stderr=pipe) as process:
            keep_in_use(process)
            for line in process.stderr or ():
                sys.stderr.buffer.write(_KUBECTLS_LAST_WORD.sub(b"", line))
                sys.stderr.buffer.flush()
            return process.wait()

    def see_through(self, *words: str) -> int:
        """For `exec_server`'s `tied` and `start`, which never end with 0."""
        if (status := self.attend(*words)) == 0:
            raise SwarmError("the connection to the cluster was cut. A run goes on: see `swarm status`.")
        return 0 if status == SUCCEEDED else status

    def ask(self, *words: str, input: bytes = b"") -> bytes:
        return self.run(self.exec_command(*words), input)

    def run(self, command: Sequence[str], input: bytes = b"") -> bytes:
        done = subprocess.run(command, input=input, capture_output=True)
        if done.returncode:
            raise self._failure(_KUBECTLS_LAST_WORD.sub(b"", done.stderr).decode(errors="replace"), done.returncode)
        return done.stdout

    def upload(self, file: Path) -> str:
        return self.ask("keep", file.name, input=file.read_bytes()).decode().removesuffix("\n")

    def download(self, path: str) -> bytes:
        return self.run([*self._exec(), "cat", "--", path])

    def push(self, *refspecs: str) -> None:
        """Into the supervisor's copy of the user's repository, which is not the upstream."""
        way = shlex.join(self.exec_command("take_push"))
        options = ["--quiet", "--force", "--no-verify", "--no-follow-tags", "--no-recurse-submodules", "--no-signed"]
        self.run(["git", "-C", str(self._checkout.root), "push", *options, f"--exec={way}", str(ROOT), *refspecs])

    def send(self, upload: Upload) -> None:
        if upload.commit:
            self.push(f"{upload.commit}:refs/swarm/sent", *self._tags_of(upload.commit))
        self.ask("unpack", input=upload.model_dump_json().encode())
        self.add_remote(upload.branch)

    @property
    def upload_pack(self) -> str:
        """With this, `git fetch` reaches a repository in the Pod by its path there."""
        return f"{shlex.join(self._exec())} git upload-pack"

    def add_remote(self, branch: str) -> None:
        self._checkout.add_remote(Project.at(ROOT).upstream, branch, shlex.join(self._exec()))

    def _tags_of(self, commit: str) -> list[str]:
        names = self._checkout.git.for_each_ref("--format=%(refname)", f"--merged={commit}", "refs/tags").splitlines()
        return [f"{name}:{name}" for name in names]

    def _exec(self, is_terminal: bool = False) -> list[str]:
        return [*self.kubectl, "exec", "--stdin", *["--tty"] * is_terminal, "--quiet", POD, "--"]

    def _failure(self, said: str, status: int) -> SwarmError:
        if status == NOTHING_SENT:
            return SetupError("there has been no run in this cluster. `swarm run` starts one.")
        if message := f"\n{said}".partition("\nswarm: ")[2].strip():  # after any warnings of kubectl's or git's
            return SetupError(message) if status == SetupError.exit_code else SwarmError(message)
        return SwarmError(
            f"the supervisor in the namespace {self._namespace} cannot be used. Is it deployed, and is kubectl "
            f"on the right cluster?\n{last_lines(said.partition('fatal: Could not read')[0], 4)}"
        )


def keep_in_use(kubectl: "subprocess.Popen[bytes]") -> None:
    """Load balancers cut a stream that is idle for a few minutes."""

    def write() -> None:
        with suppress(OSError, ValueError):
            while kubectl.stdin:
                time.sleep(30)
                kubectl.stdin.write(b"\n")

    threading.Thread(target=write, daemon=True).start()


def is_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
