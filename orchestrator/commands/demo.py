"""`swarm demo`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import click
import git
import yaml

from orchestrator.checkout import REMOTE, Checkout
from orchestrator.commands import say
from orchestrator.commands.init import DEFAULT_MODELS
from orchestrator.commands.run import STOPPED_SHORT, agents_option, run_team, with_agents
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.errors import SetupError
from orchestrator.journal.events import GoalState
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.sandbox.local import remove_tree
from orchestrator.shipped import shipped
from orchestrator.tasks import LOCK_FOLDER

SCRIPTED = "scripted"
MODEL_BUDGET = {"usd": 5, "hours": 1, "sessions": 80}

_MARK = "swarm-example"  # in .git/, so that no other folder is ever taken for the example


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
@click.option("--agent", type=click.Choice([SCRIPTED, *DEFAULT_MODELS]), default=SCRIPTED, show_default=True)
@agents_option
def demo(folder: Path | None, agent: str, agents: int | None) -> None:
    """Run the bundled example in FOLDER: a team builds a small language's interpreter from nothing.

    Scripted agents apply recorded solutions, with no model and no key. With --agent claude or codex, a real model
    gets the same tasks, under a budget of $5.
    """
    folder = (folder or Path(f"swarm-example-{agent}")).absolute()
    _lay_out(folder, agent)
    if agent == SCRIPTED:
        say("No model is involved: scripted agents apply recorded solutions. The sandboxes, git and tests are real.")
    checkout = Checkout(folder)
    state = run_team(checkout, with_agents(load_config(folder), agents), is_scripted=agent == SCRIPTED)
    there = f"cd {shlex.quote(os.path.relpath(folder))}"
    if state.goal_state is not GoalState.ACHIEVED:
        say(f"\nThe same command resumes. To look at the work so far:\n  {there} && git pull {REMOTE} main")
        sys.exit(STOPPED_SHORT)
    if checkout.git.pull("--ff-only", REMOTE, "main", with_exceptions=False, with_extended_output=True)[0]:
        there += f" && git pull --no-rebase {REMOTE} main"
    say(f"\nNow run what they built:\n  {there} && python3 -m wisp demo.wisp")


def _lay_out(folder: Path, agent: str) -> None:
    """Resume what is there. Only a scripted run that is finished and untouched makes way for a new one."""
    if folder.exists() and any(folder.iterdir()):
        mark = folder / ".git" / _MARK
        if not mark.is_file() or mark.read_text() != agent:
            raise SetupError(f"{folder} holds something other than the {agent} example. Name an empty folder.")
        project, checkout = Project.at(folder), Checkout(folder)
        with project.locked():
            state = read_state(project.journal)
            is_untouched = checkout.head() == state.tip and not checkout.uncommitted() and not state.user_pushes
            if not (agent == SCRIPTED and state.goal_state is GoalState.ACHIEVED and is_untouched):
                return
            remove_tree(folder)

    example, ignore = shipped("examples/interpreter"), shutil.ignore_patterns("__pycache__", ".harness")
    shutil.copytree(example / "project", folder, ignore=ignore, dirs_exist_ok=True)
    shutil.copytree(shipped(LOCK_FOLDER), folder / LOCK_FOLDER)
    shutil.copy(shipped("AGENT_PROMPT.md"), folder)
    if agent == SCRIPTED:
        shutil.copytree(example / "recorded", folder / "recorded", ignore=ignore)
    else:
        settings = yaml.safe_load((folder / CONFIG_FILE).read_bytes())
        settings |= {"agent": {"cli": agent, "model": DEFAULT_MODELS[agent]}, "budget": MODEL_BUDGET}
        (folder / CONFIG_FILE).write_text(yaml.safe_dump(settings, sort_keys=False))
    repository = git.Git(folder)
    repository.update_environment(GIT_CONFIG_GLOBAL=os.devnull)
    repository.init("--initial-branch=main")
    repository.add("--all")
    repository(c=["user.name=swarm", "user.email=swarm@swarm.invalid"]).commit("-m", "Specify Wisp, with its tests")
    (folder / ".git" / _MARK).write_text(agent)
