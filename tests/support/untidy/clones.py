"""What a scripted agent, or the user, does to a clone with ordinary git. Each step returns what it did."""

from tests.support.team import shell, write
from tests.support.untidy.files import LOCKS, POISON, File, text_of

MAX_FILES = 10


class Clone:
    def __init__(self, name, session, folder, environment, remote, world):
        self.name, self.session, self.folder, self.remote = name, session, folder, remote
        self._environment, self._world, self._chance = environment, world, world.chance
        self.heads, self.said = [], ""
        self.note_head()

    def run(self, command, check=True):
        """Each step has an author date of its own, as it would at the pace of real work."""
        date = {"GIT_AUTHOR_DATE": f"{1_700_000_000 + 60 * self._world.step} +0000"}
        return shell(command, self.folder, self._environment | date, check)

    def git(self, *arguments, check=True):
        return self.run(["git", *arguments], check)

    def note_head(self):
        self.head = self.git("rev-parse", "HEAD").stdout.strip()
        self.tree = self._world.trees.read(self.folder, self.head)
        self.heads += [self.head] if self.head not in self.heads else []

    def ancestors(self, commit):
        return set(self.git("rev-list", commit).stdout.split())

    def commit(self, files, message, *options):
        write(self.folder, files)
        self.run(f"git add -A && git commit -q --allow-empty -m '{message}' {' '.join(options)}")
        self.note_head()
        return message

    def change(self):
        message = f"Work: {self._edit()}" + (f", {self._edit()}" if self._chance.random() < 0.25 else "")
        return self.commit({}, message)

    def poison(self):
        return self.commit({POISON: ""}, "Break the suite")

    def amend(self):
        if self.head == self._world.root:
            return None
        old, what = self.head, self._edit() if self._chance.random() < 0.8 else "reword"
        self.commit({}, f"Work: amended to {what}", "--amend")
        self._world.amended[self.head] = old
        return f"commit --amend: {what}"

    def revert(self, *which):
        if not (recent := self.git("log", "-3", "--no-merges", "--min-parents=1", "--format=%h %s", *which).stdout):
            return None
        commit, subject = self._chance.choice(recent.splitlines()[: self._chance.choice([1, 3])]).split(" ", 1)
        return f"revert {commit} ({subject})" + self._join("revert", "--no-edit", commit)

    def reset(self):
        target = self._chance.choice(["HEAD~", "HEAD~", "HEAD~2", f"{self.remote}/main", *self.heads[-3:-1]])
        if self.git("reset", "-q", "--hard", target, check=False).returncode:
            return None
        self.note_head()
        return f"reset --hard {target[:11]}"

    def squash(self):
        if self.git("reset", "-q", "--soft", "HEAD~2", check=False).returncode:
            return None
        self.commit({}, "Work: squashed")
        return "reset --soft HEAD~2, and commit"

    def fetch(self):
        self.git("fetch", "-q", self.remote)
        return "fetch"

    def merge(self, other=None):
        """By default the branch as it was last fetched, which makes criss-cross merges, or an own earlier commit."""
        other = other or self._chance.choice([f"{self.remote}/main"] * 3 + [self._chance.choice(self.heads[-6:])])
        return f"merge {other[:11]}" + self._join("merge", "--no-edit", other)

    def pull(self):
        return "pull" + self._join("pull", "--no-rebase", "--no-edit", self.remote, "main")

    def rebase(self):
        self.fetch()
        if is_stuck := self.git("rebase", f"{self.remote}/main", check=False).returncode:
            self.git("rebase", "--abort")
        self._drop_copies()
        return "pull --rebase" + (", aborted" if is_stuck else "")

    def _edit(self):
        names = [name for name, file in self.tree.files.items() if (self.folder / file.path).exists()]
        sources = [name for name in names if self.tree.files[name].path.startswith("src/")]
        kinds = ["add"] * 3 * (len(sources) < MAX_FILES) + ["top", "bottom", "rename", "chmod", "delete"] * bool(
            sources
        )
        kind, word = self._chance.choice(kinds), f"{self._world.step}{self._chance.choice('abcdefghijklmnop')}"
        if kind == "add":
            self._put(f"f{word}", File(f"src/f{word}", "100644", "top", "bottom"))
            return f"add f{word}"
        # Work goes back to the newest files, so that it undoes and clashes with what was pushed lately.
        sources.sort(key=lambda name: (len(name), name))
        name = self._chance.choice(sources[-self._chance.choice([2, MAX_FILES]) :])
        file = self.tree.files[name]
        (self.folder / file.path).unlink()
        changed = {
            "top": file._replace(top=word),
            "bottom": file._replace(bottom=word),
            "rename": file._replace(path=f"src/{self._chance.choice(['', 'lib/'])}{name}-{word}"),
            "chmod": file._replace(mode="100755" if file.mode == "100644" else "100644"),
        }
        if kind in changed:
            self._put(name, changed[kind])
        return f"{kind} {name}"

    def _put(self, name, file):
        write(self.folder, {file.path: text_of(name, file)})
        (self.folder / file.path).chmod(int(file.mode[-3:], 8))

    def _join(self, *arguments):
        """Runs a command that merges. A conflict is resolved by taking one side's version of each path."""
        conflicts = []
        if self.git(*arguments, check=False).returncode:
            conflicts = self.git("diff", "--name-only", "--diff-filter=U").stdout.split()
            side = self._chance.choice(["--ours", "--theirs"])
            for path in conflicts:
                stand_by = "HEAD" if side == "--ours" or arguments[0] == "revert" else "MERGE_HEAD"
                if self.git("checkout", stand_by, "--", path, check=False).returncode:
                    self.git("rm", "-qf", "--", path)
            self.git("commit", "-q", "--no-edit", check=False)
        self._drop_copies()
        return f", resolving {' '.join(conflicts)}" if conflicts else ""

    def _drop_copies(self):
        """A merge that misses a rename leaves two copies of a file."""
        self.note_head()
        if copies := [name for name in self.tree.files if name.startswith("src/")]:
            self.commit(dict.fromkeys(copies), "Remove a second copy")

    def lock(self, task):
        return self.commit({f"{LOCKS}{task}.txt": f"{self.name} at step {self._world.step}\n"}, f"Claim {task} by hand")

    def unlock(self, task):
        return self.commit({f"{LOCKS}{task}.txt": None}, f"Remove the lock of {task}")
