"""The baseline: the lock protocol over a bare repository, with no supervisor, sandbox or gate."""

import os
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    **{f"GIT_{role}_{part}": "agent" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
}


@dataclass(frozen=True)
class Outcome:
    tasks_a_second: float
    refused_pushes: int


class Clone:
    def __init__(self, upstream: Path, folder: Path) -> None:
        self.folder, self.refused = folder, 0
        folder.mkdir()
        self.git("clone", "--config", "gc.auto=0", str(upstream), ".")

    def git(self, *arguments: str, check: bool = True) -> bool:
        done = subprocess.run(["git", *arguments], cwd=self.folder, env=_ENVIRONMENT, check=check, capture_output=True)
        return done.returncode == 0

    def commit(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", path)

    def push(self) -> bool:
        is_accepted = self.git("push", "origin", "HEAD:main", check=False)
        self.refused += not is_accepted
        return is_accepted

    def free_task(self, tasks: set[str]) -> str | None:
        """A random one, which collides least."""
        self.git("fetch")
        self.git("reset", "--hard", "origin/main")
        free = tasks - {file.stem for file in self.folder.glob("*/*.txt")}
        return random.choice(sorted(free)) if free else None

    def work_through(self, tasks: set[str]) -> None:
        while task := self.free_task(tasks):
            self.commit(f"current_tasks/{task}.txt", self.folder.name)
            if self.push():
                (self.folder / f"current_tasks/{task}.txt").unlink()
                self.commit(f"done/{task}.txt", task)
                while not self.push():
                    self.git("pull", "--rebase", "origin", "main")


def run(agents: int, tasks: int) -> Outcome:
    names = {f"task-{number}" for number in range(tasks)}
    with tempfile.TemporaryDirectory() as scratch:
        upstream = Path(scratch, "upstream.git")
        subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", upstream], check=True)
        founder = Clone(upstream, Path(scratch, "founder"))
        for folder in ("current_tasks", "done"):  # or git takes an emptied folder for a renamed one
            founder.commit(f"{folder}/README", folder)
        founder.push()
        clones = [Clone(upstream, Path(scratch, f"agent-{number}")) for number in range(agents)]
        began = time.monotonic()
        with ThreadPoolExecutor(agents) as threads:
            list(threads.map(lambda clone: clone.work_through(names), clones))
        seconds = time.monotonic() - began
        assert founder.free_task(names) is None
    return Outcome(tasks / seconds, sum(clone.refused for clone in clones))
