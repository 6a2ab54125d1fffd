"""`swarm rehearse`."""

import sys
from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.commands.preparing import backend_for, scripted_plan
from orchestrator.commands.run import agents_option, with_agents
from orchestrator.commands.scratch import scratch_project
from orchestrator.commands.user_files import UserFiles
from orchestrator.commands.view import watch_run
from orchestrator.config.schema import Hidden
from orchestrator.errors import STOPPED_SHORT
from orchestrator.journal.store import read_state
from orchestrator.project import Project
from orchestrator.rehearsal.director import Director
from orchestrator.rehearsal.history import read_history
from orchestrator.sandbox.choose import choose_kind
from orchestrator.supervisor.plan import Source
from orchestrator.text import counted, duration
from orchestrator.upstream.repository import Repository


@click.command()
@click.option("--last", type=click.IntRange(1, 5000), default=20, show_default=True, help="How many commits to replay.")
@agents_option
def rehearse(last: int, agents: int | None) -> None:
    """Prove the set-up for free: scripted agents replay your last commits as parallel tasks.

    They go through your own image, tests and gate, in scratch state. No model is called.

    \b
      swarm rehearse --last 50 -n 8
    """
    checkout = Checkout(Path.cwd())
    config = with_agents(UserFiles(checkout, read_state(Project.at(checkout.root).journal)).written, agents)
    # Old commits were never held to today's hidden tests or numbers, and a revert would lose one of them.
    whole = config.gate.model_copy(update={"sample": 100})
    config = config.model_copy(update={"hidden": Hidden(), "ratchets": (), "gate": whole})
    checkout.check_usable(config)
    history, kind = read_history(checkout, last), choose_kind(config.sandbox, say)
    director = Director(checkout.root, history, say)
    with scratch_project(checkout.root, "rehearsal") as project:
        source = Source(checkout.root, checkout.branch(), history.base)
        plan = scripted_plan(
            project,
            source,
            config,
            director,
            backend_for(kind, project, checkout, config, has_clis=False),
            "swarm-replay",
        )
        replayed = counted(len(history.commits), "commit")
        say(f"Replaying {replayed} with {counted(config.agents, 'scripted agent')} ({kind}). Logs: {project.logs}")
        state = watch_run(plan, listener=director.hear)
        changes = Repository(project.upstream).changes(history.head, state.tip)
    if differing := [change.path for change in changes if not change.in_lock_folder]:
        say(
            f"\nThe rehearsal stopped {counted(len(differing), 'file')} short of the original tree: {state.goal_reason}"
        )
        sys.exit(STOPPED_SHORT)
    say(f"\nThe rehearsal ended on the original tree, in {duration(state.seconds)} (scripted agents, no model).")
    say(f"{replayed}, {state.landings} landings, {director.retried} retried, {director.joined} joined to the next.")
    say(f"{counted(state.tests_passing, 'test')} passing, {len(state.failing)} failing.")
    if config.tests and not state.tests_passing:
        say("No test passes in the sandbox, so this proves nothing about the gate. `swarm doctor` shows why.")
        sys.exit(STOPPED_SHORT)
