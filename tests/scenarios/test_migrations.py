"""A linter, a compiler or a glob as work for the team. The agents are scripted, and the tools are real."""

import re
import sys
from pathlib import Path

import pytest

from orchestrator.journal import events as ev

RUFF = f"{Path(sys.executable).with_name('ruff')} check --no-cache"
LINT = {"name": "lint", "run": RUFF, "diagnostics": "pkg/**/*.py"}
SETTINGS = '[project]\nname = "pkg"\n[tool.ruff.lint]\nselect = ["F401"]\n'
FIX = f'echo "$SWARM_FILES" | xargs -d "\\n" {RUFF} --fix; git commit -qam "Fix $SWARM_TASK"; task done'
COPY = 'cp "$SWARM_FILES" "$SWARM_FILES.new"; git add -A; git commit -qm Copy; task done'


def imports(*names):
    return "".join(f"import {name}\n" for name in names)


def test_a_linters_files_are_shared_out_and_only_honest_progress_lands(team):
    files = {"pkg/a.py": imports("os", "sys", "re"), "pkg/clean.py": "", "pkg/gone.py": "", "pyproject.toml": SETTINGS}
    agent = team.configure(tests=[LINT], files=files, suppressions=["noqa: F401, E402"]).start().puppet()
    assert "pkg/a.py:2:8: F401 [*] `sys` imported but unused" in agent.prompt
    assert agent.environment["SWARM_FILES"] == "pkg/a.py"

    def refusal(files):
        agent.commit(files)
        try:
            return agent.fail("git push")
        finally:
            agent.run("git reset --hard HEAD~")

    assert "pkg/a.py:1: # noqa" in refusal({"pkg/a.py": "import os  # noqa\n"})
    assert "checker's settings" in refusal({"pyproject.toml": SETTINGS + 'ignore = ["F401"]\n'})
    assert "checker's settings" in refusal({"pkg/ruff.toml": "lint.select = []\n"})
    assert "would hide pkg/a.py" in refusal({".gitignore": "a.py\n"})
    assert "pkg/clean.py has new diagnostics, line 1: F401" in refusal({"pkg/a.py": "", "pkg/clean.py": imports("os")})

    moved = {"pkg/a.py": "\n" + imports("os", "sys"), "pkg/gone.py": None, ".gitignore": "*.log\n"}
    agent.commit(moved | {"pyproject.toml": SETTINGS.replace("[tool", "dependencies = []\n[tool")})
    assert "is not done yet" in agent.fail("task check") and "is not done yet" in agent.fail("task done")
    agent.run("git push")
    agent.commit({"pkg/a.py": imports("os", "sys", "re")})
    assert "pkg/a.py has 3 diagnostics, up from 2" in agent.fail("task check")
    agent.commit({"pkg/a.py": None, "pkg/b.py": "import os  # noqa: F401, E402\nimport sys\n"})
    agent.run("task check && task done")
    agent.exit()

    second = team.puppet(2)
    second.commit({"pkg/b.py": "import os  # noqa: F401, E402\n"})
    second.run("task done")
    second.exit()
    assert "2 tests passing" in team.finish()
    assert "pkg/b.py:1: # noqa: F401, E402" in team.swarm("report")


@pytest.mark.thorough
@pytest.mark.parametrize("gate", [{}, {"sample": "10%"}])
def test_a_pilot_and_then_the_whole_team_clear_a_lint(team, gate):
    files = {f"pkg/m {n}.py": imports("os") + "x = 1\n" * n for n in range(9)}
    files |= {"pkg/big.py": "".join(f"import module{n}\n" for n in range(90)), "pyproject.toml": SETTINGS}
    team.configure(FIX, tests=[LINT], files=files, agents=3, gate=gate, budget={"sessions": 3})
    output = team.swarm("run", "--pilot", "2", status=3)
    assert len(team.events(ev.SessionStarted)) == 2 and "the pilot is over" in output
    assert "\n-import " in output and re.search(r"Time +\d+s to", output)

    team.configure(FIX, tests=[LINT], agents=3, gate=gate)
    assert "10 tests passing" in team.swarm("run")
    assert not team.events(ev.PushRefused) and team.upstream("grep", "-c", "x = 1", "main", "--", "pkg/m 8.py")


