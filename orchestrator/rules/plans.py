"""What a planner's push must hold. Every mistake is named at once, so that one more try can mend them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from orchestrator.config.proposal import PROPOSAL_FILE, parse_proposal
from orchestrator.config.schema import Config
from orchestrator.config.task_list import parse_tasks, unlinked_tasks
from orchestrator.errors import Refusal, SetupError
from orchestrator.journal.dependencies import prerequisites
from orchestrator.journal.events import Asked, Event, Planned
from orchestrator.journal.oversight import FIRST_PLAN, SPLIT
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import PLANNER
from orchestrator.rules.goal import USUAL_SPEC
from orchestrator.rules.schedule import parallelism
from orchestrator.rules.spellings import as_known
from orchestrator.tasks import Origin, Task, task_key
from orchestrator.text import counted, one_line

INIT_SCRIPT = "init.sh"
MISTAKES_SHOWN = 15
WIDE_ENOUGH = 2 / 3  # of the agents that its tasks could keep busy for two rounds

Reader = Callable[[str], bytes | None]  # a file's content at some commit


def may_change(state: State, config: Config, session: Session) -> tuple[str, ...]:
    """The protected files that are open to this session: the planner's own, and those that the user has approved."""
    if session.role != PLANNER:
        return tuple(
            p for claim in state.claims_of(session.number) for p in state.questions.permits.get(claim.task, ())
        )
    if session.duty != FIRST_PLAN:
        return (config.tasks,)
    return (config.tasks, PROPOSAL_FILE, *(() if config.spec else (USUAL_SPEC,)))


def new_tasks(state: State, config: Config, session: Session, before: Reader, after: Reader) -> tuple[Task, ...]:
    """The tasks that the push adds to the list. Refuses a plan that is wrong."""
    if session.has_answered:
        raise Refusal("your plan has been settled. End the session.")
    written, beside = _tasks_before(state, config, before)
    try:
        listed = as_known(state, parse_tasks(after(config.tasks) or b"[]", config.tasks, beside))
    except SetupError as error:
        raise Refusal(f"the plan is sent back.\nERROR {error}") from None
    old = [task for task in as_known(state, written) if task.id not in state.planning.unaccepted]
    known = {task.id for task in old}
    new = tuple(task for task in listed if task.id not in known)
    mistakes = [*_scope_mistakes(old, listed), *_task_mistakes(state, config, new)]
    if session.duty == FIRST_PLAN:
        mistakes += _first_mistakes(config, new, after)
    elif session.duty.startswith(SPLIT):
        mistakes += _split_mistakes(state, session.covers[0], new, listed)
    if mistakes:
        raise Refusal(sent_back(mistakes))
    return new


def landed(state: State, session: int, tasks: Sequence[Task]) -> list[Event]:
    """A first plan then waits for the user. Later ones only add to what the user has accepted."""
    if not tasks:
        return []
    planned = Planned(session, tuple(task.id for task in tasks))
    is_first = state.team.sessions[session].duty == FIRST_PLAN
    return [planned, Asked(session, None, "Start the team on this plan?")] if is_first else [planned]


def too_narrow(config: Config, session: Session, tasks: Sequence[Task]) -> str | None:
    """Why the planner should try for a wider plan. The parts of a split may well follow one another."""
    busy, _ = parallelism({task.id: task for task in tasks})
    possible = min(config.agents, sum(task.origin is Origin.LISTED for task in tasks) / 2)
    if session.duty.startswith(SPLIT) or busy >= WIDE_ENOUGH * possible:
        return None
    return (
        f"the plan is sent back once, for being narrow. {_width(config, tasks)}\n"
        "Drop each `depends_on` and milestone that a task could start without, and fix the interfaces first "
        "so that the rest go side by side. Commit, and `task done` again.\n"
        "If it cannot be wider, a second `task done` takes it as it is."
    )


def acceptance(config: Config, session: Session, tasks: Sequence[Task]) -> str:
    names = [task.id for task in tasks if task.origin is Origin.LISTED]
    approval = f" Work starts once the user approves it and {PROPOSAL_FILE}." if session.duty == FIRST_PLAN else ""
    accepted = f"Accepted {counted(len(names), 'new task')}: {one_line(', '.join(names), 400)}."
    return f"{accepted} {_width(config, tasks)}{approval}"


