"""A project's first plan: its summary, the settings that it proposes, and the user's answer."""

import shlex

import yaml

from orchestrator.checkout import REMOTE, Checkout
from orchestrator.config.load import load_config
from orchestrator.config.proposal import PROPOSAL_FILE, Proposal, parse_proposal
from orchestrator.journal.state import State
from orchestrator.launch.control import control
from orchestrator.project import Project
from orchestrator.rules.schedule import parallelism
from orchestrator.tasks import Origin
from orchestrator.text import counted, one_line
from orchestrator.upstream.repository import Repository

TASKS_SHOWN = 8  # of each milestone


def plan_summary(checkout: Checkout, state: State) -> list[str]:
    tasks = [task for task in state.backlog.unfinished.values() if task.origin is Origin.LISTED]
    milestones = dict.fromkeys(task.milestone for task in tasks)
    lines = [f"The plan: {counted(len(tasks), 'task')} in {counted(len(milestones), 'milestone')}."]
    for milestone in milestones:
        own = [task for task in tasks if task.milestone == milestone]
        lines += [
            f"  {one_line(milestone or 'No milestone')}",
            *(f"    {one_line(f'{t.id}: {t.title}', 110)}" for t in own[:TASKS_SHOWN]),
        ]
        lines += [f"    and {len(own) - TASKS_SHOWN} more"] if own[TASKS_SHOWN:] else []
    config, (mean, peak) = load_config(checkout.root), parallelism(state.backlog.unfinished)
    lines.append(f"It keeps {mean:.1f} agents busy on average, and {peak} at most.")
    if proposed := proposal_of(checkout, state).beyond(config).model_dump(mode="json", exclude_defaults=True):
        lines.append(f"It adds these settings, from {PROPOSAL_FILE}. Whatever you set in swarm.yaml comes first.")
        lines += [f"  {line}" for line in yaml.safe_dump(proposed, sort_keys=False, allow_unicode=True).splitlines()]
    return [
        *lines,
        f"To read all of it: git fetch {REMOTE} && git show "
        + shlex.quote(f"{REMOTE}/{state.git.branch}:{config.tasks}"),
    ]


def proposal_of(checkout: Checkout, state: State) -> Proposal:
    """The branch's, unless the user has edited their copy."""
    file = checkout.root / PROPOSAL_FILE
    content = file.read_bytes() if file.is_file() else None
    if state.planning.has_first and not (
        content and checkout.has_changed(PROPOSAL_FILE, checkout.last_shared(state.git.branch, state.git.user_commit))
    ):
        content = Repository(Project.at(checkout.root).upstream).read(state.git.tip, PROPOSAL_FILE)
    return parse_proposal(content) if content else Proposal()


def accepted_proposal(checkout: Checkout, state: State) -> Proposal:
    if not state.planning.unaccepted:
        return proposal_of(checkout, state)
    upstream = Repository(Project.at(checkout.root).upstream)
    content = upstream.read(state.planning.accepted_at or state.git.base, PROPOSAL_FILE)
    return parse_proposal(content) if content else Proposal()


def answer_plan(checkout: Checkout, state: State, is_accepted: bool, objection: str = "") -> None:
    question = next(number for number, asked in state.questions.open.items() if asked.task is None)
    control(Project.at(checkout.root), "answer", question=question, is_approved=is_accepted, text=objection)
