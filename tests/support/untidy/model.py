"""What the branch must hold, and which tasks are done. It imports nothing of swarm's, and never has git merge.

A push asks for every difference between its files and those that its author started from: the latest version of the
branch that it has pulled, with its own accepted pushes on top. How it got there, by a revert, an amend or a reset,
makes no difference. swarm chooses the order of landings and who gets which task. The model says what must follow.
"""

from collections import Counter
from dataclasses import dataclass, field

from tests.support.untidy.files import POISON, File, Tree

LANDED, QUEUED, ACCEPTED = "landed", "queued", "accepted with nothing to land"
USER = 0  # in place of a session's number


class Violation(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise Violation(message)


def proof(task, revision):
    """The file that a task's `verify` looks for."""
    return f"proofs/{task}.{revision}"


def combine(before, after, onto):
    """`onto` with the changes from `before` to `after`, and the names of the files in which they override its own."""
    result, clashes = dict(onto), set()
    for name in {*before, *after}:
        old, new, other = before.get(name), after.get(name), onto.get(name)
        if new in (old, other):
            continue
        if old and new and other:
            parts = list(zip(old, new, other, strict=True))
            result[name] = File(*(theirs if mine == was else mine for was, mine, theirs in parts))
            clashes |= {name for three in parts if len(set(three)) == 3}
        else:
            result[name] = new
            clashes |= {name} if other != old else set()
    return {name: file for name, file in result.items() if file}, clashes


def differences(expected, found):
    names = sorted(name for name in {*expected, *found} if expected.get(name) != found.get(name))
    return "; ".join(f"{name} should be {expected.get(name)}, and is {found.get(name)}" for name in names)


@dataclass(eq=False)
class Push:
    step: int
    session: int
    commit: str
    tree: Tree
    ancestors: set
    pulled: int  # the latest version of the branch that it has
    declared: str | None  # by `task done`
    has_changed_locks: bool
    heard_at: int  # how many versions the branch had
    finishes: dict = field(default_factory=dict)  # task to its revision at the time
    may_finish: dict = field(default_factory=dict)  # those, and any whose lock is missing for an unclear reason
    verdict: str | None = None
    started_from: dict | None = None  # files, once it is accepted
    version: int | None = None  # of the branch, which first held it

    def __str__(self):
        return f"the push of step {self.step} ({self.commit[:7]})"


class Model:
    def __init__(self, tree, tasks, has_suite):
        self.has_suite = has_suite
        self.files, self.versions = tree.files, [tree]
        self.revisions, self.done, self.holders = dict.fromkeys(tasks, 1), set(), {}
        self.pushes, self.counts = [], Counter()
        self._unchecked = []  # accepted at once, while an earlier push of the session's was queued

    def of(self, session):
        return [push for push in self.pushes if push.session == session]

    def held_by(self, session):
        return [task for task, holder in self.holders.items() if holder == session]

    def is_free(self, task):
        return task not in self.holders and task not in self.done

    def claim(self, task, session):
        require(self.holders.get(task) == session or self.is_free(task), f"{task} was given out, and is not free")
        self.holders[task] = session

    def claimed_by_hand(self, push, author):
        """The free tasks for which it brings a lock of its author's for the first time."""
        seen = {lock for other in self.of(push.session) for lock in other.tree.locks.items()}
        new = {task: text for task, text in push.tree.locks.items() if (task, text) not in seen}
        return [task for task, text in new.items() if text.startswith(f"{author} ") and self.is_free(task)]

    def rewrite(self, task):
        self.revisions[task] = self.revisions.get(task, 0) + 1
        self.done.discard(task)

    def read_locks(self, push, ancestors, amended):
        """A push finishes a task by saying so, or by lacking the lock that a commit before it had."""
        for task in self.held_by(push.session):
            lock = self.versions[-1].locks.get(task)
            had, once_had = (any(tree.locks.get(task) == lock for tree in trees) for trees in (ancestors, amended))
            is_missing = task not in push.tree.locks
            is_spent = any(task in other.may_finish and other.verdict == LANDED for other in self.of(push.session))
            is_spent = is_spent or self._is_overruled(task, push)
            if task == push.declared or (is_missing and had and not is_spent):
                push.finishes[task] = self.revisions[task]
            if task == push.declared or (is_missing and (had or once_had)):
                push.may_finish[task] = self.revisions[task]

    def _is_overruled(self, task, push):
        """The removal was refused, and has since landed with the lock put back. A reset to it does not ask again."""
        own = self.of(push.session)
        landed = {commit for other in own if other.verdict == LANDED for commit in other.ancestors}
        return any(task in other.finishes and other.commit in landed & push.ancestors for other in own)

    def land(self, pushes, finished):
        """The gate, or the user, has put these on the branch together. swarm says that `finished` are now done."""
        must, may = set(), set()
        for push in pushes:
            require(push.verdict == QUEUED, f"{push} landed after it had a verdict")
            self.files = self._honour(push)
            push.verdict = LANDED
            for tasks, asked in ((must, push.finishes), (may, push.may_finish)):
                tasks |= {task for task in self.held_by(push.session) if asked.get(task) == self.revisions[task]}
        require(must <= finished <= may, f"{sorted(must)} should be done, and swarm finished {sorted(finished)}")
        self.done |= finished
        self.holders = {task: holder for task, holder in self.holders.items() if task not in finished}
        self.counts["tasks done"] += len(finished)
        require(
            not (red := self._failures(self.files, {task: self.revisions[task] for task in finished})),
            f"a tree landed that fails for {red}",
        )

    def accept(self, push):
        """It was accepted without a landing. So the branch must have all that it asks for."""
        push.verdict = ACCEPTED
        require(not push.finishes, f"{push} was accepted, and did not finish {sorted(push.finishes)}")
        self._unchecked.append(push)
        self.check_accepted()

    def check_accepted(self):
        for push in list(self._unchecked):
            if not any(other.verdict == QUEUED and other.step < push.step for other in self.of(push.session)):
                self._unchecked.remove(push)
                lost = differences(self._honour(push), self.files)
                require(not lost, f"{push} was accepted, and is not on the branch: {lost}")

    def refuse(self, push, message):
        """A refusal needs a cause too, or refusing everything would pass."""
        base = self._started_from(push)
        merged, clashes = combine(base, push.tree.files, self.files)
        if any(other.version and other.commit not in push.ancestors for other in self.of(push.session)):
            clashes |= combine(self.versions[push.pulled].files, push.tree.files, self.files)[1]  # with what it drops
        causes = {
            "conflicts with the branch": ("a conflict", clashes),
            "conflict with the team's": ("a conflict", clashes),
            "this breaks": ("a failing test", self._failures(merged, push.may_finish)),
            "is not done yet": ("a failing verify", self._failures(merged, push.may_finish)),
            "this leaves out": ("a reset", self._leaves_out(push, message)),
            "is protected": ("a protected file", _protected(base) != _protected(push.tree.files)),
            "at the gate already": ("a full queue", sum(p.verdict == QUEUED for p in self.of(push.session)) >= 8),
            "": ("a lock", _is_about_locks(message) and push.has_changed_locks),
        }
        cause, holds = next(found for words, found in causes.items() if words in message)
        require(holds, f"{push} was refused without cause: {message}")
        push.verdict = f"refused for {cause}"

    def check_branch(self, tree):
        self.versions.append(tree)
        wrong = differences(self.files, tree.files)
        require(not wrong, f"the branch is wrong: {wrong}")
        require(set(tree.locks) == set(self.holders), f"{sorted(self.holders)} are held, {sorted(tree.locks)} locked")

    def _started_from(self, push):
        files = self.versions[push.pulled].files
        for other in self.of(push.session):
            if other.step < push.step and other.version is not None and other.version > push.pulled:
                files, _ = combine(other.started_from, other.tree.files, files)
        return files

    def _honour(self, push):
        """The branch's files with this push."""
        if any(other.step > push.step and other.version is not None for other in self.of(push.session)):
            return self.files  # a later push has overtaken it
        push.started_from, push.version = self._started_from(push), len(self.versions)
        files, clashes = combine(push.started_from, push.tree.files, self.files)
        require(not clashes, f"{push} was accepted, though someone else has changed {sorted(clashes)} in another way")
        return files

    def _failures(self, files, finishing):
        """With the gate on, the suite and the `verify` of every finished task must keep passing."""
        needed = [*finishing.items(), *((task, self.revisions[task]) for task in self.done if self.has_suite)]
        missing = [task for task, revision in needed if proof(task, revision) not in files]
        return missing + [POISON] * (self.has_suite and POISON in files)

    def _leaves_out(self, push, message):
        named = message.split("this leaves out ")[-1][:7]
        return not any(commit.startswith(named) for commit in push.ancestors)


def _protected(files):
    return {name: file for name, file in files.items() if name.endswith((".json", ".yaml"))}


def _is_about_locks(message):
    return any(words in message for words in ("is held by", "is already done", "belongs to", "tasks at most"))
