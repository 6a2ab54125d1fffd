"""`make chaos`: a seeded soak of the real supervisor, with scripted agents and the stand-in model, under random faults.

The project lies on a small file system of its own, in a private mount namespace, so that it can be filled.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from docker.errors import APIError

from orchestrator.journal import events as ev
from orchestrator.sandbox import docker, engine
from orchestrator.sandbox.choose import sweep
from orchestrator.views.follower import Follower
from tests.support.leftovers import leftovers
from tests.support.standin import CUT, HANG_UP, KEY, Failure, StandIn
from tests.support.team import CHECKS, SWARM, Team, shell

DISK = "256m"
PATIENCE = 300  # seconds without a new event
CALL_USD = 20 * 1000 / 1e6  # the stand-in reports 20 tokens of output
WEIGHTS = {
    "kill the supervisor": 2,
    "kill a container": 7,
    "freeze a container": 5,
    "cut the door": 3,
    "fail the provider": 7,
    "fill the disk": 1,
}

# Every twentieth task first tries to land a file that breaks the suite.
AGENT = """
set -e
curl -sf "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" > /dev/null \\
    -d "{\\"model\\": \\"m\\", \\"max_tokens\\": 20, \\"messages\\": [\\"$SWARM_TASK\\", $SWARM_SESSION]}"
