"""Earlier jobs. Each is put away whole, in `.swarm/jobs/N/` and `agent_logs/jobs/N/`, and read like the present one."""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from orchestrator.errors import SetupError
from orchestrator.project import NEXT_JOURNAL, Project
from orchestrator.text import one_line

FOLDER = "jobs"

_OF_A_JOB = ("journal.db*", "upstream.git", "evidence", "search.db*", "status.*")


def jobs_of(root: Path) -> dict[int, Project]:
    """By number, oldest first. The last is the present one. The user may have deleted any other."""
    present = Project.at(root)
    numbers = sorted(int(folder.name) for folder in present.state.glob(f"{FOLDER}/*") if folder.name.isdecimal())
    return {number: _stored(present, str(number)) for number in numbers} | {_start_of(present.journal)[0]: present}


def job_named(root: Path, name: str | None) -> Project:
    """By its number or its name."""
    if name is None:
        return Project.at(root)
    for number, job in jobs_of(root).items():
        if name in (str(number), name_of(job) or None):
            return job
    raise SetupError(f"there is no job called `{one_line(name)}`. See `swarm jobs`.")


def name_of(job: Project) -> str:
    return _start_of(job.journal)[1]


def _start_of(journal: Path) -> tuple[int, str]:
    """Its job's number and name, without reading the rest, which may be long or damaged."""
    if journal.exists():
        with closing(sqlite3.connect(journal)) as database, suppress(sqlite3.DatabaseError):
            for (data,) in database.execute("SELECT data FROM events WHERE id = 1 AND kind = 'JobStarted'"):
                return json.loads(data)["number"], json.loads(data)["name"]
    return 1, ""


def finish_putting_away(present: Project) -> None:
    """Every step can be repeated, so a crash in the middle loses nothing. The caller holds the lock."""
    waiting, moving = present.state / NEXT_JOURNAL, _stored(present, "moving")
    if not waiting.exists():
        return
    if present.journal.exists() or moving.state.exists():
        number = str(_start_of(waiting)[0] - 1)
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
