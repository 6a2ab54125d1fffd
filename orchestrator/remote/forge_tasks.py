"""What issues and feedback come to as tasks. Their text is only ever shown: it sets no command, check or dependency."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from orchestrator.forge import Feedback
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.remote.inbox import LabelledIssue, PullRequestNews
from orchestrator.tasks import Origin, Task
from orchestrator.text import one_line, printable
from test_harness.output import clip

MAX_BYTES = 64 * 1024
WITHDRAWN = "Its issue was closed, or lost its label."


def from_issues(state: State, labelled: Sequence[LabelledIssue]) -> Iterator[ev.Event]:
    backlog, user = state.backlog, state.user
    for one in labelled:
        issue, name = one.issue, f"issue-{one.issue.number}"
        known, is_dropped = user.given.get(name), name in user.dropped
        if (
            issue.number in user.job.issues
            or state.is_done(name)
            or (is_dropped and user.dropped[name][1].reason != WITHDRAWN)
        ):
            continue
        comments = "\n\n".join(f"{comment.author} commented:\n{comment.body}" for comment in issue.comments)
        task = Task(name, one_line(issue.title, 300), _text(issue.body), context=_text(f"{issue.url}\n\n{comments}"))
        if known and not is_dropped and (name in backlog.claims or not one.is_vouched_for):
            task = replace(known, context=task.context)
        elif not one.is_vouched_for:
            continue
        if task != known or is_dropped:
            yield ev.TaskGiven(task, issue.number)
    present = {one.issue.number for one in labelled}
    for name, number in user.issues.items():
        if number not in present and name in backlog.unfinished:
            yield ev.TaskDropped(name, WITHDRAWN)


def from_feedback(state: State, news: PullRequestNews, attempts: int) -> Iterator[ev.Event]:
    """All that is new on one pull request is one task. Checks that go on failing are given up after `attempts`."""
    remote, pull, known = state.remote, news.pull, state.remote.pull_requests[news.branch]
    if (known.number, known.state) != (pull.number, pull.state):
        yield replace(known, number=pull.number, url=pull.url, state=pull.state)
    if not (items := [item for item in news.feedback if item.id not in remote.feedback]):
        return
    is_for_checks, ids = all(item.kind == "check" for item in items), tuple(item.id for item in items)
    tasks = remote.branches[news.branch].tasks
    if (is_for_checks and remote.check_fixes[news.branch] >= attempts) or any(map(state.user.has_reverted, tasks[:1])):
        yield ev.FeedbackTaken(news.branch, ids)
        return
    name = next(name for n in count(1) if (name := f"pr-{pull.number}-fix-{n}") not in remote.fixes)
    about = (
        f"The team's work on {one_line(', '.join(tasks))} is in pull request {pull.number}. Make the changes that this "
        "feedback asks for, and no others. If it asks for none, run `task done` with no commit."
    )
    task = Task(
        name,
        f"{'Mend the checks' if is_for_checks else 'Answer the review'} of pull request {pull.number}",
        _text("\n\n".join([about, *map(_quoted, items)])),
        priority=0,
        origin=Origin.ADDED,
    )
    yield ev.FeedbackTaken(news.branch, ids, task, is_for_checks)


def _quoted(item: Feedback) -> str:
    place = f" on {item.path}" + (f", line {item.line}" if item.line else "") if item.path else ""
    return f"A check failed: {item.body} {item.url}" if item.kind == "check" else f"{item.author}{place}:\n{item.body}"


def _text(text: str) -> str:
    return clip(printable(text).strip(), MAX_BYTES)
