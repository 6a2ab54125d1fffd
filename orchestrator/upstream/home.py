"""What a checkout needs beside its commit, from the user's repository: submodules and the content of LFS files."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.inside.submodules import GITLINK
from orchestrator.project import work_tree
from orchestrator.text import one_line
from orchestrator.upstream import filters, lfs
from orchestrator.upstream.attributes import attribute_of
from orchestrator.upstream.repository import Change, Repository
from orchestrator.upstream.submodules import SubmoduleStore


def take_from_home(repository: Repository, home: Path, commit: str, without: Collection[str]) -> dict[str, str]:
    """Refuses a commit of which sandboxes would get only a part. Returns the filters that it names."""
    files, store = repository.files(commit), SubmoduleStore(repository)
    pins = [(path, pin) for path, (mode, pin) in files.items() if mode == GITLINK and "submodules" not in without]
    pins = list(store.copy_from(home, pins))
    named = filters.filters_in(repository, files)
    if "lfs" not in without and (pins or lfs.FILTER in named):
        contents = lfs.LfsStore(repository.git.directory)
        teams = (home / work_tree.REMOTE_URL / "lfs",)  # for a scratch upstream, such as `swarm shell`'s
        copies = (home / path for path, _ in pins if (home / path / ".git").exists())
        contents.read_from([*map(work_tree.lfs_store, (home, *copies)), *teams])
        _check_lfs(contents, repository, "", commit, files)
        for path, pin in pins:
            _check_lfs(contents, store.repository, f"{path}/", pin, store.repository.files(pin))
    filters.remember(repository, filters.remembered(repository) | named)
    return named


def problem_with(repository: Repository, config: Config, tip: str, commit: str, work: Sequence[Change]) -> str | None:
    """Why the user could not check out these changes of an agent's, or must not get them."""
    if problem := filters.problem_with(repository, config.allow_filters, tip, commit, work):
        return problem
    edited = {change.path: (change.mode, change.after) for change in work if change.after}
    if lfs.FILTER not in filters.remembered(repository) and lfs.FILTER in filters.filters_in(repository, edited):
        return "this starts to use Git LFS, which every clone would then need. Only the user may, so `task ask`."
    if "lfs" not in config.without and lfs.FILTER in filters.remembered(repository):
        contents = lfs.LfsStore(repository.git.directory)
        blobs = {path: blob for path, (_, blob) in edited.items()}
        if path := contents.first_missing(repository, _under_lfs(repository, commit, blobs)):
            return f"{one_line(path)} is in Git LFS, and its content was not sent. Run `task done`, which sends it."
    return None


def _check_lfs(
    contents: lfs.LfsStore, repository: Repository, folder: str, commit: str, files: Mapping[str, tuple[str, str]]
) -> None:
    blobs = {path: blob for path, (_, blob) in files.items()}
    if path := contents.first_missing(repository, _under_lfs(repository, commit, blobs)):
        where = f" in {one_line(folder)}" if folder else ""
        raise SetupError(
            f"{one_line(folder + path)} is in Git LFS, and your repository lacks its content. Run `git lfs fetch --all`"
            f"{where}, or set `without: [lfs]` in swarm.yaml if agents can do with pointer files."
        )


def _under_lfs(repository: Repository, commit: str, blobs: Mapping[str, str]) -> dict[str, str]:
    found = attribute_of(repository, commit, "filter", blobs)
    return {path: blob for path, blob in blobs.items() if found[path] == lfs.FILTER}
