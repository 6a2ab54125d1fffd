"""What a session is told after its prompt, within a cap however long the run has been."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from orchestrator.config.schema import Config
from orchestrator.journal.backlog import Handover
from orchestrator.journal.events import NoteKind
from orchestrator.journal.memory import Note
from orchestrator.journal.oversight import SPLIT
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.memory.search import Index
from orchestrator.roles import JUDGE, PLANNER
from orchestrator.rules import affinity, budget
from orchestrator.rules.progress import progress
from orchestrator.rules.queued_work import rescued_session
from orchestrator.supervisor.assignment import assignment, evidence
from orchestrator.supervisor.task_board import dependants, holding
from orchestrator.tasks import Origin, Task
from orchestrator.text import dollars, duration, one_line

STABLE_SHARE = 0.45  # of the cap, at most
ITEMS = 12  # of any one kind

_HEAD = "# Briefing"
_CUT = "… (`task brief` has more)"


@dataclass(frozen=True, eq=False)
class _Section:
    title: str
    lines: Iterable[str]
    weight: int  # its claim on the room, when there is not enough for all


def briefing(state: State, config: Config, index: Index, session: Session, cap: int) -> str:
    """What all sessions share comes first, and is cut without regard to the rest, for the provider's prompt cache."""
    has_memory = config.briefing.enabled and not session.is_review
    steering = [f"- {note.text}" for note in _newest(state, NoteKind.STEERING, 5 * ITEMS)]
    steering += [
        f"- Do not do this, which I have taken out: {one_line(task.title)}. {one_line(drop.reason)}".rstrip()
        for task, drop in islice(reversed(state.user.dropped.values()), ITEMS)
    ]
    stable = [_Section("The goal", _goal(config), 4), _Section("From the user, newest first", steering, 4)]
    if has_memory:
        stable += [
            _Section("What the tests do not catch", _lines(config, _newest(state, NoteKind.BLIND_SPOT)), 1),
            _Section("Scripts that work", _skills(state, config), 1),
        ]
    own = [_Section("Your task", assignment(state, config, session), 8)]
    if session.role in (PLANNER, JUDGE):
        own += [_Section("Evidence", evidence(state, config), 3)]
    if has_memory:
        own += _from_memory(state, config, index, session)
    if has_memory or session.role == JUDGE:
        own += [_Section("What is done", _done(state, session), 2)]
    own += [_Section("You", _limits(state, config, session), 6)]
    first = _HEAD + _fitted(stable, int(STABLE_SHARE * cap))
    return first + _fitted(own, cap - len(first.encode()))


