"""Chooses each step from the seed: who acts, and what they do."""

import json
import re
from collections import Counter

from tests.support.untidy.clones import Clone
from tests.support.untidy.files import LOCKS, POISON
from tests.support.untidy.model import USER, Violation, proof, require
from tests.support.untidy.world import AGENTS, World, task_list

AGENT_STEPS = {
    "change": 22,
    "amend": 8,
    "revert": 7,
    "reset": 4,
    "squash": 1,
    "poison": 1,
    "fetch": 3,
    "merge": 5,
    "pull": 5,
    "rebase": 4,
    "push": 25,
    "claim_by_hand": 3,
    "claim": 0.5,
    "finish_by_hand": 1.5,
    "finish": 1,
    "end_session": 0.7,
}
USER_STEPS = {"change": 5, "revert_own": 2, "pull": 2, "push": 1, "edit_tasks": 1}


class Run:
    def __init__(self, team, seed):
        self.team, self.seed, self.log, self.kinds = team, seed, [], Counter()
        self.world = World(team, seed)
        self.model, self.chance = self.world.model, self.world.chance
        self.puppets = {}

    def play(self, steps):
        """Returns how often each verdict was given. A violation names the seed, and lists the steps."""
        try:
            self._start()
            while self.world.step < steps:
                self._step()
            if self.world.is_held:
                self.log.append("     the gate is released")
                self.toggle_gate()
            self._check_a_fresh_clone()
        except Exception as error:
            again = f"make untidy ARGS='--seed {self.seed} --seeds 1 --steps {steps}'"
            lines = [*self.log, f"Seed {self.seed}, step {self.world.step}: {error}", f"To repeat it: {again}"]
            raise Violation("\n".join(lines)) from error
        return Counter(push.verdict for push in self.model.pushes) + self.model.counts

    def _start(self):
        team = self.team.start()
        self.agents = [self._join(session) for session in range(1, AGENTS + 1)]
        for setting in (("user.name", "User"), ("user.email", "user@example.invalid")):
            team.git("config", *setting)
        self.user = self._watched(Clone("user", USER, team.root, team.environment, "swarm", self.world))
        self.actor = self.agents[0]
        self.world.settle()

    def _join(self, session):
        puppet = self.puppets[session] = self.team.puppet(session)
        return self._watched(
            Clone(f"session {session}", session, puppet.workspace, puppet.environment, "origin", self.world)
        )

    def _watched(self, clone):
        """A hook tells which commit was sent, since `task done` makes one and may take it back."""
        hook = clone.folder / ".git/hooks/pre-push"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text('#!/bin/sh\nread -r line; printf %s "$line" > .git/sent\n')
        hook.chmod(0o755)
        return clone

    def _step(self):
        chance, world = self.chance, self.world
        if chance.random() < 0.3 or self.actor not in self.agents:  # each does a few things in a row
            self.actor = chance.choices([*self.agents, self.user], [1] * AGENTS + [0.4])[0]
        clone, weights = self.actor, USER_STEPS if self.actor is self.user else AGENT_STEPS
        if chance.random() < (0.05 if world.is_held or world.has_suite else 0.025):
            kind = "toggle_gate"
        elif world.is_held and not world.has_suite and not world.is_holding and clone is not self.user:
            kind = "finish"  # so that there is a check for other pushes to queue behind
        elif "Refused" in clone.said and chance.random() < 0.7:
            kind = "follow_remedy"
        elif "Queued" in clone.said and chance.random() < 0.2:
            kind = "ask_again"
        else:
            kind = chance.choices(list(weights), list(weights.values()))[0]
        world.step += 1
        self.log.append(f"{world.step:4} {clone.name}: {kind}")
        if what := getattr(self, kind)(clone) if hasattr(self, kind) else getattr(clone, kind)():
            self.log[-1] = f"{world.step:4} {clone.name} [{clone.head[:7]}]: {what}"
            self.kinds[kind] += 1
        else:  # it made no sense here
            world.step -= 1
            self.log.pop()

    def toggle_gate(self, _=None):
        self.team.release_the_gate() if self.world.is_held else self.team.hold_the_gate()
        self.world.is_held = not self.world.is_held
        self.world.settle()
        return "(the gate's tests are held up)" if self.world.is_held else "(the gate's tests go on)"

    def push(self, clone, command=None, declared=None):
        command = command or ("git push swarm main" if clone is self.user else "git push")
        clone.last_push = command, declared
        return f"{command}: {self.world.push(clone, command, declared)}"

    def ask_again(self, clone):
        return self.push(clone, *clone.last_push)

    def follow_remedy(self, clone):
        said, clone.said = clone.said, ""
        if self.chance.random() < 0.15:
            return self.ask_again(clone)
        if named := re.search(r"`git merge --no-edit (\w+)`", said):
            return clone.merge(named[1])
        if "conflict" in said or clone is self.user:
            return clone.pull()
        if POISON in clone.tree.files:
            return clone.commit({POISON: None}, "Mend the suite")
        clone.pull()
        paths = [path for path in clone.git("ls-tree", "--name-only", "origin/main").stdout.split() if path != "src"]
        clone.git("restore", "--source=origin/main", "--staged", "--worktree", "--", *paths)
        return clone.commit({}, "Pull, and put back all but the sources")

    def claim_by_hand(self, clone):
        return clone.lock(self._some_task()) if len(self.model.held_by(clone.session)) < 3 else None

    def claim(self, clone):
        if len(self.model.held_by(clone.session)) >= 3:
            return None
        task = self._some_task()
        is_free = self.model.is_free(task) or task in self.model.held_by(clone.session)
        said = clone.run(["task", "claim", task], check=False)
        require((said.returncode == 0) == is_free, f"task claim {task} says: {said.stdout}")
        self.world.settle()
        return f"task claim {task}" + (f", {clone.merge('origin/main')}" if is_free else ": refused")

    def finish_by_hand(self, clone):
        if not (tasks := [task for task, text in clone.tree.locks.items() if self._is_own(clone, task, text)]):
            return None
        task = self.chance.choice(tasks)
        return clone.commit(self._proof(task) | {f"{LOCKS}{task}.txt": None}, f"Finish {task} by hand")

    def finish(self, clone):
        if not (tasks := self.model.held_by(clone.session)):
            return self.end_session(clone)
        task = self.chance.choice(tasks)
        clone.commit(self._proof(task), f"Work on {task}")
        return self.push(clone, f"task done {task}", task)

    def end_session(self, clone):
        if not self.world.state.tests.is_measured or sum(map(self.model.is_free, self.model.revisions)) < 2:
            return None  # the next one would not start
        self.world.ended.add(clone.session)
        self.puppets[clone.session].exit()
        self.agents[self.agents.index(clone)] = self._join(len(self.puppets) + 1)
        self.world.settle()
        return f"exit, and session {len(self.puppets)} starts"

    def revert_own(self, user):
        return user.revert("--author=User", "--grep=^Work")

    def edit_tasks(self, user):
        """Adds a task, or gives one another check, whether it is open, held or done."""
        model, new = self.model, f"t{len(self.model.revisions) + 1}"
        task = self.chance.choice([new, self._some_task(), *sorted(model.done)[-2:]])
        user.pull()
        model.rewrite(task)
        listed = task_list(model.revisions)
        user.commit({"feature_list.json": json.dumps(listed, indent=2)}, f"Rewrite {task}")
        verifies = [entry["verify"] for entry in listed]
        self.world.settle(lambda: [task.verify for task in self.world.state.backlog.tasks.values()] == verifies)
        return f"pull, rewrite {task}, {self.push(user)}"

    def _some_task(self):
        """Mostly one of the first that are open, so that agents race for it."""
        free = [task for task in self.model.revisions if self.model.is_free(task)]
        return self.chance.choice([*free[:2] * 3, *sorted(self.model.holders)[:2], *sorted(self.model.done)[:1]])

    def _is_own(self, clone, task, text):
        return task in self.model.held_by(clone.session) or text.startswith(f"{clone.name} ")

    def _proof(self, task):
        return {proof(task, self.model.revisions[task]): ""} if self.chance.random() < 0.85 else {}

    def _check_a_fresh_clone(self):
        folder = self.team.stage / "fresh"
        self.team.git("clone", "-q", str(self.team.project.upstream), str(folder))
        tip = self.team.git("-C", str(folder), "rev-parse", "HEAD")
        self.model.check_branch(self.world.trees.read(folder, tip))
