"""Whether the goal is met, and how many sessions may start while it is not."""

from collections.abc import Collection

from orchestrator.config.schema import Config, Goal
from orchestrator.journal.state import State
from orchestrator.rules import reviews
from orchestrator.tasks import Origin, Task

USUAL_SPEC = "SPEC.md"


def in_force(written: Config, state: State) -> Config:
    """The settings as `swarm goal` and `swarm plan` have left them."""
    goal, change, planning = written.goal, state.goal.change, state.planning
    if change and change.replaces == goal.digest:
        changed = {"outcome": change.outcome, "conditions": goal.conditions and (change.outcome, *goal.conditions)}
        goal = goal.model_copy(update=changed) if change.outcome else Goal()
    if written.tests and not written.gate.enabled:  # the suite still decides the goal
        goal = goal.model_copy(update={"verify": ("harness --full", *goal.verify)})
    spec = planning.spec or written.spec or (USUAL_SPEC if planning.has_first and not planning.is_requested else None)
    return written.model_copy(update={"goal": goal, "spec": spec})


def awaits_a_plan(state: State) -> bool:
    """Nobody works until the plan that was asked for is there, and the user has accepted it."""
    return state.planning.is_requested or bool(state.planning.unaccepted)


def is_work_finished(state: State, config: Config) -> bool:
    """Every task is done and evaluated, and the suite is green. Only the goal's own checks can still say no."""
    is_left = (
        state.tests.failing or state.backlog.unfinished or state.tests.unaudited or reviews.unreviewed(state, config)
    )
    return state.tests.is_measured and state.backlog.is_listed and not (is_left or awaits_a_plan(state))


def commands_agree(state: State, config: Config) -> bool:
    """All that commands can decide speaks for the goal."""
    checks_pass = not config.goal.verify or state.goal.failures == ()
    return is_work_finished(state, config) and checks_pass and not (state.tests.unchecked or unverified(state, config))


def is_achieved(state: State, config: Config) -> bool:
    if not commands_agree(state, config):
        return False
    if reviews.conditions(config):
        return bool((verdict := reviews.judgement(state, config)) and verdict.passes)
    has_evidence = listed(state) or state.tests_passing or config.goal.verify  # an agent's own tasks prove nothing
    return bool(has_evidence) and not state.goal.is_new


def awaits_the_judge(state: State, config: Config) -> bool:
    return bool(reviews.conditions(config)) and commands_agree(state, config) and not reviews.judgement(state, config)


def unverified(state: State, config: Config) -> list[str]:
    """The user's tasks that are done on an agent's word alone, unless the user takes that."""
    if config.unverified == "accept":
        return []
    return [task.id for task in listed(state) if state.is_unverified(task)]


def awaits_the_gate(state: State, config: Config) -> bool:
    """Nothing can be decided until the branch has been measured, or the goal's checks or the cold check have run."""
    return not state.tests.is_measured or awaits_its_checks(state, config) or awaits_a_cold_check(state, config)


def awaits_its_checks(state: State, config: Config) -> bool:
    return bool(config.goal.verify and state.goal.failures is None and is_work_finished(state, config))


def awaits_a_cold_check(state: State, config: Config) -> bool:
    """It follows the goal's checks. While those fail and agents are at work on that, it can wait."""
    is_early = awaits_its_checks(state, config) or (state.goal.failures and state.team.open_sessions)
    return bool(state.tests.unchecked) and is_work_finished(state, config) and not is_early


def sessions_allowed(state: State, config: Config) -> int:
    """How many may start now."""
    is_over = (
        state.spending.budget_spent or state.team.fruitless >= config.budget.no_progress or is_achieved(state, config)
    )
    if (
        is_over
        or state.is_errand
        or state.team.disk_low
        or state.team.is_paused
        or not state.backlog.is_listed
        or (awaits_the_gate(state, config) and not (state.tests.has_baseline and state.backlog.unfinished))
    ):
        return 0
    left = max(0, min(config.budget.sessions - len(state.team.sessions), config.agents - len(state.team.open_sessions)))
    if state.outages.team_wait and all(state.outages.blocking(role) for role in config.team):
        return min(left, sum(outage.may_start_probe for outage in state.outages.by_endpoint.values()))
    return left


def may_start(state: State, role: str, beside: Collection[str] = ()) -> bool:
    """While all of a role's endpoints are out, only one session starts, to probe. `beside` are starting now too."""
    outages = state.outages.blocking(role)
    return not outages or any(
        outage.may_start_probe and not any(outage in state.outages.blocking(other) for other in beside)
        for outage in outages
    )


def listed(state: State) -> list[Task]:
    return [task for task in state.backlog.tasks.values() if task.origin is Origin.LISTED]
