"""git across the network. Unlike the upstream's own git, it has the user's settings, such as a proxy."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from orchestrator.config.follow import Follow
from orchestrator.errors import SetupError
from orchestrator.forge import Forge, ForgeError
from orchestrator.forge.protocol import GitRemote
from orchestrator.text import last_lines, one_line
from orchestrator.upstream.lfs import MAX_POINTER_BYTES, LfsStore, pointers_among
from orchestrator.upstream.repository import Repository

MAX_SECONDS = 600

_OBJECTS_AT_ONCE = 500
_FOLLOWED = "refs/swarm/followed"
_FETCHED = "refs/swarm/fetched"
_QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
_ABOUT_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def fetch_followed(root: Path, repository: Repository, follow: Follow, forge: Forge | None) -> str:
    """Through the user's own remote, as `git fetch` would. In a cluster there is none, and the forge stands in."""
    if follow.remote in _git(root, "remote").splitlines():
        tracking = f"refs/remotes/{follow.ref}"
        _git(root, "fetch", *_QUIETLY, "--", follow.remote, f"+refs/heads/{follow.branch}:{tracking}")
        repository.fetch(root, tracking, _FOLLOWED)
        return repository.git("rev-parse", _FOLLOWED)
    if forge and (commit := fetch_branch(repository, forge, follow.branch)):
        return commit
    raise SetupError(f"`follow: {one_line(follow.ref)}` names no remote of this repository. See `git remote`.")


def fetch_branch(repository: Repository, forge: Forge, branch: str) -> str | None:
    """None if the forge has no such branch."""
    remote, folder, ref = forge.remote(), repository.git.directory, f"refs/heads/{branch}"
    rows = (row.split("\t") for row in _git(folder, "ls-remote", "--", remote.url, ref, env=remote.env).splitlines())
    commit = next((commit for commit, name in rows if name == ref), None)
    if commit and repository.kind_of(commit) != "commit":
        _git(folder, "fetch", *_QUIETLY, "--", remote.url, f"+{ref}:{_FETCHED}", env=remote.env)
    return commit


def push_branch(repository: Repository, forge: Forge, commit: str, branch: str) -> None:
    """It is never forced."""
    remote, options = forge.remote(), ("--quiet", "--no-verify", "--no-follow-tags", "--no-signed")
    _send_lfs_files(repository, remote, commit)
    _git(repository.git.directory, "push", *options, "--", remote.url, f"{commit}:refs/heads/{branch}", env=remote.env)


def _send_lfs_files(repository: Repository, remote: GitRemote, commit: str) -> None:
    """Those of the commit's history that only the upstream has. The forge says which of them it lacks."""
    store = LfsStore(repository.git.directory)
    if not (added := store.added()):
        return
    small = ("--objects", "--no-object-names", f"--filter=blob:limit={MAX_POINTER_BYTES + 1}")
    wanted = set(pointers_among(repository, repository.git("rev-list", *small, commit).split()).values()) & added
    # The address is set here, since git-lfs would otherwise take it from a .lfsconfig that an agent can write.
    settings = [word for key in ("url", "pushurl") for word in ("-c", f"lfs.{key}={remote.url}/info/lfs")]
    settings += ["-c", f"lfs.storage={store.folder}", "-c", "lfs.locksverify=false"]
    for start in range(0, len(wanted), _OBJECTS_AT_ONCE):
        some = sorted(wanted)[start : start + _OBJECTS_AT_ONCE]
        _git(repository.git.directory, *settings, "lfs", "push", "--object-id", remote.url, *some, env=remote.env)


def _git(folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
    """With no terminal, so that it never asks for a password."""
    variables = {name: value for name, value in os.environ.items() if name not in _ABOUT_ANOTHER_REPOSITORY}
    name = next(word for word in arguments if word != "-c" and "=" not in word)
    variables |= {"GIT_TERMINAL_PROMPT": "0", **({"GIT_DIR": "."} if env else {}), **(env or {})}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=variables,
            input=b"",
            capture_output=True,
            timeout=MAX_SECONDS,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise ForgeError(f"git {name} took over {MAX_SECONDS} s.", is_passing=True) from None
    if done.returncode:
        said = one_line(last_lines(done.stderr.decode(errors="replace"), 4), 400)
        raise ForgeError(f"git {name} failed: {said}", is_passing="couldn't find remote ref" not in said)
    return os.fsdecode(done.stdout)
