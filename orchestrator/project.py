"""Where a project's state lives, and the lock that keeps one supervisor on it."""

import fcntl
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator.errors import SetupError

FORMAT = 1  # of the state folder's layout. The journal in it has a number of its own


@dataclass(frozen=True)
class Address:
    """How the user's own commands reach a running supervisor."""

    pid: int
    socket: str
    token: str


class ProjectBusy(SetupError):
    pass


@dataclass(frozen=True)
class Project:
    state: Path
    logs: Path

    @classmethod
    def at(cls, root: Path) -> "Project":
        return cls(state=root / ".swarm", logs=root / "agent_logs")

    @property
    def id(self) -> str:
        """Labels this project's containers and volumes, so that no other project's are touched."""
        return hashlib.sha256(bytes(self.state.resolve())).hexdigest()[:12]

    @property
    def upstream(self) -> Path:
        return self.state / "upstream.git"

    @property
    def journal(self) -> Path:
        return self.state / "journal.db"

    def last_status(self, as_json: bool) -> Path:
        return self.state / f"status.{'json' if as_json else 'txt'}"

    @property
    def index(self) -> Path:
        return self.state / "search.db"

    @property
    def evidence(self) -> Path:
        return self.state / "evidence"

    @property
    def disks(self) -> Path:
        return self.state / "disks"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the project's one writer."""
        from filelock import FileLock, Timeout  # slow to load, and `swarm status` does without it

        self.check_format()
        self.create_folders()
        lock = FileLock(self.state / "lock")
        try:
            lock.acquire(timeout=1)  # long enough to outlast a `swarm status` that is looking at it
        except Timeout:
            address = self.address()
            holder = f"another `swarm run` (pid {address.pid})" if address else "another swarm command"
            raise ProjectBusy(f"{holder} is using this project. See `swarm status`, or `swarm stop` it.") from None
        try:
            if not (self.state / "format").exists():
                (self.state / "format").write_text(f"{FORMAT}\n")
            yield
        finally:
            lock.release()

    def create_folders(self) -> None:
        """They keep themselves out of `git status`."""
        for folder in (self.state, self.logs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n")

    def check_format(self) -> None:
        with suppress(FileNotFoundError):
            if (found := (self.state / "format").read_text(errors="replace").strip()) not in ("", str(FORMAT)):
                raise SetupError(f"{self.state} has format {found[:20]}, and this swarm reads {FORMAT}. Upgrade swarm.")

    def is_running(self) -> bool:
        """By a shared lock on the same file, so that two who look at once do not take each other for a run."""
        try:
            with (self.state / "lock").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def address(self) -> Address | None:
        try:
            return Address(**json.loads((self.state / "address.json").read_bytes()))
        except FileNotFoundError:
            return None

    def announce(self, address: Address | None) -> None:
        path = self.state / "address.json"
        if address is None:
            path.unlink(missing_ok=True)
            return
        draft = path.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(address)))
        draft.replace(path)
