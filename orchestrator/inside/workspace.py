"""Puts the workspace on a commit, whatever state the last session left it in, and runs `sandbox.setup`."""

from __future__ import annotations

import os
import subprocess
from contextlib import suppress

# When one of these changes, `sandbox.setup` runs again.
MANIFESTS = (
    *(
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements*.txt",
        "requirements/*.txt",
        "constraints*.txt",
        "Pipfile",
    ),
    *(
        "package.json",
        "Cargo.toml",
        "go.mod",
        "go.sum",
        "Gemfile",
        "composer.json",
        "pom.xml",
        "*.gradle",
        "*.gradle.kts",
    ),
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "pylock*.toml"),
)
_NOTES = ("PROGRESS", "DECISIONS")
MAX_FILES_NAMED = 500
MAX_PACK_FILES = 150
MAX_LOOSE_SAMPLE = 27
KEPT = ("objects", "index", "lfs")  # of `.git`, from one session to the next

# `git push` sends HEAD from any branch. The second line serves `git push origin <branch>`: it is written as a pattern
# because git skips a pattern whose destination is taken, where two plain lines would be an error.
_CONFIG = """\
[core]
    repositoryformatversion = 0
    logAllRefUpdates = true
    untrackedCache = true
[remote "origin"]
    url = {url}
    fetch = "+refs/heads/{branch}:refs/remotes/origin/{branch}"
    push = "HEAD:refs/for/{branch}"
    push = "refs/heads*/{branch}:refs/for*/{branch}"
[branch "{branch}"]
    remote = origin
    merge = "refs/heads/{branch}"
[pack]
    window = 0
    threads = 1
[pull]
    rebase = false
[push]
    followTags = false
[maintenance]
    auto = false
"""

_LFS = """\
[filter "lfs"]
    process = git-lfs filter-process
    required = true
[lfs]
    url = {url}/lfs
    pushurl = {url}/lfs
    locksverify = false
"""

_IDENTITY = """\
[user]
    name = {name}
    email = {name}@swarm.invalid
[core]
    editor = true
[init]
    defaultBranch = main
[http "{url}"]
    extraHeader = Authorization: Bearer {token}
    proxy =
"""


class Failed(Exception):
    pass


def own_file(name: str) -> str:
    return os.path.join(os.environ["HOME"], ".swarm", name)


def write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    remove(path)
    with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(text)


def read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8", errors="surrogateescape") as file:
        return file.read()


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def url() -> str:
    return f"{os.environ['SWARM_DOOR']}/git"


def quoted(text: str) -> str:
    """As git reads a string in its settings, its attributes and a list of paths."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def git(
    *arguments: str,
    index: str | None = None,
    check: bool = True,
    input: str = "",
    folder: str = ".",
    may_lock: bool = False,
) -> str:
    """git for swarm's own steps: with swarm's token, and without the agent's settings or hooks."""
    environment = {
        "PATH": os.environ["PATH"],
        "GIT_DIR": ".git",
        "GIT_WORK_TREE": ".",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_OPTIONAL_LOCKS": "1" if may_lock else "0",
        "GIT_TERMINAL_PROMPT": "0",
        **({"GIT_INDEX_FILE": index} if index else {}),
    }
    settings = [f"http.extraHeader=Authorization: Bearer {os.environ['SWARM_TOKEN']}", f"core.hooksPath={os.devnull}"]
    settings += ["user.name=swarm", "user.email=swarm@swarm.invalid"]
    settings += ["submodule.recurse=false", "fetch.recurseSubmodules=no"]
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, input=os.fsencode(input), capture_output=True)
    if check and done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        answer = [line[8:].strip() for line in lines if line.startswith("remote: ")]
        raise Failed(f"git {arguments[0]} failed: {' '.join(answer or lines)}")
    return os.fsdecode(done.stdout).strip()


def configure(branch: str) -> None:
    """Make `.git` a repository with swarm's settings. Commits and refs stay."""
    if os.path.islink(".git") or os.path.isfile(".git"):
        remove(".git")
    for folder in (".git/objects", ".git/refs"):
        os.makedirs(folder, exist_ok=True)
    if not os.path.isfile(".git/HEAD"):
        write(".git/HEAD", f"ref: refs/heads/{branch}\n")
    write(".git/info/exclude", setup_output("."))
    write(".git/config", _CONFIG.format(url=url(), branch=branch.replace('"', '\\"')) + lfs_settings())


def lfs_settings() -> str:
    return "" if "lfs" in read(own_file("without")).split() else _LFS.format(url=url())


def send_lfs_files(commit: str) -> None:
    """Before a push. The hook of git-lfs does the same, but only where no other hook has taken its place."""
    if os.path.isdir(".git/lfs/objects") and lfs_settings():
        git("lfs", "push", "origin", commit)


def submodule_folders() -> list[str]:
    """As of the last checkout, nested ones too."""
    folders = read(own_file("submodules")).split("\0")
    return [folder for folder in folders if folder and os.path.lexists(f"{folder}/.git")]


def check_out(branch: str, commit: str, clean_at: str = "") -> None:
    """Only objects and ignored files survive: no branch, stash, hook or half-done rebase.

    `clean_at` is the commit that the index and the files are known to match. It saves looking at every file.
    """
    configure(branch)
    for name in set(os.listdir(".git")) - set(KEPT):
        remove(f".git/{name}")
    configure(branch)
    tracking = f".git/refs/remotes/origin/{branch}"
    if previous := read(own_file("commit")):  # tells the upstream what need not be sent again
        write(tracking, previous)
    _fetch_with_tags(f"+{commit}:refs/remotes/origin/{branch}")
    if _needs_repacking():
        git("repack", "--quiet", "-d", "--geometric=2", check=False)
    if not (clean_at and _switched(branch, clean_at, commit)):
        git("update-index", "-q", "--refresh", check=False)  # so that unchanged files keep their times
        git("checkout", "--quiet", "--force", "--no-track", "-B", branch, commit)
    git("clean", "--quiet", "--force", "--force", "-d")
    os.makedirs("current_tasks", exist_ok=True)
    write(own_file("commit"), f"{commit}\n")