def _width(config: Config, tasks: Sequence[Task]) -> str:
    busy, most = (min(config.agents, width) for width in parallelism({task.id: task for task in tasks}))
    return f"It keeps {busy:.1f} of {counted(config.agents, 'agent')} busy on average, and {most} at most."


def sent_back(mistakes: Sequence[str]) -> str:
    more = [f"… and {len(mistakes) - MISTAKES_SHOWN} more"] if mistakes[MISTAKES_SHOWN:] else []
    errors = (f"ERROR {one_line(mistake, 400)}" for mistake in mistakes[:MISTAKES_SHOWN])
    return "\n".join(["the plan is sent back. Mend it, commit, and `task done` again.", *errors, *more])


def _tasks_before(state: State, config: Config, before: Reader) -> tuple[tuple[Task, ...], list[Task]]:
    """Those in the list, and those of the task source, which the list's may depend on."""
    content = before(config.tasks) or b"[]"
    try:
        own = {task.id for task in unlinked_tasks(content, config.tasks)}
        beside = [task for task in state.backlog.tasks.values() if _is_from_the_source(task, own, config)]
        known = own | {task.id for task in beside}
        beside = [replace(task, depends_on=tuple(filter(known.__contains__, task.depends_on))) for task in beside]
        return parse_tasks(content, config.tasks, beside), beside
    except SetupError as error:
        raise Refusal(f"the list on the branch is broken, and only the user may mend it. {error}") from None


def _is_from_the_source(task: Task, in_the_list: set[str], config: Config) -> bool:
    return bool(config.task_source) and task.origin is Origin.LISTED and task.id not in in_the_list


def _scope_mistakes(old: Sequence[Task], listed: Sequence[Task]) -> Iterator[str]:
    now = {task.id: task for task in listed}
    for task in old:
        kept = now.get(task.id)
        if kept != task and not (kept and task.origin is Origin.CHECK and kept.verify == task.verify):
            yield f"{task.id} is {'changed' if kept else 'gone'}. Only the user may change or drop a task: put it back."


def _task_mistakes(state: State, config: Config, new: Sequence[Task]) -> Iterator[str]:
    if not (own := [task for task in new if task.origin is Origin.LISTED]):
        yield f"{config.tasks} has no new task. If nothing more can be done, `task release --blocked -m WHY`."
    for task in own:
        if task.marked_done:
            yield f"{task.id} is marked as passing. Every new task starts open, as with `passes: false` or `- [ ]`."
        if not (task.verify or (config.evaluator and task.details)):
            yield f"{task.id} has no `verify` command" + (", and no `steps` to evaluate." if config.evaluator else ".")
        if (taken := state.backlog.task_ids.get(task_key(task.id))) and taken not in state.planning.unaccepted:
            yield f"the id {task.id} is taken. Choose another."


def _first_mistakes(config: Config, new: Sequence[Task], after: Reader) -> Iterator[str]:
    if not config.spec and not after(USUAL_SPEC):
        yield f"there is no {USUAL_SPEC}. Grow the goal into one."
    if not after(INIT_SCRIPT):
        yield f"there is no {INIT_SCRIPT}. Write one that starts the project."
    yield from (f"{t.id} has no `milestone`." for t in new if t.origin is Origin.LISTED and not t.milestone)
    try:
        proposed = parse_proposal(after(PROPOSAL_FILE) or b"").under(config)
    except SetupError as error:
        yield from str(error).splitlines()
        return
    yield from (f"{PROPOSAL_FILE} proposes no `{key}`." for key in ("tests", "protected") if not getattr(proposed, key))


def _split_mistakes(state: State, whole: str, new: Sequence[Task], listed: Sequence[Task]) -> Iterator[str]:
    parts, after_it = state.planning.parts | {whole: tuple(task.id for task in new)}, {whole}
    left = [task for task in (*state.backlog.tasks.values(), *listed) if not state.is_done(task.id)]
    while more := {t.id for t in left if after_it.intersection(prerequisites(t, parts))} - after_it:
        after_it |= more
    for task in new:
        if task.id in after_it:
            yield f"{task.id} waits for {whole} or its milestone, and {whole} is to wait for its parts."
