"""Puts each submodule on its pinned commit, fetched through the door."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress

from orchestrator.inside import workspace
from orchestrator.inside.workspace import Failed, git, quoted, remove, write

GITLINK = "160000"

# So that the project's own `git submodule update` works, and a pull moves the submodules along.
_CONFIG = """\
[core]
    repositoryformatversion = 0
    worktree = ..
[remote "origin"]
    url = {url}
    fetch = +{refs}/tags/*:refs/tags/*
    fetch = +{refs}/pins/*:refs/remotes/origin/*
"""


def refs_of(path: str) -> str:
    """Where the supervisor keeps this submodule's tags and pins."""
    return f"refs/modules/{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def pins_in(listing: str) -> dict[str, str]:
    """By path, from the output of `git ls-files -z --stage`."""
    found = re.findall(f"\0{GITLINK} (\\w+) 0\t([^\0]+)", f"\0{listing}")
    return {path: commit for commit, path in found}


def check_out(pins: dict[str, str], parent: str = "") -> str:
    """Returns the settings that their parent needs."""
    present = {path for path, commit in pins.items() if _check_out(parent + path, commit)}
    if not present:
        return ""
    listed = ("config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    entries = (entry.partition("\n") for entry in git(*listed, check=False, folder=parent or ".").split("\0"))
    names = [key[len("submodule.") : -len(".path")] for key, _, path in entries if path in present]
    sections = (f"[submodule {quoted(name)}]\n    active = true\n    url = {_url()}\n" for name in names)
    return "".join(sections) + "[submodule]\n    recurse = true\n[push]\n    recurseSubmodules = no\n"


def _check_out(folder: str, commit: str) -> bool:
    """False for a commit that the user's copy lacks. Only a rehearsal of old history can ask for one."""
    if not os.path.isdir(f"{folder}/.git") or os.path.islink(f"{folder}/.git"):
        remove(f"{folder}/.git")
    for part in ("objects", "refs"):
        os.makedirs(f"{folder}/.git/{part}", exist_ok=True)
    for name in set(os.listdir(f"{folder}/.git")) - {*workspace.KEPT, "shallow"}:
        remove(f"{folder}/.git/{name}")
    os.makedirs(f"{folder}/.git/refs")
    write(f"{folder}/.git/HEAD", "ref: refs/heads/main\n")
    write(f"{folder}/.git/info/exclude", workspace.setup_output(folder))
    settings = _CONFIG.format(url=_url(), refs=refs_of(folder)) + workspace.lfs_settings()
    write(f"{folder}/.git/config", settings)
    fetch = ("fetch", "--quiet", "--update-shallow", "origin")
    git(*fetch, folder=folder)
    if git("cat-file", "-t", commit, check=False, folder=folder) != "commit":
        try:
            git(*fetch, f"{commit}:refs/remotes/origin/{commit}", folder=folder)
        except Failed as error:
            if "not our ref" not in str(error):
                raise
            remove(folder)
            os.makedirs(folder)
            return False
    git("update-index", "-q", "--refresh", check=False, folder=folder)
    git("checkout", "--quiet", "--force", "--detach", commit, folder=folder)
    git("clean", "--quiet", "--force", "--force", "-d", folder=folder)
    nested = pins_in(git("ls-files", "-z", "--stage", folder=folder))
    write(f"{folder}/.git/config", settings + check_out(nested, f"{folder}/"))
    return True


def present(parent: str = "") -> list[str]:
    """The folders of those that are checked out, nested ones too."""
    found = []
    with suppress(Failed):
        for path in pins_in(git("ls-files", "-z", "--stage", folder=parent or ".")):
            if os.path.lexists(f"{parent}{path}/.git"):
                found += [parent + path, *present(f"{parent}{path}/")]
    return found


def _url() -> str:
    return f"{workspace.url()}/submodules"
