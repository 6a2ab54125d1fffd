"""What a pull request says: the task, the evidence and the cost."""

from collections.abc import Iterator

from orchestrator.forge import inert
from orchestrator.journal.events import Published
from orchestrator.journal.state import State
from orchestrator.tasks import Task
from orchestrator.text import counted, dollars, one_line
from test_harness.output import clip

MAX_TASK_BYTES = 4000
MAX_BYTES = 50_000  # GitHub takes 65,536 characters


def title(state: State, branch: Published) -> str:
    tasks = _tasks(state, branch)
    if branch.is_per_task and any(map(state.user.has_reverted, branch.tasks[:1])):
        return inert(f"Revert {one_line(branch.tasks[0], 150)}")
    if tasks and (branch.is_per_task or len(tasks) == 1):
        return inert(one_line(tasks[0].title, 150))
    pushes = [work.push.subject for push in branch.pushes if (work := state.git.pushes.get(push))]
    goal = "" if branch.is_per_task or not state.run else state.run.goal
    return inert(one_line(goal or (counted(len(tasks), "task") if tasks else (*pushes, branch.branch)[0]), 150))


def body(state: State, branch: Published) -> str:
    tasks = _tasks(state, branch)
    sessions = [session for session in state.team.sessions.values() if session.subject in branch.tasks]
    tested = (
        "The gate ran the project's tests on exactly this code."
        if branch.is_tested
        else "The gate tested this change together with the team's other work, and not on this branch as it stands."
    )
    usd = dollars(sum(state.spending.by_task.get(task, 0) for task in branch.tasks))
    agent = inert(one_line(state.run.agent)) if state.run else ""
    issues = [number for task in tasks if state.is_done(task.id) and (number := state.user.issues.get(task.id))]
    parts = [
        clip("\n\n".join(_task_text(task) for task in tasks), MAX_BYTES // 2),
        "## Evidence\n\n" + clip("\n".join([f"- {tested}", *_evidence(state, tasks)]), MAX_BYTES // 2),
        f"## Cost\n\n{usd}, in {counted(len(sessions), 'session')} of swarm's agents ({agent}).",
        f"This is stacked on {inert(branch.after)}, which has to be merged first." if branch.after else "",
        "\n".join(f"Closes #{number}" for number in issues),
    ]
    return "\n\n".join(filter(None, parts))


def _tasks(state: State, branch: Published) -> list[Task]:
    return [state.backlog.tasks[name] for name in branch.tasks if name in state.backlog.tasks]


def _task_text(task: Task) -> str:
    quoted = (f"> {line}" for line in inert(clip(task.details, MAX_TASK_BYTES)).splitlines())
    return "\n".join([f"## {inert(one_line(f'{task.id}: {task.title}'))}", "", *quoted]).strip()


def _evidence(state: State, tasks: list[Task]) -> Iterator[str]:
    for task in tasks:
        if not state.is_done(task.id):
            said = "It is not finished."
        elif task.verify:
            said = f"Its check passed: {one_line(task.verify, 300)}"
        else:
            said = "Its tests passed." if task.tests else "It has no check of its own."
        if review := state.reviews.passed.get(task.id):
            said += f" The evaluator passed it: {one_line(state.reviews.verdicts[review].findings, 500)}"
        yield f"- {inert(f'{task.id}: {said}')}"
