"""Brings the upstream into being, or back to where the journal says that it was."""

from orchestrator.errors import Refusal, SetupError
from orchestrator.journal.events import UpstreamCreated
from orchestrator.journal.store import Journal
from orchestrator.project import Project
from orchestrator.supervisor.run_spec import StartingPoint
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.writer import Writer

_USER_REF = "refs/swarm/user"


async def open_upstream(project: Project, journal: Journal, source: StartingPoint) -> Writer:
    """Commits that the user has made since the last run are merged in, as if pushed."""
    state, repository = journal.state, Repository(project.upstream)
    if state.git.branch and state.git.branch != source.branch:
        raise SetupError(
            f"this project's run is on `{state.git.branch}`, and you are on `{source.branch}`. "
            "Switch back to resume it, or pull its work and `swarm clean --all` to start anew."
        )
    if state.git.branch and not project.upstream.is_dir():
        raise SetupError(f"{project.upstream} is gone. Restore it, or start anew with `swarm clean --all --force`.")
    repository.prepare(source.branch)
    previous = repository.resolve(_USER_REF)
    if source.commit:
        repository.fetch(source.root, source.commit, _USER_REF)
    if not state.git.branch:
        commit = source.commit or repository.commit(repository.tree({}), [], "Start from nothing")
        journal.record(UpstreamCreated(source.branch, commit))
    writer = Writer(repository, journal)
    await writer.recover()
    try:
        if source.commit:
            # After an amended set-up, with nothing of the team's to keep, there is nothing to merge with.
            was_rewritten = previous is not None and not repository.contains(source.commit, previous)
            await writer.land_for_user(source.commit, as_it_is=was_rewritten and not state.git.landings)
    except Refusal as refusal:
        raise SetupError(str(refusal)) from None
    async with writer.transaction() as transaction:
        await transaction.advance("Remove locks that nobody holds")
    return writer
