"""Lays a bundled example out as a repository of its own."""

import os
import shutil
from pathlib import Path

import git
import yaml

from orchestrator.agents.models import DEFAULT_MODELS
from orchestrator.checkout import Checkout
from orchestrator.config.load import CONFIG_FILE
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


def lay_out(folder: Path, agent: str, name: str) -> None:
    """Resume what is there. Only a scripted run that is finished and untouched makes way for a new one."""
    label = agent if name == "interpreter" else f"{agent} {name}"
    if folder.exists() and any(folder.iterdir()):
        mark = folder / ".git" / _MARK
        if not mark.is_file() or mark.read_text() != label:
            raise SetupError(f"{folder} holds something other than the {label} example. Name an empty folder.")
        project, checkout = Project.at(folder), Checkout(folder)
        with project.locked():
            state = read_state(project.journal)
            is_untouched = checkout.head() == state.git.tip and not checkout.uncommitted() and not state.git.user_pushes
            if not (agent == SCRIPTED and state.goal.state is GoalState.ACHIEVED and is_untouched):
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
