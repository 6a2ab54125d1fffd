"""A real supervisor beside the model. Each verdict and each move of the branch is held to the model."""

import random
import time
from itertools import groupby

from orchestrator.journal import events as ev
from orchestrator.journal.store import read_events, read_state
from tests.support.team import CHECKS, PATIENCE
from tests.support.untidy.files import POISON, File, Trees, text_of
from tests.support.untidy.model import ACCEPTED, LANDED, QUEUED, USER, Model, Push, proof, require

AGENTS, TASKS = 3, 40


def task_list(revisions):
    """Each `verify` waits while the gate is held, as the suite does."""
    wait = CHECKS["build"]
    return [{"id": task, "verify": f"{wait}; test -e {proof(task, revision)}"} for task, revision in revisions.items()]


class World:
    def __init__(self, team, seed):
        self.team, self.chance, self.step = team, random.Random(seed), 0
        self.trees, self.amended = Trees(team.environment), {}  # each amended commit to the one that it replaced
        self.has_suite = seed % 4 == 0  # a sandbox for every landing takes most of the time
        self.is_held, self.ended = False, set()
        self._events, self._queue, self._ever_queued, self._pushing = 0, {}, set(), None
        tasks = {f"t{number}": 1 for number in range(1, TASKS + 1)}
        files = {f"src/f{n}": text_of(f"f{n}", File(f"src/f{n}", "100644", "top", "bottom")) for n in range(3)}
        team.configure(
            agents=AGENTS,
            tasks=task_list(tasks),
            tests=[CHECKS] if self.has_suite else [],
            files=files | {"checks/sound.sh": f"! test -e {POISON}\n"},
            gate={"wait": "0.001s", "reruns": 2, "enabled": self.has_suite, "build_on_queued": False},
            agent={"stall": "2h"},
            budget={"sessions": 10**6, "no_progress": 10**6},
            attempts=1000,
            memory=False,
        )
        self.root = first = team.git("rev-parse", "HEAD")
        self.model, self._versions = Model(self.trees.read(team.root, first), tasks, self.has_suite), {first: 0}
        self.state = None

    @property
    def is_holding(self):
        return self.is_held and (self.team.stage / "holding").exists()

    def settle(self, condition=lambda: True):
        """Follows the journal until swarm has nothing left to do, so that a seed takes the same course each time."""
        deadline, ref = time.monotonic() + PATIENCE, self.team.project.upstream / "refs/heads/main"
        while True:
            is_holding = self.is_holding
            self.state = state = read_state(self.team.project.journal, self.state)
            self._follow()
            waiting = {push.session for push in self._queue.values()}
            is_quiet = is_holding or (not self._queue and state.tests.is_measured)
            is_released = self.ended.isdisjoint(set(self.model.holders.values()) - waiting)
            is_read = state.events == self._events and ref.read_text().strip() == state.git.tip
            if is_quiet and is_released and is_read and condition():
                break
            require(self.team.process.poll() is None, f"the run ended:\n{self.team.output[-2000:]}")
            require(time.monotonic() < deadline, f"swarm never came to rest, with {len(self._queue)} pushes queued")
            time.sleep(0.01)
        done = {task for task in state.backlog.tasks if state.is_done(task)}
        require(done == self.model.done, f"{sorted(self.model.done)} are done, and swarm says {sorted(done)}")

    def push(self, clone, command, declared=None):
        """Runs a command that pushes, and returns the verdict that it was given at once."""
        model, sent = self.model, clone.folder / ".git/sent"
        sent.unlink(missing_ok=True)
        done = clone.run(command, check=False)
        clone.said = done.stdout
        clone.note_head()
        if not sent.exists() or not sent.read_text():
            return f"not sent: {clone.said.strip()}"
        push = self._pushing = self._describe(clone, sent.read_text().split()[1], declared)
        answer = ACCEPTED if done.returncode == 0 else QUEUED if "Queued: " in clone.said else "refused"
        last = next(reversed(model.of(clone.session)), None)
        earlier = [p for p in model.of(clone.session) if p.commit == push.commit and p.may_finish == push.may_finish]
        wanted = model.claimed_by_hand(push, clone.name)
        if clone.session == USER and answer == ACCEPTED and ("Landed" in clone.said or "Queued" in clone.said):
            push.verdict = QUEUED
            model.pushes.append(push)
            if "Queued" in clone.said:  # it waits for the team's next verdict
                self.team.release_the_gate()
                self.is_held = False
                self.settle(lambda: push.verdict == LANDED)
        self._follow()
        if push in model.pushes:
            judged = [p for p in earlier if p in self._ever_queued and p.finishes == push.finishes]
            is_repeat = last in earlier and last.heard_at == push.heard_at and last.verdict == "refused for a lock"
            require(not is_repeat, f"{last} was refused, and is now queued")
            require(not judged or clone.session == USER, f"{push} was queued again")
        elif answer == QUEUED:
            is_waiting = any(p.commit == push.commit and p.verdict == QUEUED for p in model.of(clone.session))
            require(is_waiting, f"{push} is said to be queued, and is not")
            model.counts["asked again"] += 1
        elif last in earlier and last in self._ever_queued:
            is_same = last.verdict == LANDED if answer == ACCEPTED else last.verdict.startswith("refused")
            require(is_same, f"{last} was {last.verdict}, and now hears: {clone.said}")
            model.counts["asked again"] += 1
        elif answer == "refused" and any(p in self._ever_queued and p.verdict.startswith("ref") for p in earlier):
            model.counts["asked again"] += 1
        else:
            is_unchanged = last in earlier and last.heard_at == len(model.versions) == push.heard_at
            was_refused = is_unchanged and last.verdict == "refused for a lock"
            require(not was_refused or answer == "refused", f"{last} was refused, and now hears: {clone.said}")
            model.pushes.append(push)
            model.accept(push) if answer == ACCEPTED else model.refuse(push, clone.said)
        if push in self._ever_queued or push.verdict == ACCEPTED:
            require(set(wanted) <= set(model.held_by(clone.session)), f"{push} did not get {wanted}, which were free")
        self._pushing = None
        self.settle()
        return push.verdict or f"{answer} again"

    def _describe(self, clone, commit, declared):
        ancestors, amended = clone.ancestors(commit), set()
        for old in ancestors:
            while (old := self.amended.get(old)) and old not in amended:
                amended.add(old)
        pulled = max(self._versions.get(commit, 0) for commit in ancestors | amended)
        tree, parted = self.trees.read(clone.folder, commit), max(self._versions.get(c, 0) for c in ancestors)
        own = [other.tree for other in self.model.of(clone.session) if other.version]
        has_changed_locks = any(tree.locks != start.locks for start in (self.model.versions[parted], *own[-1:]))
        push = Push(
            self.step,
            clone.session,
            commit,
            tree,
            ancestors,
            pulled,
            declared,
            has_changed_locks,
            len(self.model.versions),
        )
        shared = {*self._versions, *(other.commit for other in self.model.of(clone.session))}
        trees = [
            [self.trees.known[c] for c in commits if c in self.trees.known]
            for commits in (ancestors & shared, ancestors | amended)
        ]
        self.model.read_locks(push, *trees)
        return push

    def _follow(self):
        events = list(read_events(self.team.project.journal, self._events))
        self._events += len(events)
        for _, together in groupby(events, key=lambda pair: pair[0]):
            self._apply([event for _, event in together])

    def _apply(self, events):
        """Events that were recorded at once."""
        model, landed, finished, tip = self.model, [], set(), None
        for event in events:
            match event:
                case ev.PushQueued(session, commit):
                    push = self._pushing
                    require(push and push.verdict is None, f"{commit[:7]} was queued, and nobody pushed it")
                    require(commit not in self._queue, f"{commit[:7]} is in the queue twice")
                    push.verdict, self._queue[commit] = QUEUED, push
                    model.pushes.append(push)
                    self._ever_queued.add(push)
                case ev.PushLanded(_, commit):
                    require(commit in self._queue, f"{commit[:7]} landed, and was not queued")
                    landed.append(self._queue.pop(commit))
                case ev.PushRefused(_, commit, message) if commit in self._queue:
                    model.refuse(self._queue.pop(commit), message)
                case ev.UserPushed() if self._pushing:
                    landed.append(self._pushing)
                case ev.TaskDone(task):
                    finished.add(task)
                case ev.Claimed(task, session):
                    model.claim(task, session)
                case ev.Released(task, session):
                    require(session in self.ended, f"{task} was taken from a session that is running")
                    del model.holders[task]
                case ev.BranchMoved(commit):
                    tip = commit
        model.land(landed, finished)
        if tip:
            self._versions[tip] = len(model.versions)
            model.check_branch(self.trees.read(self.team.project.upstream, tip))
        model.check_accepted()
