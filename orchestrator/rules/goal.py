"""Whether a run goes on, and if it does not, why."""

from orchestrator.config.schema import Config
from orchestrator.journal.events import GoalState, RunEnded
from orchestrator.journal.state import State
from orchestrator.rules.schedule import is_ready, names_own_work
from orchestrator.tasks import Origin, Task
from orchestrator.text import counted, dollars

SPARE_FAILURES = 5


def must_stop_now(state: State, config: Config, seconds: float) -> RunEnded | None:
    """The limits that end running sessions too."""
    budget = config.budget
    if seconds >= budget.hours * 3600:
        return _limited(f"{budget.hours:g} hours", "hours")
    if budget.usd is not None and state.usd >= budget.usd:
        return _limited(dollars(budget.usd), "usd")
    if state.failures_in_a_row >= config.agents + SPARE_FAILURES:
        return RunEnded(GoalState.UNMET, f"{state.failures_in_a_row} sessions in a row failed. {state.last_failure}")
    return None


def is_work_finished(state: State) -> bool:
    """Every task is done and the suite is green. Only the goal's own checks can still say no."""
    return state.is_measured and not (state.failing or state.unfinished or state.unaudited)


def is_achieved(state: State, config: Config) -> bool:
    if not is_work_finished(state):
        return False
    has_evidence = _listed(state) or state.tests_passing or config.goal.verify  # an agent's own tasks prove nothing
    checks_pass = not config.goal.verify or state.goal_failures == ()
    return bool(has_evidence) and checks_pass and not unverified(state, config)


def unverified(state: State, config: Config) -> list[str]:
    """The user's tasks that are done on an agent's word alone, unless the user takes that."""
    if config.unverified == "accept":
        return []
    return [task.id for task in _listed(state) if state.is_unverified(task)]


def awaits_the_gate(state: State, config: Config) -> bool:
    """Nothing can be decided until the branch has been measured, or the goal's checks have run."""
    return not state.is_measured or bool(config.goal.verify and state.goal_failures is None and is_work_finished(state))


def sessions_allowed(state: State, config: Config) -> int:
    """How many may start now."""
    is_over = state.budget_spent or state.fruitless >= config.budget.no_progress or is_achieved(state, config)
    if is_over or state.disk_low or awaits_the_gate(state, config):
        return 0
    left = max(0, config.budget.sessions - len(state.sessions))
    return min(left, state.may_start_probe) if state.pause else left


def conclusion(state: State, config: Config) -> RunEnded | None:
    """How the run ends, once nobody is working and nobody can start."""
    if state.open_sessions or state.claims or state.unaudited or awaits_the_gate(state, config):
        return None
    if is_achieved(state, config):
        return achievement(state, config)
    if names_own_work(state) or any(is_ready(state, task) for task in state.unfinished.values()):
        if state.budget_spent:
            return RunEnded(GoalState.BUDGET_LIMITED, state.budget_spent)
        if state.fruitless >= config.budget.no_progress:
            return RunEnded(GoalState.UNMET, _no_progress(state))
        sessions = config.budget.sessions
        return _limited(counted(sessions, "session"), "sessions") if len(state.sessions) >= sessions else None
    return RunEnded(GoalState.UNMET, _obstacle(state, config))


def achievement(state: State, config: Config) -> RunEnded:
    evidence = [
        f"{counted(len(state.tasks), 'task')} done" if state.tasks else "",
        f"{counted(state.tests_passing, 'test')} passing" if state.tests_passing else "",
        f"{len(state.quarantined)} quarantined as flaky" if state.quarantined else "",
        "the goal's checks pass" if config.goal.verify else "",
    ]
    return RunEnded(GoalState.ACHIEVED, ", ".join(filter(None, evidence)))


def _listed(state: State) -> list[Task]:
    return [task for task in state.tasks.values() if task.origin is Origin.LISTED]


def _limited(limit: str, key: str) -> RunEnded:
    return RunEnded(GoalState.BUDGET_LIMITED, f"reached the limit of {limit}. Raise `budget.{key}` and run again.")


def _no_progress(state: State) -> str:
    clue = f"\n{state.last_failure}" if state.failures_in_a_row else ""
    return (
        f"no task was done and no test newly passed in {counted(state.fruitless, 'session')} (`budget.no_progress`). "
        f"`swarm logs` shows what they did.{clue}"
    )


def _obstacle(state: State, config: Config) -> str:
    if blocked := [(task, why) for task, why in state.blocked.items() if not state.is_done(task)]:
        task, why = blocked[0]
        return f"{counted(len(blocked), 'task')} blocked. `swarm run` tries again. The first is {task}: {why}"
    if state.failing:
        return f"{counted(len(state.failing), 'test')} failing, such as {min(state.failing)}. Add a task for them."
    if names := unverified(state, config):
        return (
            f"{counted(len(names), 'task')} unverified, such as {names[0]}: nothing checked the agent's word. "
            "Mark them as passing once you have looked, or set `unverified: accept`."
        )
    return "every task is done, but the goal's checks fail. Add tasks for them.\n" + "\n".join(
        state.goal_failures or ()
    )
