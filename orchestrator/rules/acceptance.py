"""How the gate words a landing."""

from collections.abc import Collection
from typing import NamedTuple

from orchestrator.config.schema import Config
from orchestrator.journal.events import PushLanded
from orchestrator.journal.state import State
from orchestrator.rules import plans, unrun_tests
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.text import counted, one_line


class Counts(NamedTuple):
    passing: int
    failing: int

    @classmethod
    def of(cls, state: State) -> "Counts":
        return cls(state.tests_passing, len(state.tests.failing))


def effect(before: Counts, after: Counts, pushes: int) -> str:
    """What a stack did to the branch's tests."""
    company = f"With {pushes - 1} more in the same landing, it" if pushes > 1 else "It"
    passing, failing = (
        f"{now - then:+}" if now != then else "no change" for now, then in zip(after, before, strict=True)
    )
    counts = f"{counted(after.passing, 'passing test')} ({passing}) and {after.failing} failing ({failing})"
    return f" {company} leaves {counts}." if any((*before, *after)) else ""


def accepted(
    state: State, config: Config, request: LandingRequest, push: PushLanded, done: Collection[str], tests: str
) -> str:
    """`tests` is the stack's `effect`."""
    finished = (f"{task.id} is done." for task in request.finishes if task.id in done)
    lines = [" ".join([f"Landed on {state.git.branch} as {state.git.tip[:7]}.", *finished])]
    lines += [f"Your commit is {push.commit[:7]}.{tests}", *resolutions(push.resolved)]
    if unrun := unrun_tests.not_run(state.tests, push.new_tests):
        lines.append(
            f"No suite runs {one_line(', '.join(unrun), 300)}, so the gate does not guard what it tests. "
            "Move it to where `harness` finds it, or tell the user with `task note --kind blind-spot`."
        )
    if request.plans:
        lines.append(plans.acceptance(config, state.team.sessions[request.session], request.plans))
    return "\n".join(lines)


def resolutions(resolved: dict[str, str]) -> list[str]:
    shown = list(resolved.items())[:5]
    return [f"The gate resolved a conflict in {one_line(path)} by {method}." for path, method in shown]
