"""What events do to the record of the gate's queue and test runs."""

from orchestrator.journal import events as ev
from orchestrator.journal.gate import RunProgress
from orchestrator.journal.state import State


def apply_to_gate(state: State, event: ev.Event) -> None:
    gate = state.gate
    match event:
        case ev.PushQueued(session, commit):
            gate.queue[commit] = (session, state.time)
        case ev.PushLanded(_, commit) | ev.PushRefused(_, commit):
            gate.queue.pop(commit, None)
        case ev.GateRunStarted(number):
            gate.runs[number] = RunProgress(event, state.time)
        case ev.GateRunAdvanced(number, tests, is_failing) if number in gate.runs:
            gate.runs[number].tests, gate.runs[number].is_failing = tests, is_failing
        case ev.GateRunEnded(number, startup, suite, checks, reruns):
            gate.runs.pop(number, None)
            gate.seconds.startup += startup
            gate.seconds.suite += suite
            gate.seconds.checks += checks
            gate.seconds.reruns += reruns
        case ev.RunStarted() | ev.RunEnded() | ev.Interrupted():
            gate.queue.clear()
            gate.runs.clear()