land() { git add --all; git commit -qm "$SWARM_TASK"; until task done; do [ $? = 75 ] || return 1; done; }
mkdir -p done; echo "$SWARM_SESSION" > "done/$SWARM_TASK"
case $SWARM_TASK in *[02468]0) touch poison; land && exit; rm poison;; esac
land
"""


class Soak:
    def __init__(self, folder, standin, client, options):
        self.team, self.standin, self.client, self.options = Team(folder), standin, client, options
        self.chance, self.cap = random.Random(options.seed), options.tasks * CALL_USD / 3
        self.faults, self.violations, self.tips, self.ends = Counter(), [], [], Counter()
        self.process, self.output = None, tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.team.environment["ANTHROPIC_API_KEY"] = KEY
        tasks = [{"id": f"task-{number}", "tests": "checks/sound.sh"} for number in range(1, options.tasks + 1)]
        self.configure(tasks=tasks, files={"checks/sound.sh": "! [ -e poison ]\n"})

    def configure(self, **extra):
        self.team.configure(
            AGENT,
            "docker",
            agents=self.options.agents,
            agent={"api": "anthropic", "model": "m", "base_url": self.standin.url},
            prices={"m": {"input": 0, "output": 1000}},
            budget={"usd": self.cap, "sessions": 10**6, "no_progress": 10**6},
            sandbox={"min_free": "4m", "env": {}},
            tests=[CHECKS],
            attempts=100,
            **extra,
        )

    def run(self):
        """Faults are spread over the tasks, to last as long as the work does. Each kind comes at least once."""
        kinds = [*WEIGHTS, *self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=self.options.faults)][
            : self.options.faults
        ]
        self.chance.shuffle(kinds)
        follower, seen, since = Follower(self.team.root), 0, time.monotonic()
        while self.keep_running():
            time.sleep(self.chance.uniform(0.1, 0.6))
            state = follower.look()
            self.tips += (
                self.team.git("ls-remote", str(self.team.project.upstream), "main", check=False).split()[:1]
                if state.git.tip
                else []
            )
            if state.events > seen:
                seen, since = state.events, time.monotonic()
            elif time.monotonic() - since > PATIENCE:
                self.violations.append(f"nothing happened for {PATIENCE} s")
                return
            is_due = self.faults.total() / self.options.faults < (len(state.backlog.done) + self.options.agents) / (
                0.85 * self.options.tasks
            )
            is_at_work = state.goal.state == "pursuing" and state.team.open_sessions and self.team.project.address()
            if kinds and is_due and is_at_work and getattr(self, kinds[-1].replace(" ", "_"))() is not False:
                self.faults[kinds.pop()] += 1
        self.violations += [f"the work ended before {len(kinds)} of the faults"] if kinds else []

    def keep_running(self):
        """As a user would: run again after any end but a whole one, and raise the budget when that was the reason."""
        if self.process and (status := self.process.poll()) is not None:
            self.ends[status] += 1
            self.check_spend()
            is_over = status == 0 and not any(session.kept_at for session in self.team.state.team.sessions.values())
            if is_over or self.ends.total() > 2 * self.options.faults + 10:
                return False
            if status == 3 and self.team.state.goal.state == "budget-limited":
                self.cap *= 2
                self.configure()
        if not self.process or self.process.returncode is not None:
            self.process = subprocess.Popen(
                [SWARM, "run"], cwd=self.team.root, env=self.team.environment, stdout=self.output, stderr=self.output
            )
        return True

    def kill_the_supervisor(self):
        self.process.kill()
        self.process.wait()

    def kill_a_container(self):
        return self.to_a_container(self.client.api.kill)

    def freeze_a_container(self):
        return self.to_a_container(self.client.api.pause)

    def to_a_container(self, action):
        ours = {"label": f"{docker.PROJECT_LABEL}={self.team.project.id}", "status": "running"}
        with suppress(APIError, IndexError):
            action(self.chance.choice(self.client.api.containers(filters=ours))["Id"])
            return True
        return False

    def cut_the_door(self):
        with suppress(FileNotFoundError, AttributeError):
            door = Path(self.team.project.address().socket)
            away = door.rename(door.with_suffix(".away"))
            time.sleep(self.chance.choice([0.3, 1, 1, 7]))
            away.rename(door)
            return True
        return False

    def fail_the_provider(self):
        limit = Failure(429, "slow down", headers={"retry-after": 1})
        self.standin.mishaps.append(
            self.chance.choice([Failure(500, "oops"), Failure(529, "overloaded"), limit, CUT, HANG_UP])
        )

    def fill_the_disk(self):
        filler = self.team.stage / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        time.sleep(self.chance.uniform(1, 4))
        filler.unlink()

    def check_spend(self):
        if (charged := self.team.state.spending.usd) > self.cap + 1e-9:
            self.violations.append(f"${charged:.2f} was spent under a cap of ${self.cap:.2f}")

    def faults_of_a_fresh_clone(self):
        """Read and run here, so that it rests on nothing that swarm has recorded or cached."""
        with tempfile.TemporaryDirectory() as folder:
            clone, environment = Path(folder), self.team.environment
            if (
                cloned := shell(["git", "clone", "-q", str(self.team.project.upstream), "."], clone, environment, False)
            ).returncode:
                return [cloned.stdout]
            commands = ["git fsck --strict --no-dangling", "sh checks/sound.sh"]
            failing = [command for command in commands if shell(command, clone, environment, check=False).returncode]
            work = [f"done/task-{number}" for number in range(1, self.options.tasks + 1)]
            return failing + [f"{path} is missing" for path in work if not (clone / path).is_file()]

    def check(self):
        team, state = self.team, self.team.state
        self.output.seek(0)
        output, events = self.output.read(), team.events(object)
        line = team.upstream("rev-list", "--first-parent", "--reverse", "main").split()
        places = {commit[:7]: place for place, commit in enumerate(line)}
        adding = Counter(
            team.upstream(
                "log", "--first-parent", "-m", "--format=", "--name-only", "main", "--", "done", "poison"
            ).split()
        )
        acknowledged = re.findall(r"Landed on main as (\w{7})\. (task-\d+) is done", team.logs())
        finished = Counter(event.task for event in events if isinstance(event, ev.TaskDone))
        order = [places.get(tip[:7], -1) for tip in self.tips]
        callers, holders, twice = {}, {}, []
        for _, _, body in self.standin.requests:
            task, session = json.loads(body)["messages"]
            twice += [task] if session < callers.get(task, 0) else []
            callers[task] = session
        for event in events:
            if isinstance(event, ev.Claimed) and holders.setdefault(event.task, event.session) != event.session:
                twice.append(event.task)
            elif isinstance(event, ev.Released | ev.TaskDone):
                del holders[event.task]
        faults = {
            "the goal was not achieved": state.goal.state != "achieved" and state.goal.reason,
            "no landing was acknowledged": not acknowledged,
            "an acknowledged landing is not on the branch": [
                task for commit, task in acknowledged if commit not in places
            ],
            "a task did not land exactly once": [
                name for name in state.backlog.tasks if (finished[name], adding[f"done/{name}"]) != (1, 1)
            ],
            "the branch moved backwards": -1 in order or order != sorted(order),
            "a landed tree is red": adding["poison"],
            "a fresh clone fails": self.faults_of_a_fresh_clone(),
            "a task had two holders": twice,
            "the provider was paid more than was charged": self.standin.answered * CALL_USD > state.spending.usd + 1e-9,
            "something is left": team.locks() + leftovers(team, "docker"),
            "swarm printed a traceback": re.findall(r"Traceback.*?\n\S.*?\n", output, re.S)[:3],
        }
        self.violations += [f"{name}: {found}"[:500] for name, found in faults.items() if found]
        done, sessions = len(state.backlog.done), len(state.team.sessions)
        print(f"{done} tasks done in {sessions} sessions; {len(acknowledged)} acknowledged.")
        print(f"Runs by exit status: {dict(self.ends)}. ${state.spending.usd:.2f} charged, of ${self.cap:.2f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "agents": 16, "tasks": 500, "faults": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--on", help=argparse.SUPPRESS)
    options, began = parser.parse_args(), time.monotonic()
    if not options.on:
        with tempfile.TemporaryDirectory() as folder:
            private = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
            return subprocess.call(
                [*private, sys.executable, "-m", "tests.support.chaos", *sys.argv[1:], "--on", folder]
            )
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "chaos", options.on], check=True)
    print(f"Scripted agents and a stand-in model. Seed {options.seed}, {options.agents} agents.", flush=True)
    with StandIn() as standin, closing(engine.connect()) as client:
        soak = Soak(Path(options.on), standin, client, options)
        try:
            soak.run()
            soak.check()
        finally:
            soak.process.kill()
            soak.process.wait()
            asyncio.run(sweep(soak.team.project))
    print(f"{soak.faults.total()} faults in {time.monotonic() - began:.0f} s: {dict(soak.faults)}")
    if soak.violations:
        soak.output.seek(0)
        print(soak.output.read()[-3000:])
    print("\n".join(f"VIOLATION {violation}" for violation in soak.violations) or "No violation.")
    return int(bool(soak.violations))


if __name__ == "__main__":
    sys.exit(main())
