"""What a session is told after the prompt: its task, and what came before it."""

from orchestrator.config.schema import Config
from orchestrator.journal.state import Handover, Session, State
from orchestrator.tasks import LOCK_FOLDER, Task, lock_name
from orchestrator.text import duration, one_line

MAX_BYTES = 8 * 1024


def briefing(state: State, config: Config, session: Session) -> str:
    """What changes least comes first, for the provider's prompt cache. The shares add up to less than the cap."""
    goal = [config.goal.outcome, *(f"- Constraint: {text}" for text in config.goal.constraints)]
    goal += [f"- Specified in: {config.spec}"] if config.spec else []
    goal += [f"- Checked by: `{command}`" for command in config.goal.verify]
    goal += [f"- Protected from change: {', '.join(config.protected)}"] if config.protected else []
    handover = state.handovers.get(session.task or "", Handover())
    sections = [
        ("The goal", goal, 1500),
        ("Your task", _task(state, session), 2800),
        ("Earlier sessions on this task", _earlier(handover, state.rescues_for(session.task)), 2000),
        ("The team", _team(state, config, session), 700),
        ("Recent notes, newest first", [f"- {n}" for n in reversed(state.notes) if n not in handover.notes], 900),
    ]
    texts = [(title, "\n".join(filter(None, lines)), share) for title, lines, share in sections]
    return "\n\n".join(["# Briefing", *(f"## {title}\n\n{_cut(text, share)}" for title, text, share in texts if text)])


def describe(task: Task) -> str:
    verify = f"It is done when this passes on the merged tree: `{task.verify}`" if task.verify else ""
    tests = f"Its tests: {one_line(' '.join(task.tests[:50]), 600)}" if task.tests and not task.verify else ""
    return "\n".join(filter(None, [f"{task.id}: {task.title}", verify, tests, task.details]))


def _task(state: State, session: Session) -> list[str]:
    if session.task is None:
        return ["None is assigned. Choose the most useful next step, and claim it with `task claim NAME`."]
    claimed = f"It is claimed for you in {LOCK_FOLDER}/{lock_name(session.task)}. `task show` prints it in full.\n"
    return [claimed, describe(state.tasks[session.task]) if session.task in state.tasks else session.task]


def _earlier(handover: Handover, rescues: list[str]) -> list[str]:
    return [
        f"- {one_line(handover.release, 400)}" if handover.release else "",
        *(f"- Unlanded work is saved. To go on from it: `git pull --no-rebase origin {ref}`" for ref in rescues[-4:]),
        *(f"- {one_line(note, 400)}" for note in handover.notes),
        f"- The gate's last word:\n{handover.refusal}" if handover.refusal else "",
    ]


def _team(state: State, config: Config, session: Session) -> list[str]:
    done = len(state.tasks) - len(state.unfinished)
    others = [task for task, claim in state.claims.items() if claim.session != session.number]
    return [
        f"- You are {session.agent}, on the branch `{state.branch}`, with {duration(config.agent.timeout)} at most.",
        f"- {done} of {len(state.tasks)} tasks are done." if state.tasks else "",
        f"- On the branch {state.tests_passing} tests pass and {len(state.failing)} fail." if config.tests else "",
        "- The gate also runs hidden tests, and tells only how many fail." if config.hidden.tests else "",
        *(f"- The gate keeps {r.name} from getting worse: `{one_line(r.run, 100)}`" for r in config.ratchets),
        f"- Others are working on: {', '.join(others)}" if others else "",
    ]


def _cut(text: str, limit: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= limit else encoded[:limit].decode(errors="ignore") + "…"
