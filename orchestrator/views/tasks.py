"""Each task with its state, its cost and what it landed: for `swarm tasks`, the report and the page."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

from orchestrator.journal.state import State
from orchestrator.rules.schedule import lacks, statuses, task_id_for
from orchestrator.tasks import Origin
from orchestrator.text import dollars, one_line
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.task_changes import changes_of, diff, diffs


@dataclass(frozen=True)
class TaskRow:
    id: str
    title: str
    state: str  # open, claimed, queued, review, done, blocked, dropped or reverted
    reason: str  # why it is blocked, dropped or reverted
    usd: float
    sessions: int
    commits: list[str]  # of the shared branch, that brought its work
    files: list[str]  # the first 20 of each push
    is_redone: bool  # some of its work was reverted, and it was opened again
    published: list[str]  # pull requests, or else branches

    @property
    def line(self) -> str:
        commits = " ".join(commit[:7] for commit in self.commits)
        parts = [f"{self.state}{', redone' * self.is_redone}", one_line(self.reason), dollars(self.usd), commits]
        parts += [one_line(", ".join(self.files), 120), *self.published]
        return f"{self.id}: {'; '.join(filter(None, parts))}"


def task_rows(state: State, only: Container[str] | None = None) -> list[TaskRow]:
    backlog, landed = state.backlog, state.git.pushes_by_task()
    sessions, published = defaultdict[str, int](int), defaultdict[str, list[str]](list)
    for name in (name for session in state.team.sessions.values() for name in session.claimed):
        sessions[name] += 1
    for branch in state.remote.branches.values():
        pull = state.remote.pull_requests.get(branch.branch)
        for name in branch.tasks:
            published[name].append(pull.url if pull else branch.branch)

    def row(name: str, title: str, word: str, reason: str) -> TaskRow:
        standing = [work for work in landed.get(name, ()) if not work.is_reverted or word == "reverted"]
        return TaskRow(
            name,
            title,
            word,
            reason,
            round(state.spending.by_task.get(name, 0), 4),
            sessions[name],
            list(dict.fromkeys(work.landing for work in standing)),
            list(dict.fromkeys(path for work in standing for path in work.push.changed)),
            len(standing) < len(landed.get(name, ())),
            published[name],
        )

    rows = [
        row(name, backlog.tasks[name].title if name in backlog.tasks else name, *_standing(state, name, word))
        for name, word in statuses(state).items()
        if (only is None or name in only)
        and name not in state.user.dropped
        and not _is_a_passed_check(state, name, sessions[name])
    ]
    dropped = (entry for name, entry in state.user.dropped.items() if only is None or name in only)
    return rows + [row(t.id, t.title, "reverted" if d.is_reverted else "dropped", d.reason) for t, d in dropped]


def table(rows: list[TaskRow]) -> list[str]:
    width = min(40, max(len(row.id) for row in rows))

    def line(row: TaskRow) -> str:
        commits = row.commits[-1][:7] + f" +{len(row.commits) - 1}" * bool(row.commits[1:]) if row.commits else ""
        text = one_line(f"{row.title} ({row.reason})" if row.reason else row.title, 160)
        return f"{row.id:<{width}}  {row.state:<8}  {dollars(row.usd):>8}  {commits:<10}  {text}"

    return [f"{'TASK':<{width}}  {'STATE':<8}  {'COST':>8}  {'COMMITS':<10}  TITLE", *map(line, rows)]


def task_diff(repository: Repository, state: State, task: str | None) -> str | None:
    """What waits for a review, or else has landed, or else is queued or saved. None if there is no such task.

    With no task, all that waits for a review. A number that is no task's id is that of a question.
    """
    name, asked = task_id_for(state, task or ""), state.questions.open.items()
    is_known = any(name in known for known in (state.backlog.tasks, state.backlog.done, state.user.dropped))
    waiting = {n: a for n, a in asked if a.push and (not task or a.task == name or (not is_known and str(n) == task))}
    if waiting or not task:
        return "".join(
            f"Question {number}, on {one_line(one.task or '')}: `swarm approve {number}`, or `swarm deny {number}`\n"
            + diff(repository, state.reviews.pushes[one.push].awaited.base, one.push)
            for number, one in waiting.items()
        )
    if not is_known and name not in state.backlog.claims:
        return None
    landed = state.git.pushes_by_task().get(name, [])
    if works := [work for work in landed if not work.is_reverted] or landed:
        return diffs(repository, changes_of(repository, state, {work.push.commit for work in works}))
    queued = state.team.sessions[claim.session].queued if (claim := state.backlog.claims.get(name)) else ()
    for head in (queued or state.rescues_for(name))[-1:]:
        return diff(repository, repository.merged(repository.merge_bases(head, state.git.tip) or [head]), head)
    return ""


def _standing(state: State, name: str, word: str) -> tuple[str, str]:
    if word == "claimed" and (queued := state.team.sessions[state.backlog.claims[name].session].queued):
        return "review" if any(map(state.reviews.is_pending, queued)) else "queued", ""
    if word == "open" and any(asked.push and asked.task == name for asked in state.questions.open.values()):
        return "review", ""  # between runs
    if word != "blocked":
        return word, ""
    missing = lacks(state, state.backlog.tasks[name])
    return word, state.backlog.blocked.get(name) or f"it needs {missing[0] if missing else 'a blocked task'}"


def _is_a_passed_check(state: State, name: str, sessions: int) -> bool:
    task = state.backlog.tasks.get(name)
    return task is not None and task.origin is Origin.CHECK and state.is_done(name) and not sessions
