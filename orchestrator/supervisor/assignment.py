"""The part of a briefing that says what this session is for, and how it answers."""

from orchestrator import ids
from orchestrator.config.schema import Config
from orchestrator.journal.oversight import FIRST_PLAN, SPLIT
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import CODE_REVIEWER, EVALUATOR, JUDGE, PLANNER
from orchestrator.rules import reviews
from orchestrator.rules.goal import USUAL_SPEC
from orchestrator.tasks import LOCK_FOLDER, Task, lock_name
from orchestrator.text import one_line

_ANSWER = (
    'Answer with `task verdict PASS -m "EVIDENCE"` or `task verdict NEEDS_WORK -m "FINDINGS"`. Nothing else counts.'
)


def describe(task: Task) -> str:
    verify = f"It is done when this passes on the merged tree: `{task.verify}`" if task.verify else ""
    tests = f"Its tests: {one_line(' '.join(task.tests[:50]), 600)}" if task.tests and not task.verify else ""
    return "\n".join(filter(None, [f"{task.id}: {task.title}", verify, tests, task.details, task.context]))


def assignment(state: State, config: Config, session: Session) -> list[str]:
    """The instructions come before the tasks' text, which may be cut."""
    tasks = [describe(state.backlog.tasks[name]) for name in session.covers if name in state.backlog.tasks]
    if session.role == EVALUATOR:
        return [*_evaluating(config, session), *tasks]
    if session.role == CODE_REVIEWER:
        return [_ANSWER, "Review the change that `git diff HEAD~` shows." + " It is for this:\n" * bool(tasks), *tasks]
    if session.role == JUDGE:
        return [_ANSWER, "Decide whether all of this holds:", *(f"- {text}" for text in reviews.conditions(config))]
    if session.role == PLANNER:
        return [*_planning(state, config, session), *tasks]
    if session.duty:
        return [f"You are the standing role `{session.role}`. You hold no task. Land each step with `git push`."]
    if session.task is None:
        return ["None is assigned. Choose the most useful next step, and claim it with `task claim NAME`."]
    claimed = f"It is claimed for you in {LOCK_FOLDER}/{lock_name(session.task)}. `task show` prints it in full.\n"
    built_on = (
        f"Your checkout holds work on {one_line(', '.join(session.after), 300)} that is still at the gate. Yours lands "
        "after it, and only your own changes are judged. Update with plain `git pull`: do not rebase or reset.\n"
    )
    return [
        claimed,
        built_on if session.after else "",
        describe(state.backlog.tasks[session.task]) if session.task in state.backlog.tasks else session.task,
    ]


def evidence(state: State, config: Config) -> list[str]:
    """What has been measured on the branch, with no agent's word in it."""
    visible = sorted(test for test in state.tests.failing if not ids.is_reserved(test))[:10]
    lines = [
        f"- {state.tests_passing} tests pass and {len(state.tests.failing)} fail. {one_line(' '.join(visible), 300)}"
    ]
    lines += [f"- The goal's check fails: {one_line(failure, 400)}" for failure in state.goal.failures or ()]
    return lines + (["- The goal's checks pass."] if config.goal.verify and state.goal.failures == () else [])


def _evaluating(config: Config, session: Session) -> list[str]:
    criteria = config.evaluator.criteria if config.evaluator else {}
    scores = ", ".join(f"`--score {name}=N` (it needs {least:g})" for name, least in criteria.items())
    several = "NEEDS_WORK names each task at fault with `--task ID`. `task list` and `task show ID` have them all."
    return [
        f"{_ANSWER} Keep screenshots and logs with `--attach FILE`.",
        f"Score each criterion from 0 to 10: {scores}." if criteria else "",
        several if len(session.covers) > 1 else "",
        "Check this:\n",
    ]


def _planning(state: State, config: Config, session: Session) -> list[str]:
    lands = (
        f"The task list is `{config.tasks}`. Commit, and run `task done`: the plan is checked, and sent back if wrong."
    )
    checks = "A task that no command can check may have `steps` alone, for the evaluator." if config.evaluator else ""
    if session.duty == FIRST_PLAN:
        source = f"Plan from `{config.spec}`." if config.spec else f"First grow the goal into `{USUAL_SPEC}`."
        denied = f"The user sent the last plan back, and you may rewrite it: {state.planning.objection}"
        size = f"The team has {config.agents} agents."
        return [f"Write the first plan. {source} {size}", denied if state.planning.objection else "", lands, checks]
    if session.duty.startswith(SPLIT):
        return [
            "This task has failed too often. Add smaller tasks that lead up to it, and leave it as it is: "
            "it opens again when they are done.",
            lands,
            checks,
        ]
    return ["Every task is done, and the goal is not met. Add the tasks that close the gap.", lands, checks]
