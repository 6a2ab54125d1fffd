"""The upstream's proc-receive hook: sends the user's `git push swarm` through the one writer."""

import asyncio
import sys
from contextlib import closing
from pathlib import Path

from orchestrator.config.load import load_config
from orchestrator.errors import Refusal, SetupError, SwarmError
from orchestrator.journal.store import Journal, read_state
from orchestrator.launch import control
from orchestrator.launch.catch_up import catch_up
from orchestrator.project import Project, ProjectBusy, work_tree
from orchestrator.supervisor.upstream_setup import resume_upstream
from orchestrator.text import printable
from orchestrator.upstream import tags
from orchestrator.upstream.home import take_from_home
from orchestrator.upstream.packets import FLUSH, data_length, packet
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.user_commits import branch_merges, rewrite_notice


def main() -> None:
    project = Project.at(Path.cwd().parent.parent)  # git runs hooks in the bare repository
    _read_section()
    _write_section(["version=1"])
    _write_section([_answer(project, *command.split(" ")[1:]) for command in _read_section()])


def _answer(project: Project, commit: str, ref: str) -> str:
    try:
        catch_up(project)
        branch = read_state(project.journal).git.branch
        repository, root = Repository(project.upstream), project.state.parent
        if tags.may_hold(ref, branch):
            repository.git("update-ref", *((ref, commit) if commit.strip("0") else ("-d", ref)))
            return f"ok {ref}"
        if ref not in (f"refs/for/{branch}", f"refs/heads/{branch}") or not commit.strip("0"):
            raise Refusal(f"only {branch} takes pushes, and it only moves forward. Push HEAD:refs/for/{branch}.")
        is_branch_tip = commit == work_tree.branch_tip(root, branch)
        take_from_home(repository, root, commit, _without(root))
        tags.copy_tags(repository, root, branch, prune=False)
        is_new = _land(project, commit, is_branch_tip)
        if is_new is None:
            _tell(f"Queued: it is merged into {branch} after the gate's next verdict, or when the run ends.")
        else:
            _tell(f"Landed on {branch}." if is_new else f"Already on {branch}.")
        last = branch_merges(repository, read_state(project.journal).git)[-1]
        if is_new and is_branch_tip and last.is_rewrite:
            _tell(rewrite_notice(repository, last))
        elif not is_branch_tip and not repository.contains(commit, last.commit):
            _tell(
                f"This is not the tip of your {branch}, so it only adds, and {last.commit[:12]} stays in full. "
                f"To undo a commit, push a revert, or drop it from {branch} in the project's folder and run again."
            )
        return f"ok {ref}"
    except (Refusal, SwarmError) as error:
        _tell(f"Refused: {error}")
        return f"ng {ref} refused"


def _without(root: Path) -> tuple[str, ...]:
    try:
        return load_config(root).without
    except SetupError:  # a push may be what mends the settings. The next run checks the rest
        return ("submodules", "lfs")


def _land(project: Project, commit: str, is_branch_tip: bool) -> object:
    async def land(journal: Journal) -> bool:
        writer = await resume_upstream(project, journal, _tell)
        return await writer.land_for_user(commit, is_branch_tip=is_branch_tip)

    try:
        with project.locked(), closing(Journal(project.journal)) as journal:
            return asyncio.run(land(journal))
    except ProjectBusy:
        return control.call(project, "land", commit=commit, is_branch_tip=is_branch_tip)


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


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