def _fitted(sections: Sequence[_Section], room: int) -> str:
    """Room that a short section does not need goes to the long ones."""
    bodies = [(section, "\n".join(filter(None, section.lines))) for section in sections]
    texts = {section: f"\n\n## {section.title}\n\n{body}".encode() for section, body in bodies if body}
    weight = sum(section.weight for section in texts)
    for section in sorted(texts, key=lambda section: len(texts[section]) / section.weight):
        if len(texts[section]) > (share := room * section.weight // weight):
            texts[section] = texts[section][: max(0, share - len(_CUT.encode()))] + _CUT.encode()
        room, weight = room - len(texts[section]), weight - section.weight
    return "".join(text.decode(errors="ignore") for text in texts.values())


def _goal(config: Config) -> list[str]:
    goal = config.goal
    parts = {
        "Constraint": goal.constraints,
        "Boundary": goal.boundaries,
        "Specified in": [config.spec] if config.spec else [],
        "Checked by": [f"`{command}`" for command in goal.verify],
        "Judged on": goal.conditions,
        "How to iterate": goal.iteration,
        "Stop, with `task release --blocked -m WHY`, when": goal.blocked_when,
        "Protected (add new files there freely, but change or remove none)": [", ".join(config.protected)],
        "Guarded (you may edit these, but your code must pass their old versions too)": [
            ", ".join(config.guarded.paths)
        ],
    }
    return [goal.outcome, *(f"- {label}: {text}" for label, texts in parts.items() for text in texts if text)]


def _skills(state: State, config: Config) -> list[str]:
    working = sorted(state.memory.working_skills & state.memory.skills.keys()) if config.memory.skills else []
    return [f"- `{path}`: {state.memory.skills[path].description}" for path in working]


def _from_memory(state: State, config: Config, index: Index, session: Session) -> list[_Section]:
    task = state.backlog.tasks.get(session.subject or "")
    handover = state.backlog.handovers.get(session.task or session.duty, Handover())
    tried = state.backlog.handovers.get(session.covers[0], Handover()) if session.duty.startswith(SPLIT) else handover
    on_task = list(islice(reversed(state.memory.by_task[session.subject].values()), 3)) if session.subject else []
    handed = [
        note
        for name in (_needed(state, task) if task and config.memory.notes else ())
        for note in _handed_over(state, name)
    ]
    found = index.decisions_about(f"{task.title} {task.details}", ITEMS // 2) if task and config.memory.notes else []
    decisions = chain(
        (state.memory.notes[number] for number in found if number in state.memory.notes),
        _newest(state, NoteKind.DECISION, 3),
    )
    bearing = [note for note in dict.fromkeys(decisions) if note not in (*on_task, *handed)]
    lessons = _newest(state, NoteKind.LESSON, 3) if config.memory.lessons else []
    unspent = [note for note in _newest(state, NoteKind.PROGRESS, 5 * ITEMS) if not state.is_done(note.task or "")]
    recent = [note for note in (*lessons, *unspent[:3]) if note not in (*on_task, *handed)]
    judged = state.reviews.judgement
    return [
        _Section("The judge's last findings", [judged.findings] if judged and not judged.passes else [], 4),
        _Section("Where this was left", _left(state, session, handover, _lines(config, on_task)), 6),
        _Section("Why earlier tries failed", (f"- {text}" for text in tried.lessons if config.memory.lessons), 3),
        _Section(
            "From the tasks that yours needs",
            (f"- {n.task} (note {n.number}): {one_line(n.text, 1500)}" for n in handed),
            5,
        ),
        _Section("Decisions that bear on it", _lines(config, bearing), 3),
        _Section("The team", _team(state, session), 2),
        _Section("Recent notes", _lines(config, recent), 1),
    ]


def _needed(state: State, task: Task) -> list[str]:
    """Those that it names come first, and then those of the milestone that it waited for."""
    checks = (state.backlog.tasks[name] for name in task.depends_on if name in state.backlog.checks)
    names = dict.fromkeys([*task.depends_on, *(name for check in checks for name in check.depends_on)])
    return list(islice(filter(state.memory.by_task.get, names), ITEMS))


def _handed_over(state: State, task: str) -> list[Note]:
    """Of its notes on progress, all but the last are spent. So is swarm's own, on a session that died."""
    notes = list(reversed(state.memory.by_task[task].values()))
    last = [note for note in notes if note.kind is NoteKind.PROGRESS and note.author != "swarm"][:1]
    return last + [note for note in notes if note.kind in (NoteKind.DECISION, NoteKind.LESSON)][: ITEMS // 2]


def _left(state: State, session: Session, handover: Handover, notes: list[str]) -> list[str]:
    rescues = state.rescues_for(session.task or session.duty)[-4:]
    permits = state.questions.permits.get(session.task or "")
    return [
        f"- {one_line(handover.answer, 800)}" if handover.answer else "",
        f"- For this task you may change: {', '.join(permits)}" if permits else "",
        *(_rescue(state, session, ref) for ref in rescues),
        f"- {one_line(handover.release, 300)}" if handover.release else "",
        *notes[:1],
        f"- It was sent back:\n{handover.refusal}" if handover.refusal else "",
        *notes[1:],
    ]


def _rescue(state: State, session: Session, ref: str) -> str:
    earlier = rescued_session(state, ref)
    if not (
        foreign := [name for name in earlier.after if name in state.backlog.unfinished and name not in session.after]
    ):
        return f"- Unlanded work is saved. To go on from it: `git pull --no-rebase origin {ref}`"
    return (
        f"- Unlanded work is saved, on top of work on {one_line(', '.join(foreign))} that is not yours to land. "
        f"Take only its own: `git fetch origin {ref} && "
        f"git diff {earlier.base} FETCH_HEAD -- . ':!current_tasks' | git apply -3`"
    )


def _done(state: State, session: Session) -> list[str]:
    def grounds(name: str) -> str:
        if review := state.reviews.passed.get(name):
            return f"the evaluator passed it: {one_line(state.reviews.verdicts[review].findings, 120)}"
        if name not in state.backlog.done:
            return "the user marked it"
        return "its check passed" if state.backlog.done[name] else "unverified"

    task = state.backlog.tasks.get(session.subject or "")
    names = dict.fromkeys([*(task.depends_on[:ITEMS] if task else ()), *islice(reversed(state.backlog.done), ITEMS)])
    done = (state.backlog.tasks[name] for name in names if name in state.backlog.tasks and state.is_done(name))
    return [progress(state), *(f"- {task.id}: {grounds(task.id)}" for task in done if task.origin is not Origin.CHECK)]


def _team(state: State, session: Session) -> list[str]:
    waiting = one_line(", ".join(islice(dependants(state, session.task), ITEMS)), 300) if session.task else ""
    contested = one_line(", ".join(sorted(affinity.contested(state))), 300)
    others = (claim for claim in state.backlog.claims.values() if claim.session != session.number)
    return [
        f"- Your task is needed by {waiting}. Tell them what they need with `task done -m NOTE`." if waiting else "",
        f"- Edits keep conflicting in {contested}. Put what you can into files of its own." if contested else "",
        *(f"- {holding(state, claim)}" for claim in islice(others, 3 * ITEMS)),
    ]


def _limits(state: State, config: Config, session: Session) -> list[str]:
    seconds = min(config.agent_of(session.role).timeout, config.budget.hours * 3600 - state.seconds_at(time.time()))
    limits = budget.allowances(state, config.budget, session) if state.run and state.run.usd else []
    money = min((limit.limit - limit.spent for limit in limits if limit.key != "tokens"), default=None)
    left = duration(max(0, seconds)) + ("" if money is None else f" and {dollars(max(0, money))}")
    return [
        f"- You are {session.agent}, on the branch `{state.git.branch}`, with {left} left.",
        f"- On the branch {state.tests_passing} tests pass and {len(state.tests.failing)} fail."
        if config.tests
        else "",
        "- The gate also runs hidden tests, and tells only how many fail." if config.hidden.tests else "",
        *(f"- The gate keeps {r.name} from getting worse: `{one_line(r.run, 100)}`" for r in config.ratchets),
    ]


def _newest(state: State, kind: NoteKind, count: int = ITEMS) -> list[Note]:
    return list(islice(reversed(state.memory.by_kind[kind].values()), count))


def _lines(config: Config, notes: Iterable[Note]) -> list[str]:
    return [
        f"- {note.author} (note {note.number}): {one_line(note.text, 600)}" for note in notes if config.memory.notes
    ]
