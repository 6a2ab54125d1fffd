"""The gate's queue, its test runs and its time, as the views show them."""

import pytest
from rich.console import Console

from orchestrator.journal import events as ev
from orchestrator.journal.effects import apply
from orchestrator.tasks import Task
from orchestrator.views.overview import overview
from orchestrator.views.panel import panel
from orchestrator.views.report import report
from orchestrator.views.status import rendered
from orchestrator.views.summary import sections
from tests.views.test_terminal import played, started

TASKS = tuple(Task(name, "") for name in ("lexer", "parser", "codegen"))


def handed_over(number, after=()):
    task, commit = TASKS[number - 1], f"commit-{number}"
    return (
        *started(number, task.id),
        ev.PushQueued(number, commit),
        ev.LandingRequested(number, commit, "Work", (task,), after=after),
        ev.HandedOver(number, (task.id,)),
        ev.SessionEnded(number, ev.Outcome.FINISHED),
        ev.WorkSaved(number),
    )


@pytest.fixture
def state():
    return played(
        (0, ev.RunStarted("", 3, "", ""), ev.TasksListed(TASKS), *handed_over(1)),
        (100, *handed_over(2)),
        (220, ev.GateRunStarted(7, ev.RunPurpose.STACK, ("commit-1", "commit-2"), 310, 2000, 4)),
        (300, *handed_over(3, after=("parser",)), ev.GateRunAdvanced(7, 1200)),
    )


def test_status_and_the_panel_show_the_queue_and_how_far_the_run_is(state, tmp_path):
    seen, console = overview(state, True, 400), Console(width=100)
    with console.capture() as capture:
        console.print(panel(seen, tmp_path, 100, 24, ""))
    run = "Testing 2 pushes in 4 shards: 1,200 of 2,000 tests, 3m00s of about 5m10s"

    assert rendered(seen, False).splitlines()[2:7] == [
        run,
        "Queued: 3",
        "  agent-01  6m40s   lexer: being tested",
        "  agent-02  5m00s   parser: being tested",
        "  agent-03  1m40s   codegen: waits for parser",
    ]
    assert f"{'━' * 12}{'─' * 8} {run}\nQueued: lexer, parser, codegen" in capture.get()


def test_nothing_is_shown_as_being_tested_after_a_crash(state):
    apply(state, ev.Interrupted(), 400)
    apply(state, ev.RunStarted("", 3, "", ""), 500)

    assert not overview(state, True, 600).gate.runs


@pytest.mark.parametrize(
    ("part", "named"),
    [("suite", "the suite"), ("checks", "`verify`"), ("reruns", "reruns"), ("startup", "starting sandboxes")],
)
def test_the_advice_names_the_part_of_the_gate_that_kept_agents_idle(state, part, named):
    spent = {"startup": 10, "suite": 10, "checks": 10, "reruns": 10, part: 270}
    apply(state, ev.GateRunEnded(7, **spent, is_complete=True), 520)
    found = report(state, True, 520)

    assert vars(found.gate_seconds) == spent
    assert f"Agents spent 74% of their time waiting for the gate. 90% of its time went on {named}" in found.advice[0]
    (line,) = next(section.lines for section in sections(found) if section.title == "Gate time")
    assert line.startswith("5m00s of testing") and f"90% {part.replace('startup', 'start-up')}" in line
