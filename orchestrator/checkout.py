"""The user's own repository. swarm reads it, adds one remote, and changes nothing else."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import git

from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.project import work_tree
from orchestrator.text import last_lines, one_line

REMOTE = work_tree.REMOTE
MIN_GIT = (2, 38)


class Checkout:
    def __init__(self, folder: Path) -> None:
        if (found := git.Git().version_info[:2]) < MIN_GIT:
            raise SetupError(f"git {found[0]}.{found[1]} is too old. Install {MIN_GIT[0]}.{MIN_GIT[1]} or later.")
        status, top, error = git.Git(work_tree.out_of_shields(folder)).rev_parse(
            "--show-toplevel", with_extended_output=True, with_exceptions=False
        )
        if status:
            cause = "" if "not a git repository" in error else f" ({one_line(last_lines(error, 1))})"
            raise SetupError(f"{folder} is not in a git work tree{cause}. Go to your project, or run `git init`.")
        self.root = Path(top)
        self.git = git.Git(top)
        self.git.update_environment(GIT_OPTIONAL_LOCKS="0")

    def branch(self) -> str:
        if not (ref := self.git.symbolic_ref("--quiet", "HEAD", with_exceptions=False)):
            raise SetupError("HEAD is detached, and swarm works on a branch. Run `git switch -c NAME`.")
        return str(ref).removeprefix("refs/heads/")

    def head(self) -> str | None:
        return str(self.git.rev_parse("--quiet", "--verify", "HEAD", with_exceptions=False)) or None

    def has(self, commit: str) -> bool:
        """Whether some branch or tag of the user's contains this commit."""
        return bool(self.git.for_each_ref("--contains", commit, "refs/heads", "refs/tags", with_exceptions=False))

    def uncommitted(self) -> list[str]:
        entries = self.git.status("--porcelain", "-z", "--no-renames").split("\0")
        return [entry[3:] for entry in entries if entry]

    def differs_from_head(self, path: str) -> bool:
        return bool(self.git.status("--porcelain", "--ignored", "--", f":(literal){path}"))

    def is_on(self, branch: str) -> bool:
        return bool(self.git.symbolic_ref("--quiet", "HEAD", with_exceptions=False) == f"refs/heads/{branch}")

    def last_shared(self, branch: str, pushed: str) -> str | None:
        """The newest commit that HEAD has in common with the team's branch, by a push or by a pull."""
        names = (f"{name}^{{commit}}" for name in (pushed, f"refs/remotes/{REMOTE}/{branch}"))
        known = [name for name in names if self.git.rev_parse("--quiet", "--verify", name, with_exceptions=False)]
        return (known and self.git.merge_base("HEAD", *known, with_exceptions=False)) or None

    def has_changed(self, path: str, since: str | None) -> bool:
        """Committed or not."""
        if since is None:
            return (self.root / path).exists()
        return self.differs_from_head(path) or bool(self.git.diff_tree("-r", since, "HEAD", "--", f":(literal){path}"))

    @contextmanager
    def exported(self) -> Iterator[Path]:
        """HEAD's files and no others: what is uncommitted or ignored is where secrets are."""
        with tempfile.TemporaryDirectory() as scratch:
            (files := Path(scratch, "files")).mkdir()
            if self.head():
                index = {"GIT_INDEX_FILE": f"{scratch}/index"}
                self.git.read_tree("HEAD", env=index)
                self.git.checkout_index("--all", f"--prefix={files}/", env=index)
            yield files

    def has_ever_held(self, path: Path) -> bool:
        return bool(self.head() and self.git.rev_list("-1", "--full-history", "HEAD", "--", f":(literal){path}"))

    def check_usable(self, config: Config) -> None:
        """Refuse what sandboxes would get only a part of."""
        if self.git.rev_parse("--is-shallow-repository") == "true":
            raise SetupError("this is a shallow clone, and merges need history. Run `git fetch --unshallow`.")
        if self.git.rev_parse("--show-object-format") != "sha1":
            raise SetupError("this repository uses SHA-256 ids, which swarm cannot serve. Use a SHA-1 copy of it.")
        if not self.head():
            return
        is_partial = self.git.config("--get-regexp", r"^remote\..*\.promisor$", with_exceptions=False)
        if is_partial and self.git.rev_list("--objects", "--quiet", "--missing=print", "HEAD"):
            raise SetupError("this is a partial clone, and agents need every file. Clone it again without --filter.")
        if config.sandbox.kind == "kubernetes":
            self._check_whole_in_a_cluster(config)

    def _check_whole_in_a_cluster(self, config: Config) -> None:
        """Only this repository's own commits and tags are sent there."""
        link = re.search(r"^160000 .*\t(.*)", self.git.ls_tree("-r", "HEAD"), re.M)
        large = self.git.ls_files(":(attr:filter=lfs)").partition("\n")[0]
        for key, path, what in (("submodules", link and link[1], "a submodule"), ("lfs", large, "in Git LFS")):
            if path and key not in config.without:
                raise SetupError(
                    f"{one_line(path)} is {what}, and swarm cannot send its content to Kubernetes. Use Docker or "
                    f"bubblewrap, or set `without: [{key}]` in swarm.yaml if agents can do without it."
                )

    def add_remote(self, upstream: Path, branch: str, through: str = "") -> None:
        """`through` is a shell command that runs its arguments where the upstream is."""
        if (url := self._remote_url()) and not url.endswith(f"{upstream.parent.name}/{upstream.name}"):
            raise SetupError(f"the remote `{REMOTE}` points to {url}. Free the name: `git remote rename {REMOTE} NEW`.")
        # Never absolute for a moment: a `swarm status` would mend that meanwhile, and git would refuse one of the two.
        is_relative = not through and upstream == self.root / work_tree.REMOTE_URL
        for key, value in (
            ("url", work_tree.REMOTE_URL if is_relative else str(upstream)),
            ("fetch", f"+refs/heads/*:refs/remotes/{REMOTE}/*"),
            ("tagOpt", "--no-tags"),  # it has only copies of the user's tags, and not all of those
            ("prune", "false"),  # which would drop the copies of other work trees' teams
            ("pruneTags", "false"),
        ):
            self.git.config("--replace-all", f"remote.{REMOTE}.{key}", value)
        work_tree.set_pushed_branch(self.root, branch)
        for service in ("upload", "receive"):
            key, value = f"remote.{REMOTE}.{service}pack", f"{through} git {service}-pack"
            self.git.config(
                *(("--replace-all", key, value) if through else ("--unset-all", key)), with_exceptions=False
            )
        if is_relative:
            work_tree.make_remote_relative(self.root)

    def remove_remote(self, upstream: Path) -> None:
        work_tree.forget_team(self.root)
        if work_tree.branches_of_other_teams(self.root):
            self.forget_shared()
        elif self._remote_url() in (str(upstream), work_tree.REMOTE_URL):
            self.git.remote("remove", REMOTE)
            work_tree.forget_relative_remote(self.root)

    def fetch_shared(self, branch: str) -> None:
        """Puts a copy of the team's branch in .git/, where no `git clean` reaches. Nothing depends on it."""
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
        self.git.fetch(*options, REMOTE, f"refs/heads/{branch}", with_exceptions=False)

    def forget_shared(self) -> None:
        """Removes that copy, for a job that is put away with its own."""
        others = [f"refs/remotes/{REMOTE}/{branch}" for branch in work_tree.branches_of_other_teams(self.root)]
        for ref in self.git.for_each_ref("--format=%(refname)", f"refs/remotes/{REMOTE}/").splitlines():
            if ref not in others:
                self.git.update_ref("--no-deref", "-d", ref)

    def set_shared_aside(self, branch: str) -> str | None:
        """Keeps that copy from the next fetch, if no branch of the user's has it. Returns its new name."""
        ref = f"refs/remotes/{REMOTE}/{branch}"
        if not (commit := self.git.rev_parse("--quiet", "--verify", ref, with_exceptions=False)) or self.has(commit):
            return None
        name = f"{REMOTE}/earlier-{commit[:7]}"
        self.git.update_ref(f"refs/{name}", commit)
        self.git.update_ref("-d", ref)
        return name

    def _remote_url(self) -> str:
        return str(self.git.config("--get", f"remote.{REMOTE}.url", with_exceptions=False))