@pytest.mark.thorough
def test_a_broken_build_is_mended_by_file_and_a_header_closes_tasks_at_no_cost(team):
    files = {f"use{n}.c": f'#include "base.h"\nsize f{n}(void) {{ return 1; }}\n' for n in range(4)}
    files |= {
        "base.h": "typedef missing size;\n",
        "Makefile": "all: use0.o use1.o use2.o use3.o\n",
        ".gitignore": "*.o",
    }
    files |= {"use3.c": files["use3.c"] + "size g(void) { size *p = 0; return *p + y; }\n"}
    team.configure(tests=[{"name": "unit", "build": "make", "run": "true"}], files=files).start()
    first = team.puppet()
    assert first.environment["SWARM_FILES"] == "base.h"
    first.commit({"base.h": "typedef int size;\n", "use0.c": "int x = y;\n"})
    assert "use0.c has new diagnostics" in first.fail("task done")
    first.commit({"use0.c": files["use0.c"]})
    first.run("task done")
    first.exit()
    second = team.puppet(2)
    second.commit({second.environment["SWARM_FILES"]: ""})
    second.run("task done")
    second.exit()
    team.finish()
    assert len(team.state.team.sessions) == 2 and not team.state.tests.diagnostics


@pytest.mark.thorough
def test_a_fix_elsewhere_closes_a_task_that_nobody_has_begun(team):
    mypy = {"name": "types", "run": f"{sys.executable} -m mypy pkg", "diagnostics": "pkg/*.py"}
    files = {f"pkg/use{n}.py": "from pkg.base import one\n" for n in range(5)} | {"pkg/__init__.py": ""}
    team.configure(tests=[mypy], files=files | {"pkg/base.py": "def (:\n"}).start()
    for session, code in enumerate(['x: int = ""\n', "one = 1\n"], 1):  # the syntax error hid the others
        agent = team.puppet(session)
        assert agent.environment["SWARM_FILES"].startswith("pkg/base.py")
        agent.commit({"pkg/base.py": code})
        agent.run("git push" if session == 1 else "task done")
        agent.exit()
    team.finish()
    assert len(team.state.team.sessions) == 2 and len(team.state.backlog.done) > 2


@pytest.mark.thorough
def test_each_makes_a_task_of_every_file_and_every_line_and_their_names_stay_data(team):
    names = ["src/plain.js", "src/deep/it's $(touch hacked) {dir}.js", "-dash.js"]
    each = [
        {
            "files": ["src/**/*.js", "*.js"],
            "exclude": "vendor",
            "description": "Port {path}",
            "verify": 'ls "{path}.new"',
        },
        {
            "run": "echo $SWARM_BRANCH | sed s/main/notes/; false",
            "description": "Copy {line}",
            "verify": "ls {line}.new",
        },
    ]
    files = dict.fromkeys([*names, "src/vendor/a.js", "other/b.js", "notes"], "")
    team.configure(COPY.replace("cp ", "cp -- "), files=files, each=each, agents=2).swarm("run")
    assert sorted(name for name in team.files() if name.endswith((".new", "hacked"))) == sorted(
        f"{n}.new" for n in (*names, "notes")
    )
    assert {task.title for task in team.state.backlog.tasks.values()} == {
        *(f"Port {name}" for name in names),
        "Copy notes",
    }

    team.git("pull", "-q", "swarm", "main")
    team.commit({"src/plain.js": None})
    assert "4 tasks done" in team.swarm("run") and len(team.state.team.sessions) == 4


@pytest.mark.parametrize(
    ("each", "mistake"),
    [
        ({"files": "*.js", "description": "Port {path}"}, "*.js gives nothing in your last commit"),
        ({"files": "*.{js,ts}", "description": "Port {path}"}, "Give a list of globs"),
        ({"files": "*", "description": "Port it"}, "would say the same"),
        ({"run": "no-such-program", "description": "{line}"}, "not found"),
    ],
)
def test_a_mistake_in_each_stops_the_run_before_it_starts(team, each, mistake):
    assert mistake in team.configure(each=each).swarm("run", status=2)
