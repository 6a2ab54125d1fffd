"""`task`: an agent's short way to claim, finish and hand over work."""

from __future__ import annotations

import json
import os
import subprocess
import sys

from orchestrator.inside.door import Refused, call

USAGE = """\
task list                  open tasks, the best to take first, and who holds the others
task show [ID]             all that is known about a task
task claim [ID]            take a task (the best one, if you name none) and pull the branch
task done [ID]             remove the lock, push your commits, and print the gate's verdict
task release [ID] [-m WHY] give a task back; commits that did not land are saved for the next session
task add TEXT [--verify COMMAND] [--after ID]...
                           add a task for someone else
task note TEXT             leave a note for later sessions
task news                  what swarm has to tell you, such as that the budget is nearly spent
task busy MINUTES          announce a long, silent command, so that it is not taken for a stall

`task done` exits 0 when the work has landed, 1 when it is refused, and 75 while it is queued: run it again."""

QUEUED = 75


class BadCall(Exception):
    pass


def main() -> int:
    command, *words = sys.argv[1:] or ["--help"]
    if command in ("help", "-h", "--help") or words in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    try:
        return _perform(command, words)
    except BadCall:
        print(USAGE, file=sys.stderr)
        return 2
    except (Refused, OSError) as error:
        print(f"task {command}: {error}")
        return 1


def _perform(command: str, words: list[str]) -> int:
    if command == "list" and not words:
        print(call("list"))
    elif command == "show":
        print(call("show", task=" ".join(words) or None))
    elif command == "claim":
        return claim(" ".join(words) or None)
    elif command == "done":
        return done(" ".join(words) or None)
    elif command == "release":
        reason = " ".join(_take(words, "-m"))
        print(call("release", task=" ".join(words) or None, reason=reason))
    elif command == "add":
        verify, after = _take(words, "--verify"), _take(words, "--after")
        print(call("add", description=_text(words), verify=" && ".join(verify) or None, after=after))
    elif command == "note":
        print(call("note", text=_text(words)))
    elif command == "news" and not words:
        print(call("news") or "Nothing new.")
    elif command == "hook":  # how an agent CLI asks for the news
        if news := call("news"):
            print(json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": news}}))
    elif command == "busy" and len(words) == 1 and words[0].removesuffix("m").isdecimal():
        call("busy", seconds=60 * int(words[0].removesuffix("m")))
    else:
        raise BadCall
    return 0


def claim(name: str | None) -> int:
    print(call("claim", task=name), flush=True)
    pulled = _git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", os.environ["SWARM_BRANCH"])
    if pulled.returncode:
        print(f"The task is yours, but `git pull` needs your attention:\n{pulled.stdout}")
    return 0


def done(name: str | None) -> int:
    changes = _git("status", "--porcelain", "--", ":/", ":(top,exclude)current_tasks").stdout.splitlines()
    if edited := [line for line in changes if not line.startswith("??")]:
        print("\n".join(["Not pushed: commit or discard these changes first.", *edited[:10]]))
        return 1
    if changes:
        print("\n".join(["These files are not committed, so the gate will not see them:", *changes[:10]]))
    return finish(name)


def finish(name: str | None) -> int:
    """Commit the lock's removal, push, and print the verdict."""
    held = call("held", task=name)
    if held["lock"] is None:
        print(f"{held['task']} is already done.")
        return 0
    lock = f":(top,literal){held['lock']}"
    subject = f"Done: {held['task']}"
    if _git("rm", "--quiet", "--force", "--", lock).returncode == 0:
        _git("commit", "--quiet", "--no-verify", "--message", subject, "--", lock)

    # The option says what the lock's removal says, and holds even if the lock never reached this clone.
    pushed = _git("push", f"--push-option=done={held['task']}", "origin", f"HEAD:refs/for/{os.environ['SWARM_BRANCH']}")
    lines = pushed.stdout.splitlines()
    print("\n".join([line[8:].rstrip() for line in lines if line.startswith("remote: ")] or lines))
    if pushed.returncode == 0:
        return 0
    if any(line.startswith(" ! ") and line.endswith("(queued)") for line in lines):
        return QUEUED
    # The claim stands, so its lock comes back: a later plain `git push` must not say "done" again.
    is_only_the_lock = (
        _git("diff", "--quiet", "HEAD~", "HEAD", "--", ":/", ":(top,exclude)current_tasks").returncode == 0
    )
    if is_only_the_lock and _git("log", "-1", "--format=%s").stdout.strip() == subject:
        _git("reset", "--quiet", "--keep", "HEAD~")
    return 1


def _git(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def _take(words: list[str], option: str) -> list[str]:
    """Remove each `option VALUE` from the words, and return the values."""
    values = []
    while option in words:
        position = words.index(option)
        if position == len(words) - 1:
            raise BadCall
        values.append(words[position + 1])
        del words[position : position + 2]
    return values


def _text(words: list[str]) -> str:
    if not words:
        raise BadCall
    return " ".join(words)
