"""Eight scripted agents add 24 commands to one program. Each adds an import, a registry entry and a changelog line."""

import argparse
import os
import random
import sys
from collections.abc import Mapping
from pathlib import Path

from scripted_team import run_team

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.journal import events as ev
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.sandbox.choose import choose_kind
from orchestrator.views.conflicts import conflicts

AGENTS, TASKS, MEND_SECONDS = 8, 24, 3

FILES = {
    ".gitignore": "__pycache__\n",
    "CHANGELOG.md": "# Changelog\n\n## Unreleased\n\n## 1.0\n\n- Add help\n",
    "commands/help.py": "def run():\n    return 'help'\n",
    "cases/help": "",
    "registry.py": 'from commands import help\n\nCOMMANDS = {\n    "help": help.run,\n}\n',
    # What an agent does for a task: a module, a test, and the three shared lists, where people add to them.
    "add.py": """\
import sys
from pathlib import Path

name = sys.argv[1]
Path(f"commands/{name}.py").write_text(f"def run():\\n    return '{name}'\\n")
Path(f"cases/{name}").touch()
imports, table = Path("registry.py").read_text().split("\\n\\n")
imports = "\\n".join(sorted([*imports.splitlines(), f"from commands import {name}"]))
Path("registry.py").write_text(imports + "\\n\\n" + table.replace("}", f'    "{name}": {name}.run,\\n}}'))
log = Path("CHANGELOG.md")
log.write_text(log.read_text().replace("## Unreleased\\n", f"## Unreleased\\n- Add {name}\\n"))
""",
    "test.py": "import sys, registry\nname = sys.argv[1].partition('/')[2]\nassert registry.COMMANDS[name]() == name\n",
}

# A task's id is `<name>-<seconds of work>`. After a conflict, the agent makes its change again on the other side's.
AGENT = f"""\
name=${{SWARM_TASK%-*}}
hand_in() {{ git add --all; git commit --quiet --message "$name"; said=$(task done); }}
merge() {{
    sleep {MEND_SECONDS}
    git pull --quiet --no-rebase --no-commit --no-ff origin "$1"
    git checkout --quiet FETCH_HEAD -- registry.py CHANGELOG.md
}}
if [ -n "$SWARM_RESCUE" ]; then sleep {MEND_SECONDS}; else sleep ${{SWARM_TASK##*-}}; fi
python3 add.py $name
until hand_in || [ $? = 75 ]; do
    merge "$(echo "$said" | sed -n 's/.*git pull --no-rebase origin \\([^`]*\\)`.*/\\1/p')"
    python3 add.py $name
done
"""


def prepare(root: Path) -> None:
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)


def measure(kind: str, seed: int, settings: Mapping[str, object]) -> str:
    chance = random.Random(seed)
    names = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=8)) for _ in range(TASKS)]
    tasks: list[dict[str, object]] = [{"id": f"{name}-{chance.randint(5, 15)}"} for name in names]
    suite = {"name": "commands", "cases": "cases/*", "run": "python3 test.py {case}"}
    with run_team(kind, AGENTS, tasks, AGENT, {"tests": [suite], "attempts": 99, **settings}, prepare, False) as record:
        registry, log = (record.upstream("show", f"main:{path}") for path in ("registry.py", "CHANGELOG.md"))
        if any((registry.count(name), log.count(name)) != (3, 1) for name in names):
            sys.exit("A command is missing from a list, or is in it twice.")
        found = conflicts(read_state(Project.at(record.root).journal))
        seconds = record.of(ev.TaskDone)[-1][0] - record.began
    return f"{found.sent_back} | {found.resolved} | {found.seconds:.0f} s | {seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sandbox", choices=["auto", "docker", "bubblewrap"], default="auto")
    options = parser.parse_args()
    kind = choose_kind(SandboxSettings(kind=options.sandbox), print)
    print(f"Scripted agents, no model. {kind}, {os.cpu_count()} cores. The target is 4 conflicts at most.\n")
    print(
        "| Settings | Reached an agent | Resolved by the gate | Agents' time on them | Wall time |\n"
        + "| --- " * 5
        + "|"
    )
    for label, settings in {"The defaults": {}, "`merge: false`": {"merge": False}}.items():
        print(f"| {label} | {measure(kind, options.seed, settings)} |", flush=True)


if __name__ == "__main__":
    main()
