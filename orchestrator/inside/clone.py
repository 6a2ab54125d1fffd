"""Makes the workspace what a clone of the project is at home: with its submodules, LFS files and git set-up."""

from __future__ import annotations

import os
import shutil

from orchestrator.inside import conversions, setup_git, submodules, workspace
from orchestrator.inside.workspace import Failed, git, own_file, read, write

UNFIT = 78  # the exit status of a sandbox that lacks something which every session needs


class Unfit(Failed):
    pass


def prepare(commit: str, without: list[str], clean_at: str = "") -> None:
    previous = read(own_file("commit")).strip()
    write(own_file("without"), " ".join(without))
    try:
        workspace.check_out(os.environ["SWARM_BRANCH"], commit, clean_at)
        listing = git("ls-files", "-z", "--stage")
        pins = {} if "submodules" in without else submodules.pins_in(listing)
        settings = submodules.check_out(pins)
    except Failed as error:
        if "git-lfs" in str(error) and not shutil.which("git-lfs"):
            raise Unfit(
                "this project has files in Git LFS, and the sandbox has no git-lfs. Install it in the image, or under "
                "/usr if there is none. If agents can do with pointer files, set `without: [lfs]` in swarm.yaml."
            ) from None
        raise
    write(own_file("submodules"), "\0".join(submodules.present() if settings else []))
    if settings:
        write(".git/config", read(".git/config") + settings)
    conversions.after_checkout(listing, previous)
    setup_git.restore()


def setup_done(mark: str) -> None:
    workspace.setup_done(mark)
    setup_git.keep()


def start_over() -> None:
    """Back to HEAD's files, and the ignored ones."""
    for folder in (".", *workspace.submodule_folders()):
        git("reset", "--quiet", "--hard", folder=folder)
        git("clean", "--quiet", "--force", "--force", "-d", folder=folder)
