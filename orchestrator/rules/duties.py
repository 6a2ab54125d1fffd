"""Which sessions are called for beside those on tasks: the planner's, the reviewers' and the standing roles'."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.config.schema import Config
from orchestrator.journal.oversight import FIRST_PLAN, FURTHER_PLAN, PUSH_REVIEW, SPLIT
from orchestrator.journal.state import State
from orchestrator.roles import CODE_REVIEWER, EVALUATOR, JUDGE, PLANNER, REVIEWERS, STRONGER, WORKER
from orchestrator.rules import code_review, goal, reviews
from orchestrator.rules.schedule import has_planner, names_own_work


@dataclass(frozen=True)
class Duty:
    role: str
    name: str
    covers: tuple[str, ...] = ()
    commit: str = ""  # that its session starts on, if that is not the tip

    @property
    def is_review(self) -> bool:
        return self.role in REVIEWERS


def due(state: State, config: Config) -> list[Duty]:
    """Those that can start now, the most pressing first."""
    needed = [duty for duty in _needed(state, config) if not _is_spent(state, config, duty)]
    if any(name.startswith("plan:") for name in state.duties.latest):
        needed = [duty for duty in needed if duty.role != PLANNER]  # two would edit one file
    plans = [duty for duty in needed if duty.role == PLANNER]
    return [d for d in (*needed, *_standing(state, config)) if not is_under_way(state, d.name) and d not in plans[1:]]


def unanswered(state: State, config: Config) -> list[Duty]:
    """Those that the run needs, and that have had all their tries."""
    return [duty for duty in _needed(state, config) if _is_spent(state, config, duty)]


def is_under_way(state: State, name: str) -> bool:
    return name in state.duties.latest


def may_name_own_work(state: State, config: Config) -> bool:
    return names_own_work(state, config) and not (goal.awaits_the_judge(state, config) or goal.awaits_a_plan(state))


def role_of_slot(config: Config, slot: int) -> str:
    """Slots count from 1. The roles that have a share of the team take the first."""
    for name, role in config.roles.items():
        if (slot := slot - role.agents) <= 0:
            return name
    return WORKER


def role_for(state: State, config: Config, slot: int, task: str | None) -> str:
    return STRONGER if is_escalated(state, config, task) else role_of_slot(config, slot)


def is_escalated(state: State, config: Config, task: str | None) -> bool:
    return bool(config.stronger) and task in state.planning.escalated


def _is_spent(state: State, config: Config, duty: Duty) -> bool:
    return duty.name in state.duties.given_up or state.duties.tries[duty.name] >= config.attempts


def _needed(state: State, config: Config) -> Iterator[Duty]:
    for review in code_review.pending(state):
        if code_review.is_for_an_agent(state, config, review):
            push = review.awaited
            yield Duty(CODE_REVIEWER, PUSH_REVIEW + push.commit, code_review.tasks_of(state, push), push.commit)
    if goal.awaits_a_plan(state):
        if state.planning.is_requested:
            yield Duty(PLANNER, FIRST_PLAN)
        return
    yield from (Duty(EVALUATOR, name, tuple(tasks)) for name, tasks in reviews.evaluations(state, config).items())
    if goal.awaits_the_judge(state, config):
        yield Duty(JUDGE, reviews.judges_duty(state, config))
    elif has_planner(config) and _has_run_dry(state, config):
        yield Duty(PLANNER, FURTHER_PLAN if state.planning.plans or goal.listed(state) else FIRST_PLAN)
    for task in state.planning.too_hard if config.planner else ():
        if task in state.backlog.blocked and task in state.backlog.unfinished:
            yield Duty(PLANNER, SPLIT + task, (task,))


def _has_run_dry(state: State, config: Config) -> bool:
    if state.backlog.unfinished or state.backlog.claims or state.tests.unaudited or reviews.unreviewed(state, config):
        return False
    return not (
        goal.awaits_the_gate(state, config) or goal.unverified(state, config) or goal.is_achieved(state, config)
    )


def _standing(state: State, config: Config) -> Iterator[Duty]:
    """Each runs once when it is woken, and again to mend work that it handed over. None holds up the end of a run."""
    if (
        not config.roles
        or goal.awaits_a_plan(state)
        or not (state.backlog.unfinished or may_name_own_work(state, config))
    ):
        return
    for name, role in config.roles.items():
        duty = Duty(name, f"role:{name}")
        must_mend = duty.name in state.backlog.to_mend and not state.backlog.handovers[duty.name].is_a_failed_try
        if not role.agents and (must_mend or state.duties.landings - state.duties.woken.get(name, 0) >= role.every):
            yield duty
