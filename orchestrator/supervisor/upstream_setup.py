"""Brings the upstream into being, or into step with the journal."""

from orchestrator.errors import Refusal, SetupError
from orchestrator.journal.events import UpstreamCreated
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.project import Project
from orchestrator.project.work_tree import branch_tip
from orchestrator.supervisor.run_spec import RunSpec, StartingPoint
from orchestrator.terminal import Say, say
from orchestrator.upstream import filters
from orchestrator.upstream.home import take_from_home
from orchestrator.upstream.recovery import starting_commit
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.tags import copy_tags
from orchestrator.upstream.user_commits import EARLIER_USER_REF, USER_REF, rewrite_notice
from orchestrator.upstream.writer import Writer

_LATER_REF = "refs/swarm/later"
_CAUGHT_UP = (
    "Note: the journal was behind the team's branch, and has caught up. All landed work is kept. What else it missed, "
    "such as spending and which tasks were done, is forgotten, so check your limits before you run again."
)


async def open_upstream(project: Project, journal: Journal, source: StartingPoint, say: Say = say) -> Writer:
    """Commits that the user has made, amended or dropped since the last run are taken in, as if pushed."""
    state, repository = journal.state, Repository(project.upstream)
    _adopt_branch(project, journal)
    if state.git.branch and state.git.branch != source.branch:
        raise SetupError(
            f"this project's run is on `{state.git.branch}`, and you are on `{source.branch}`. "
            "Switch back to resume it, or start another job here with `swarm new`."
        )
    if state.git.branch and not project.upstream.is_dir():
        raise SetupError(f"{project.upstream} is gone. Restore it, or start anew with `swarm clean --all --force`.")
    repository.prepare(source.branch)
    previous = repository.resolve(USER_REF)
    if source.commit:
        repository.fetch(source.root, source.commit, USER_REF)
    if not state.git.branch:
        commit = source.commit or repository.commit(repository.tree({}), [], "Start from nothing")
        journal.record(UpstreamCreated(source.branch, commit))
    if previous and not repository.resolve(EARLIER_USER_REF):
        repository.move(EARLIER_USER_REF, previous, None)
    writer = await resume_upstream(project, journal, say)
    try:
        is_new = source.commit and await writer.land_for_user(source.commit, is_branch_tip=True)
    except Refusal as refusal:
        raise SetupError(str(refusal)) from None
    if is_new and state.git.user_merges[-1].is_rewrite:
        say(rewrite_notice(repository, state.git.user_merges[-1]))
    async with writer.transaction() as transaction:
        await transaction.advance("Remove locks that nobody holds")
    return writer


def complete_upstream(repository: Repository, state: State, run_spec: RunSpec) -> None:
    """With what a clone needs beside the branch: tags, submodules and the content of LFS files."""
    source, config = run_spec.source, run_spec.settings.config
    copy_tags(repository, source.root, source.branch, prune=source.commit is not None)
    home = source.work_tree or source.root
    named = take_from_home(repository, home, state.git.tip, config.without)
    if source.commit and (later := branch_tip(home, source.branch)) and repository.outside(state.git.tip, [later]):
        repository.fetch(home, later, _LATER_REF)  # a rehearsal starts earlier, and works its way there
        named |= take_from_home(repository, home, later, config.without)
    filters.remember(repository, named)  # and no longer those that the user has removed
    for name, pattern in filters.closed(repository, config.allow_filters).items() if not run_spec.is_errand else ():
        run_spec.say(f"Note: {filters.notice(name, pattern)}")


async def resume_upstream(project: Project, journal: Journal, say: Say) -> Writer:
    """For an upstream that has its branch, whatever the journal has lost."""
    _adopt_branch(project, journal)
    repository, known = Repository(project.upstream), journal.state.git.tip
    if repository.kind_of(known) != "commit":
        raise SetupError(
            f"{project.upstream} lacks {known[:12]}, which the journal has as its last commit. Restore or copy "
            f"{project.state.name}/ again, or move {project.journal.name}* out of it to go on from what the branch has."
        )
    writer = Writer(repository, journal)
    await writer.recover()
    if journal.state.git.tip != known:
        say(_CAUGHT_UP)
    return writer


def upstream_head(project: Project) -> tuple[str, str] | None:
    """The team's branch and its commit, as the upstream has them."""
    git = Repository(project.upstream).git
    found = git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", ok=(0, 128)).split("\n")
    return (found[1].removeprefix("refs/heads/"), found[0]) if len(found) == 2 else None


def _adopt_branch(project: Project, journal: Journal) -> None:
    """A journal that is lost or empty starts where the branch did."""
    if not journal.state.git.branch and (head := upstream_head(project)):
        branch, tip = head
        journal.record(UpstreamCreated(branch, starting_commit(Repository(project.upstream), tip)))
