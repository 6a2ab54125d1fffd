"""What the user can do to single tasks, whether or not a run is up."""

from orchestrator.config.task_list import id_from
from orchestrator.errors import Refusal
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.rules import dependants
from orchestrator.rules.notes import within_limit
from orchestrator.rules.schedule import lacks, task_id_for
from orchestrator.tasks import SMOKE, Origin, Task, id_problem, task_key
from orchestrator.text import one_line

MAX_TEXT = 64 * 1024


class TaskControl:
    """Each answers with a few lines for the user."""

    def __init__(self, journal: Journal, is_running: bool) -> None:
        self._journal, self._state = journal, journal.state
        self._then = "" if is_running else " `swarm run` goes on."

    async def add(self, text: str, task: str | None, verify: str | None, after: list[str]) -> str:
        state, (title, _, details) = self._state, within_limit(text, MAX_TEXT).strip().partition("\n")
        name = id_from(title) if task is None else task.strip()
        if problem := id_problem(name) or (task_key(name) == SMOKE and "is swarm's own"):
            raise Refusal(f"the id {problem}. Give a short, plain one with --id.")
        if (known := task_id_for(state, name)) in state.user.dropped:
            raise Refusal(f"you have dropped {known}. `swarm retry` it, or give this one another --id.")
        if task_key(name) in state.backlog.task_ids:
            raise Refusal(f"there is a task {known} already. Give this one another --id.")
        needs = tuple(dict.fromkeys(known_task(state, prerequisite).id for prerequisite in after))
        self._journal.record(ev.TaskGiven(Task(known, title.strip(), details.strip(), needs, verify=verify or None)))
        unchecked = "" if verify else " With no --verify, only an evaluator can check it."
        return f"Added {known}.{unchecked}{self._then}"

    async def drop(self, task: str, reason: str) -> str:
        state = self._state
        if (name := task_id_for(state, task)) in state.user.dropped:
            return f"{name} is out already."
        found = known_task(state, name)
        if state.is_done(name):
            raise Refusal(f"{name} is done. `swarm revert {name}` takes its work out.")
        if found.origin is Origin.CHECK:
            raise Refusal(f"{name} is a check. Remove it where it is written.")
        waiting = [other for other in dependants.declared(state, [name]) if not state.is_done(other)]
        tests = found.tests if found.is_from_the_gate else ()
        self._journal.record(ev.TaskDropped(name, reason and within_limit(reason), tests))
        lines = [f"Dropped {name}. `swarm retry {name}` brings it back."]
        lines += ["Its tests no longer have to pass."] if tests else []
        lines += ["What it has landed so far stays."] if name in state.git.pushes_by_task() else []
        lines += [f"These needed it, and now go ahead without: {one_line(', '.join(waiting), 400)}."] if waiting else []
        return "\n".join(lines)

    async def retry(self, task: str, advice: str) -> str:
        state = self._state
        if (name := task_id_for(state, task)) not in state.user.dropped:
            if missing := lacks(state, known_task(state, name)):
                raise Refusal(f"{name} needs {missing[0]}, which you reverted. Retry that.")
            if state.is_done(name):
                raise Refusal(f"{name} is done. `swarm revert {name} --redo -m WHY` has it done again.")
            if claim := state.backlog.claims.get(name):
                raise Refusal(f"{state.team.sessions[claim.session].holder} is at work on {name}.")
        self._journal.record(ev.TaskRetried(name, advice and within_limit(advice)))
        return f"{name} is open, with fresh tries and a fresh `budget.task_usd`.{self._then}"

    async def note_published(self, branches: list[ev.Published], pull_requests: list[ev.PullRequestSeen]) -> str:
        self._journal.record(*branches, *pull_requests)
        return ""


def known_task(state: State, name: str) -> Task:
    if (task := state.backlog.tasks.get(task_id_for(state, name))) is None:
        raise Refusal(f"there is no task called `{one_line(name)}`. See `swarm tasks`.")
    return task
