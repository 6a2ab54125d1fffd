"""Where a project's state lives, and the lock that keeps one supervisor on it."""

import fcntl
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator.errors import SetupError
from orchestrator.project import identity, work_tree

FORMAT = 1  # of the state folder's layout. The journal in it has a number of its own
NEXT_JOURNAL = "next-journal.db"  # that of a new job. While it is there, the old one is still being put away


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
        return known.id if (known := identity.stored(self.state)) else self.path_id

    @property
    def path_id(self) -> str:
        """Names what is cached for this folder. It is the same before and after a first run."""
        return identity.id_of_path(self.state)

    @property
    def upstream(self) -> Path:
        return self.state / "upstream.git"

    @property
    def journal(self) -> Path:
        return self.state / "journal.db"

    def last_status(self, as_json: bool) -> Path:
        return self.state / f"status.{'json' if as_json else 'txt'}"

    def status_stamp(self, last_event: object, text: str) -> str:
        """The first line of a remembered status. It no longer matches once the journal or the text has changed."""
        journal = self.journal.stat()
        return repr((last_event, journal.st_size, journal.st_mtime_ns, zlib.crc32(text.encode(errors="replace"))))

    @property
    def index(self) -> Path:
        return self.state / "search.db"

    @property
    def evidence(self) -> Path:
        return self.state / "evidence"

    @property
    def disks(self) -> Path:
        return self.state / "disks"

    @property
    def pid_file(self) -> Path:
        return self.state / "run.pid"

    @property
    def address_file(self) -> Path:
        return self.state / "address.json"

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
            from orchestrator.project.jobs import finish_putting_away

            self._settle(has_lock=True)
            finish_putting_away(self)
            if not (self.state / "format").exists():
                (self.state / "format").write_text(f"{FORMAT}\n")
            yield
        finally:
            lock.release()

    def settle(self) -> None:
        """Every command starts with this, since the folder may have been moved, copied or stored by an older swarm."""
        if self.state.is_dir():
            with suppress(OSError, SetupError):  # it can still be read, and whoever needs more will say what is wrong
                self.check_format()
                self._settle(has_lock=False)
                if (self.state / NEXT_JOURNAL).exists():
                    with self.locked():  # which finishes a `swarm new` that was cut short
                        pass

    def _settle(self, has_lock: bool) -> None:
        root, folder = self.state.parent, os.open(self.state, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            is_in_repository = (root / ".git").exists()
            named = work_tree.absolute_remote(root) if is_in_repository else None
            before = identity.stored(self.state)
            self._identify(named, has_lock)
            has_moved = before is not None and before != identity.stored(self.state)
            if named or (has_moved and is_in_repository and work_tree.has_relative_remote(root)):
                work_tree.make_remote_relative(root)
            if is_in_repository:
                work_tree.shield(root, [path for path in (self.state, self.logs) if path.is_dir()])
        finally:
            os.close(folder)

    def _identify(self, named: Path | None, has_lock: bool) -> None:
        """`named` is where the remote says that the state folder is."""
        if known := identity.stored(self.state):
            if not has_lock and self.is_running():
                return
        elif (self.state / "format").exists() or self.journal.exists():
            # Before ids were stored each was its path's, and the remote has the path of the last run.
            has_moved = named is not None and not _holds_a_run_from_its_path(named)
            place = named if named and has_moved else self.state
            known = identity.ProjectId(identity.id_of_path(place), place)
        if known:
            identity.confirm(self.state, known)
        elif has_lock:
            identity.create(self.state)
        if (address := self.address()) and f"/swarm-{self.id}-" not in address.socket:
            self.announce(None)  # it was copied, and leads to the original's run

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
        """None also if the file is damaged."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            found = Address(**json.loads(self.address_file.read_bytes()))
            return Address(int(found.pid), str(found.socket), str(found.token))
        return None

    def announce(self, address: Address | None) -> None:
        path = self.address_file
        if address is None:
            path.unlink(missing_ok=True)
            return
        draft = path.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(address)))
        draft.replace(path)


def _holds_a_run_from_its_path(state: Path) -> bool:
    found = identity.stored(state)
    return found.id == identity.id_of_path(state) if found else (state / "journal.db").exists()
