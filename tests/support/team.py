"""A scratch project, the real `swarm` command, and scripted agents that a test moves by hand."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import yaml

from orchestrator.journal.store import read_events, read_state
from orchestrator.project import Project
from orchestrator.shipped import cache_folder
from tests.support.forked import Forked

SWARM = str(Path(sys.executable).with_name("swarm"))
PATIENCE = 120
WORK = 'echo $SWARM_SESSION > "$SWARM_TASK"; git add .; git commit -qm Work; task done'

# Hands its environment to the test, and exits when told to.
PUPPET = """
here="$STAGE/$SWARM_SESSION"
cat > "$here.prompt"
mkfifo "$here.exit"
"$SWARM_PYTHON" -IS -c 'import json, os; print(json.dumps([os.getcwd(), dict(os.environ)]))' > "$here.new"
mv "$here.new" "$here.json"
read status < "$here.exit"
exit "$status"
"""

# Each file in checks/ is a test. While $STAGE/hold exists, the suite waits, and says so.
CHECKS = {
    "name": "checks",
    "build": 'while [ -e "$STAGE/hold" ]; do touch "$STAGE/holding"; sleep 0.05; done',
    "cases": "checks/*.sh",
    "run": "sh {case}",
}


def verified(*names, **fields):
    """Tasks that are done once there is a file of their name."""
    return [{"id": name, "verify": f"test -e {name}", **fields} for name in names]


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def shell(command, folder, environment, check=True):
    done = subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    assert not check or done.returncode == 0, done.stdout
    return done


class Puppet:
    def __init__(self, stage, session):
        self.session = session
        self._here = stage / str(session)
        folder, self.environment = json.loads(self._here.with_suffix(".json").read_text())
        self.workspace = Path(folder)
        self.task, self.name = self.environment["SWARM_TASK"], self.environment["SWARM_AGENT"]
        self.role, self.duty = self.environment["SWARM_ROLE"], self.environment["SWARM_DUTY"]
        self.prompt = self._here.with_suffix(".prompt").read_bytes().decode()

    def run(self, command):
        return shell(command, self.workspace, self.environment).stdout

    def fail(self, command):
        done = shell(command, self.workspace, self.environment, check=False)
        assert done.returncode != 0, done.stdout
        return done.stdout

    def start(self, command):
        return subprocess.Popen(
            command,
            shell=True,
            cwd=self.workspace,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def commit(self, files, message="Work"):
        write(self.workspace, files)
        shell(["git", "add", "-A"], self.workspace, self.environment)
        shell(["git", "commit", "-qm", message], self.workspace, self.environment)
        return self.run("git rev-parse HEAD").strip()

    def finish(self):
        """Land a file named for its task, and end the session."""
        self.commit({self.task: f"{self.session}\n"})
        self.run("task done")
        self.exit()

    def answer(self, verdict):
        self.run(f"task verdict {verdict}")
        self.exit()

    def exit(self, status=0):
        self._here.with_suffix(".exit").write_text(f"{status}\n")


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


class Team:
    def __init__(self, folder, branch="main"):
        self.root, self.stage, self.branch = folder / "project", folder / "stage", branch
        for path in (self.root, self.stage, folder / "home"):
            path.mkdir(parents=True)
        self.project = Project.at(self.root)
        self.process = None
        self._output = folder / "output"
        # Nothing of the developer's own reaches swarm: no key, no endpoint and no git identity.
        self.environment = {name: os.environ[name] for name in ("PATH", "DOCKER_HOST", "TMPDIR") if name in os.environ}
        self.environment |= {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(cache_folder().parent)}
        self.environment |= {
            "LANG": "C.UTF-8",
            "DOCKER_CONFIG": os.environ.get("DOCKER_CONFIG", str(Path.home() / ".docker")),
        }
        self.git("init", "-q", "-b", branch)

    def git(self, *arguments, check=True):
        identity = ["-c", "user.name=User", "-c", "user.email=user@example.invalid"]
        return shell(["git", *identity, *arguments], self.root, self.environment, check).stdout.strip()

    def upstream(self, *arguments):
        return self.git("--git-dir", str(self.project.upstream), *arguments)

    def files(self, ref=None):
        return self.upstream("ls-tree", "-r", "--name-only", "-z", ref or self.branch).strip("\0").split("\0")

    def locks(self):
        return [name for name in self.files() if name.startswith("current_tasks/") and name.endswith(".txt")]

    def commit(self, files, message="Change"):
        write(self.root, files)
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def configure(self, command=PUPPET, kind="none", tasks=None, files=None, commit=True, **settings):
        settings["agent"] = ({"cli": "command", "command": command} if command else {}) | settings.get("agent", {})
        settings["sandbox"] = {"kind": kind, "env": {"STAGE": str(self.stage)}} | settings.get("sandbox", {})
        files = {"swarm.yaml": yaml.safe_dump({"agents": 1} | settings)} | (files or {})
        if tasks is not None:
            entries = [{"id": task, "description": task} if isinstance(task, str) else task for task in tasks]
            files["feature_list.json"] = json.dumps(entries, indent=2)
        self.commit(files) if commit else write(self.root, files)
        return self

    def swarm(self, *arguments, status=0):
        file = self._output.with_name("command-output")
        process = Forked(arguments, self.root, self.environment, file)
        try:
            found, output = process.wait(), file.read_text()
        finally:
            process.kill()
        assert found == status and "Traceback" not in output, output + self.logs()
        return output

    def start(self, *arguments, command="run"):
        self.process = Forked((command, *arguments), self.root, self.environment, self._output)
        return self

    def finish(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.output + self.logs()
        assert "Traceback" not in self.output, self.output
        return self.output

    @property
    def output(self):
        return self._output.read_text() if self._output.exists() else ""

    @property
    def state(self):
        return read_state(self.project.journal)

    def status(self):
        return json.loads(self.swarm("status", "--json"))

    def tasks(self):
        return {task["id"]: task for task in json.loads(self.swarm("tasks", "--json"))}

    def states(self):
        return {name: task["state"] for name, task in self.tasks().items()}

    def logs(self):
        return "".join(file.read_text() for file in sorted(self.project.logs.glob("*.log"), key=os.path.getmtime))

    def timed_events(self):
        return read_events(self.project.journal)

    def events(self, kind):
        return [event for _, event in self.timed_events() if isinstance(event, kind)]

    def until(self, condition, what="the condition"):
        def holds():
            is_up = self.process.poll() is None
            value = condition()
            assert value or is_up, f"the run ended before {what}:\n{self.output}{self.logs()}"
            return value

        return wait_for(holds, what)

    def event(self, kind, **fields):
        seen = []

        def matching():
            seen.extend(event for _, event in read_events(self.project.journal, after=len(seen)))
            return [e for e in seen if isinstance(e, kind) and all(getattr(e, k) == v for k, v in fields.items())]

        return self.until(matching, kind.__name__)[0]

    def puppet(self, session=1):
        self.until((self.stage / f"{session}.json").exists, f"session {session}")
        return Puppet(self.stage, session)

    def puppets(self, count):
        return [self.puppet(session) for session in range(1, count + 1)]

    def hold_the_gate(self):
        (self.stage / "holding").unlink(missing_ok=True)
        (self.stage / "hold").touch()

    def wait_until_testing(self):
        self.until((self.stage / "holding").exists, "the gate to start testing")

    def release_the_gate(self):
        (self.stage / "hold").unlink()
