"""Earlier jobs. Each is put away whole, in `.swarm/jobs/N/` and `agent_logs/jobs/N/`, and read like the present one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from orchestrator.errors import SetupError
from orchestrator.project import NEXT_JOURNAL, Project
from orchestrator.text import one_line

FOLDER = "jobs"

_OF_A_JOB = ("journal.db*", "upstream.git", "evidence", "search.db*", "status.*")


def jobs_of(root: Path) -> list[Project]:
    """Oldest first, so the first is job 1 and the last is the present one."""
    present = Project.at(root)
    numbers = sorted(int(folder.name) for folder in present.state.glob(f"{FOLDER}/*") if folder.name.isdecimal())
    return [*(_stored(present, str(number)) for number in numbers), present]


def job_named(root: Path, name: str | None) -> Project:
    """By its number or its name."""
    if name is None:
        return Project.at(root)
    for number, job in enumerate(jobs_of(root), 1):
        if name in (str(number), name_of(job) or None):
            return job
    raise SetupError(f"there is no job called `{one_line(name)}`. See `swarm jobs`.")


def name_of(job: Project) -> str:
    if not job.journal.exists():
        return ""
    with closing(sqlite3.connect(job.journal)) as database:
        found = database.execute("SELECT data FROM events WHERE id = 1 AND kind = 'JobStarted'").fetchone()
    return str(json.loads(found[0])["name"]) if found else ""


def finish_putting_away(present: Project) -> None:
    """Every step can be repeated, so a crash in the middle loses nothing. The caller holds the lock."""
    waiting, moving = present.state / NEXT_JOURNAL, _stored(present, "moving")
    if not waiting.exists():
        return
    if present.journal.exists() or moving.state.exists():
        number = str(len(jobs_of(present.state.parent)))
        for folder in (moving.state, logs := _stored(present, number).logs):
            folder.mkdir(parents=True, exist_ok=True)
        for file in [file for file in present.logs.iterdir() if file.name != FOLDER and not file.name.startswith(".")]:
            file.rename(logs / file.name)
        for file in [file for pattern in _OF_A_JOB for file in present.state.glob(pattern)]:
            file.rename(moving.state / file.name)
        moving.state.rename(_stored(present, number).state)
    waiting.rename(present.journal)


def _stored(present: Project, name: str) -> Project:
    return Project(present.state / FOLDER / name, present.logs / FOLDER / name)
