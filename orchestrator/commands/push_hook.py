"""The upstream's proc-receive hook: sends the user's `git push swarm` through the one writer."""

import asyncio
import sys
from contextlib import closing
from pathlib import Path

from orchestrator.errors import Refusal, SwarmError
from orchestrator.journal.store import Journal, read_state
from orchestrator.launch import control
from orchestrator.project import Project, ProjectBusy
from orchestrator.text import printable
from orchestrator.upstream.packets import FLUSH, data_length, packet
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.writer import Writer


def main() -> None:
    project = Project.at(Path.cwd().parent.parent)  # git runs hooks in the bare repository
    _read_section()
    _write_section(["version=1"])
    _write_section([_answer(project, *command.split(" ")[1:]) for command in _read_section()])


def _answer(project: Project, commit: str, ref: str) -> str:
    try:
        branch = read_state(project.journal).git.branch
        if ref not in (f"refs/for/{branch}", f"refs/heads/{branch}") or not commit.strip("0"):
            raise Refusal(f"only {branch} takes pushes, and it only moves forward. Push HEAD:refs/for/{branch}.")
        is_new = _land(project, commit)
        print(f"Landed on {branch}." if is_new else f"Already on {branch}.", file=sys.stderr)
        return f"ok {ref}"
    except (Refusal, SwarmError) as error:
        print(f"Refused: {printable(str(error))}", file=sys.stderr)
        return f"ng {ref} refused"


def _land(project: Project, commit: str) -> object:
    async def land(journal: Journal) -> bool:
        writer = Writer(Repository(project.upstream), journal)
        await writer.recover()
        return await writer.land_for_user(commit)

    try:
        with project.locked(), closing(Journal(project.journal)) as journal:
            return asyncio.run(land(journal))
    except ProjectBusy:
        return control.call(project, "land", commit=commit)


def _read_section() -> list[str]:
    lines = []
    while (length := data_length(sys.stdin.buffer.read(4))) is not None:
        lines.append(sys.stdin.buffer.read(length).decode(errors="replace").removesuffix("\n"))
    return lines


def _write_section(lines: list[str]) -> None:
    sys.stdout.buffer.write(b"".join(map(packet, lines)) + FLUSH)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
