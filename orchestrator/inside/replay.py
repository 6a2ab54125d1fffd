"""The scripted agent of `swarm rehearse`: redoes commits from the repository's own history."""

from __future__ import annotations

import json
import subprocess

from orchestrator.inside.door import call
from orchestrator.inside.task import QUEUED, finish


def main() -> int:
    request = json.loads(call("show", task=None).splitlines()[-1])
    print(f"Scripted agent, no model: replaying {' '.join(commit[:7] for commit in request['commits'])}", flush=True)
    _git("fetch", "--quiet", "origin", request["ref"])
    _git("checkout", "--quiet", "--force")  # whatever `sandbox.setup` touched
    for commit in request["commits"]:
        # Each file takes the very content that it had then, so nothing depends on a patch's context.
        diff = _git("diff-tree", "-r", "-z", "--no-renames", f"{commit}^", commit, "--", ":(exclude)current_tasks")
        fields = diff.split(b"\0")
        entries = [
            (header.split()[1], header.split()[3], path)
            for header, path in zip(fields[::2], fields[1::2], strict=False)
        ]
        _git("update-index", "-z", "--index-info", input=b"".join(b"%s %s\t%s\0" % entry for entry in sorted(entries)))
    subject = _git("log", "-1", "--format=%s", request["commits"][-1]).strip() or b"Replay"
    trailers = "".join(f"{trailer}\n" for trailer in request["trailers"])
    _git("commit", "--quiet", "--allow-empty", "--file=-", input=b"%s\n\n%s" % (subject, trailers.encode()))
    _git("reset", "--quiet", "--hard")
    _git("clean", "--quiet", "--force", "-d")
    while (status := finish(None)) == QUEUED:
        pass
    return 0 if status == 1 else status  # a refusal is the rehearsal's to deal with, and no failure of the session


def _git(*arguments: str, input: bytes = b"") -> bytes:
    return subprocess.run(["git", *arguments], input=input, stdout=subprocess.PIPE, check=True).stdout
