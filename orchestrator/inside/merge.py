"""In one of the gate's sandboxes: merges with the repository's drivers, mergiraf and the commands for lock files."""

from __future__ import annotations

import binascii
import os
import shlex
import shutil
import subprocess

from orchestrator.inside.check_commands import Commands
from orchestrator.inside.workspace import git, own_file, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SYNTAX_PROGRAM = "mergiraf"

_SYNTAX_DRIVER = f"{SYNTAX_PROGRAM} merge --git %O %A %B --path-name=%P"


def merge(job: dict[str, Any], environment: dict[str, str]) -> dict[str, Any]:
    """Gives the content of every path that was asked for, or of none."""
    commands, has_syntax = Commands(environment), bool(shutil.which(SYNTAX_PROGRAM, path=environment["PATH"]))
    git("fetch", "--quiet", "--no-tags", "origin", job["theirs"], job["partial"])
    git("reset", "--quiet", "--hard")  # the set-up may have rewritten a lock file
    settings = ["user.name=swarm", "user.email=swarm@swarm.invalid", "merge.directoryRenames=false"]
    if job["uses_syntax"] and has_syntax:
        write(own_file("attributes"), "* merge=swarm-syntax\n")  # the repository's own attributes come before these
        settings += [f"core.attributesFile={own_file('attributes')}", f"merge.swarm-syntax.driver={_SYNTAX_DRIVER}"]
    options = [word for setting in settings for word in ("-c", setting)]
    status = commands.run(["git", *options, "merge", "--no-commit", "--no-ff", job["theirs"]])

    for commit, paths in ((job["partial"], job["resolved"]), ("HEAD", job["regenerate"])):
        if paths:
            git("--literal-pathspecs", "checkout", commit, "--", *paths)
    unmerged = set(git("diff", "--name-only", "-z", "--diff-filter=U").split("\0"))
    is_merged = status in (0, 1) and os.path.exists(".git/MERGE_HEAD") and unmerged.isdisjoint(job["paths"])
    is_merged = is_merged and all(_regenerate(commands, *each) for each in job["regenerate"].items())
    return {"files": {path: _staged(path) for path in job["paths"] if is_merged}, "has_syntax": has_syntax}


def _regenerate(commands: Commands, path: str, command: str) -> bool:
    """From the branch's version. If that stays as it is, the push's change would be lost."""
    if commands.failure_of(f"cd {shlex.quote('./' + os.path.dirname(path))} || exit\n{command}"):
        return False
    git("--literal-pathspecs", "add", "--force", "--", path)
    return bool(git("--literal-pathspecs", "diff", "--cached", "--name-only", "--diff-filter=M", "HEAD", "--", path))


def _staged(path: str) -> str:
    content = subprocess.run(["git", "cat-file", "blob", f":0:{path}"], stdout=subprocess.PIPE, check=True).stdout
    return binascii.b2a_base64(content, newline=False).decode()