def _switched(branch: str, old: str, new: str) -> bool:
    try:
        git("read-tree", "-m", "-u", old, new)
    except Failed:  # such as for an ignored file that is in the way
        return False
    git("update-ref", f"refs/heads/{branch}", new)
    return True


def _fetch_with_tags(refspec: str) -> None:
    """The tags are remembered as one file, since writing thousands of refs anew would take seconds."""
    if known := read(own_file("tags")):
        write(".git/packed-refs", known)
    git("fetch", "--quiet", "--no-tags", "--prune", "origin", refspec, "+refs/tags/*:refs/tags/*")
    if os.path.isdir(".git/refs/tags"):
        git("pack-refs")
    if (packed := read(".git/packed-refs")) != known:
        write(own_file("tags"), packed)


def leave_out_locks() -> None:
    """Make the tree a published clone's, in the index and HEAD too, where a lint may look for files."""
    if not any(name.endswith(".txt") for name in os.listdir("current_tasks")):
        with suppress(OSError):
            os.rmdir("current_tasks")
    elif git("rm", "--force", "--ignore-unmatch", "--", ":(glob)current_tasks/*.txt"):
        git("update-ref", "HEAD", git("commit-tree", git("write-tree"), "-p", "HEAD", "-m", "Leave out the locks"))


def forget_claims(branch: str, before: str | None = None) -> None:
    """Leave a reviewer the code alone: what agents say of it is in the notes, the locks and the commit messages.

    The code `before` a change under review becomes the only parent.
    """
    words = ("-r", "--quiet", "--ignore-unmatch", "--", "current_tasks", *(f"agent_notes/{n}.md" for n in _NOTES))
    parent: tuple[str, ...] = ()
    if before:
        index = ".git/before"
        git("fetch", "--quiet", "--no-tags", "origin", before)
        git("read-tree", before, index=index)
        git("rm", "--cached", "--force", *words, index=index)
        parent = ("-p", git("commit-tree", git("write-tree", index=index), "-m", "Before the change"))
    git("rm", *words)
    version = git("describe", "--tags", "--abbrev=0", check=False)
    commit = git("commit-tree", git("write-tree"), *parent, "-m", "The code under review")
    for ref in (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"):
        git("update-ref", ref, commit)
    _keep_nearest_tag(version, commit)
    for trace in (".git/logs", ".git/FETCH_HEAD", own_file("commit")):
        remove(trace)


def _keep_nearest_tag(name: str, commit: str) -> None:
    """The tags lead to the history, but a build may need one for its version."""
    remove(".git/packed-refs")
    remove(".git/refs/tags")
    if name:
        git("tag", "--annotate", "--message=The nearest tag", "--", name, commit)


def _needs_repacking() -> bool:
    """As git itself guesses it: from the number of packs, and from one of the 256 folders of loose objects."""
    folders = {".git/objects/pack": MAX_PACK_FILES, ".git/objects/17": MAX_LOOSE_SAMPLE}
    return any(os.path.isdir(folder) and len(os.listdir(folder)) > limit for folder, limit in folders.items())


def introduce(name: str, token: str) -> None:
    """Let plain git, in any clone, commit as this agent and get through the door."""
    write(os.path.join(os.environ["HOME"], ".gitconfig"), _IDENTITY.format(name=name, url=url(), token=token))


def pending_setup(command: str | None) -> str | None:
    """A mark to pass to `setup_done` afterwards, if the set-up has yet to run on these manifests."""
    if not command:
        return None
    manifests = git("ls-files", "--stage", "--", *(f":(glob)**/{name}" for name in MANIFESTS))
    pins = (git("rev-parse", "HEAD", check=False, folder=folder) for folder in submodule_folders())
    mark = "\n".join([command, manifests, *pins])
    return None if read(own_file("setup")) == mark else mark


def setup_done(mark: str) -> None:
    """What the set-up made is from now on ignored, so that it is not cleaned away, committed or rescued."""
    for folder in (".", *submodule_folders()):
        _ignore_untracked(folder)
    write(own_file("setup"), mark)


def setup_output(folder: str) -> str:
    """The patterns that ignore it, in the workspace or a submodule."""
    return read(_setup_output_file(folder))


def _setup_output_file(folder: str) -> str:
    return own_file("setup-output" if folder == "." else f"setup-output-in/{folder}/.patterns")


def _ignore_untracked(folder: str) -> None:
    untracked = ("ls-files", "-z", "--others", "--exclude-standard")
    made = git(*untracked, folder=folder).split("\0")
    if len(made) > MAX_FILES_NAMED:
        made = git(*untracked, "--directory", "--no-empty-directory", folder=folder).split("\0")
    patterns = ["/" + "".join(c if c.isalnum() or c == "/" else f"\\{c}" for c in path) for path in made if path]
    ignored = setup_output(folder) + "".join(f"{pattern}\n" for pattern in patterns)
    exclude = git("rev-parse", "--git-path", "info/exclude", folder=folder)
    for path in (_setup_output_file(folder), os.path.join(folder, exclude)):
        write(path, ignored)
