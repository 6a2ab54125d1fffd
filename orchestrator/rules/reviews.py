"""What the evaluator and the judge have yet to look at, and what their verdicts come to."""

from collections.abc import Mapping, Sequence

from orchestrator.config.schema import Config
from orchestrator.errors import Refusal
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import CODE_REVIEWER, JUDGE
from orchestrator.rules.schedule import task_id_for, waits_for
from orchestrator.rules.session_end import after_a_try
from orchestrator.tasks import Task
from orchestrator.text import one_line


def unreviewed(state: State, config: Config) -> Mapping[str, int]:
    return state.reviews.waiting if config.evaluator else {}


def evaluations(state: State, config: Config) -> dict[str, list[str]]:
    """The tasks that can be evaluated now, under the name of the duty that covers them."""
    if not (config.evaluator and state.reviews.waiting):
        return {}
    if config.evaluator.when == "task":
        return {f"review:task:{task}": [task] for task in state.reviews.waiting}
    is_by_milestone = config.evaluator.when == "milestone"
    under_way = {task.milestone for task in state.backlog.unfinished.values()} if is_by_milestone else set()
    found: dict[str, list[str]] = {}
    for task in (state.backlog.tasks[name] for name in state.reviews.waiting):
        if is_by_milestone and task.milestone:
            if task.milestone not in under_way:
                found.setdefault(f"review:milestone:{task.milestone}", []).append(task.id)
        elif not state.backlog.unfinished:
            found.setdefault("review:end", []).append(task.id)
    return found


def due_check(state: State, config: Config) -> Task | None:
    """A milestone's check or the smoke check, once all before it is done, audited and evaluated."""
    if state.tests.unaudited:
        return None
    waiting = unreviewed(state, config) if config.evaluator and config.evaluator.when != "end" else {}
    untried = (
        state.backlog.unfinished.get(name) for name in state.backlog.checks if name not in state.backlog.failed_checks
    )
    for task in filter(None, untried):
        if task.id not in state.backlog.claims and not (
            waits_for(state, task) or any(n in waiting for n in task.depends_on)
        ):
            return task
    return None


def conditions(config: Config) -> tuple[str, ...]:
    """What the judge is asked. A goal that is only a sentence is its own condition."""
    return (config.goal.conditions or tuple(filter(None, [config.goal.outcome]))) if config.judge else ()


def judges_duty(state: State, config: Config) -> str:
    """A verdict holds for one goal and one state of the code."""
    return f"judge:{config.goal.digest}:{state.git.code_version}"


def judgement(state: State, config: Config) -> ev.Reviewed | None:
    last = state.reviews.judgement
    return last if last and state.team.sessions[last.session].duty == judges_duty(state, config) else None


def verdict(
    state: State,
    config: Config,
    session: Session,
    word: str,
    findings: str,
    tasks: Sequence[str],
    scores: Mapping[str, float],
    evidence: Sequence[str],
) -> list[ev.Event]:
    """Anything but a whole and clear answer is refused, and so is no pass."""
    if session.has_answered:
        raise Refusal("you have given your verdict. End the session.")
    if word not in ("PASS", "NEEDS_WORK"):
        raise Refusal(f"the verdict is PASS or NEEDS_WORK, not `{one_line(word, 40)}`.")
    if session.role in (JUDGE, CODE_REVIEWER):
        return [ev.Reviewed(session.number, word == "PASS", findings, evidence=tuple(evidence))]

    short = _below_threshold(config.evaluator.criteria if config.evaluator else {}, scores)
    named = [task_id_for(state, name) for name in tasks]
    if strangers := [name for name in named if name not in session.covers]:
        raise Refusal(f"{one_line(strangers[0])} is not among your tasks. See `task list`.")
    passes = word == "PASS" and not short
    if passes and named:
        raise Refusal("`--task` names the tasks that need work. PASS is for all of yours.")
    if not passes and not named and len(session.covers) > 1:
        raise Refusal(f"{short}Name each task that needs work, with `--task ID`.")
    # One that has been rewritten or reopened meanwhile is no longer this session's to decide.
    own = tuple(
        name for name in dict.fromkeys(named or session.covers) if state.reviews.waiting.get(name) == session.number
    )
    events: list[ev.Event] = [ev.Reviewed(session.number, passes, short + findings, own, dict(scores), tuple(evidence))]
    for name in () if passes else own:
        reason = f"The evaluator says NEEDS_WORK. {short}{findings}"
        events += [ev.TaskReopened(name, reason, counts_as_try=True), *after_a_try(state, config, name, reason)]
    return events


def _below_threshold(criteria: Mapping[str, float], scores: Mapping[str, float]) -> str:
    if scores.keys() != criteria.keys() or not all(0 <= score <= 10 for score in scores.values()):
        wanted = " ".join(f"--score {name}=N" for name in criteria)
        raise Refusal(f"score each criterion from 0 to 10: {wanted}" if criteria else "there are no criteria to score.")
    low = [name for name, least in criteria.items() if scores[name] < least]
    return "".join(f"{name} scores {scores[name]:g}, and needs {criteria[name]:g}. " for name in low)
