"""`swarm demo`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import click
import git
import yaml

from orchestrator.agents.models import DEFAULT_MODELS
from orchestrator.checkout import REMOTE, Checkout
from orchestrator.commands import say
from orchestrator.commands.run import agents_option, run_team
from orchestrator.config.load import CONFIG_FILE
from orchestrator.errors import STOPPED_SHORT, SetupError
from orchestrator.journal.events import GoalState
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.sandbox.local import remove_tree
from orchestrator.shipped import shipped
from orchestrator.tasks import LOCK_FOLDER

SCRIPTED = "scripted"
MODEL_BUDGET = {"usd": 5, "hours": 1, "sessions": 80}

_TO_TRY_IT = {"interpreter": "python3 -m wisp demo.wisp", "webapp": "python3 server.py"}
BROWSER = ("/usr/lib/chromium/chromium", "/usr/bin/chromedriver", "/usr/lib/python3/dist-packages/selenium")
_MARK = "swarm-example"  # in .git/, so that no other folder is ever taken for the example


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
@click.option("--agent", type=click.Choice([SCRIPTED, *DEFAULT_MODELS]), default=SCRIPTED, show_default=True)
@click.option("--example", type=click.Choice(list(_TO_TRY_IT)), default="interpreter", show_default=True)
@agents_option
def demo(folder: Path | None, agent: str, example: str, agents: int | None) -> None:
    """Run a bundled example in FOLDER: a team builds a small language's interpreter, or a web application.

    Scripted agents apply recorded solutions, with no model and no key. With --agent claude or codex, a real model
    gets the same tasks, under a budget of $5.

    \b
      swarm demo -n 16
      swarm demo --example webapp
    """
    if example == "webapp" and not all(map(os.path.exists, BROWSER)):
        raise SetupError(
            "this example's evaluator needs a browser. Install Debian's chromium, chromium-driver and python3-selenium."
        )
    folder = (folder or Path(f"swarm-{'example' if example == 'interpreter' else example}-{agent}")).absolute()
    _lay_out(folder, agent, example)
    if agent == SCRIPTED:
        say("No model is involved: scripted agents apply recorded solutions. The sandboxes, git and tests are real.")
    checkout = Checkout(folder)
    state = run_team(checkout, agents, is_scripted=agent == SCRIPTED)
    there = f"cd {shlex.quote(os.path.relpath(folder))}"
    if state.goal_state is not GoalState.ACHIEVED:
        say(f"\nThe same command resumes. To look at the work so far:\n  {there} && git pull {REMOTE} main")
        sys.exit(STOPPED_SHORT)
    if checkout.git.pull("--ff-only", REMOTE, "main", with_exceptions=False, with_extended_output=True)[0]:
        there += f" && git pull --no-rebase {REMOTE} main"
    say(f"\nNow run what they built:\n  {there} && {_TO_TRY_IT[example]}")


def _lay_out(folder: Path, agent: str, name: str) -> None:
    """Resume what is there. Only a scripted run that is finished and untouched makes way for a new one."""
    label = agent if name == "interpreter" else f"{agent} {name}"
    if folder.exists() and any(folder.iterdir()):
        mark = folder / ".git" / _MARK
        if not mark.is_file() or mark.read_text() != label:
            raise SetupError(f"{folder} holds something other than the {label} example. Name an empty folder.")
        project, checkout = Project.at(folder), Checkout(folder)
        with project.locked():
            state = read_state(project.journal)
            is_untouched = checkout.head() == state.tip and not checkout.uncommitted() and not state.user_pushes
            if not (agent == SCRIPTED and state.goal_state is GoalState.ACHIEVED and is_untouched):
                return
            remove_tree(folder)

    example, ignore = shipped(f"examples/{name}"), shutil.ignore_patterns("__pycache__", ".harness")
    shutil.copytree(example / "project", folder, ignore=ignore, dirs_exist_ok=True)
    shutil.copytree(shipped(LOCK_FOLDER), folder / LOCK_FOLDER)
    shutil.copy(shipped("AGENT_PROMPT.md"), folder)
    if agent == SCRIPTED:
        shutil.copytree(example / "recorded", folder / "recorded", ignore=ignore)
    else:
        settings = yaml.safe_load((folder / CONFIG_FILE).read_bytes())
        settings |= {"agent": {"cli": agent, "model": DEFAULT_MODELS[agent]}, "budget": MODEL_BUDGET}
        settings.get("evaluator", {}).pop("command", None)
        (folder / CONFIG_FILE).write_text(yaml.safe_dump(settings, sort_keys=False))
    repository = git.Git(folder)
    repository.update_environment(GIT_CONFIG_GLOBAL=os.devnull)
    repository.init("--initial-branch=main")
    repository.add("--all")
    repository(c=["user.name=swarm", "user.email=swarm@swarm.invalid"]).commit("-m", "Specify the project")
    (folder / ".git" / _MARK).write_text(label)
