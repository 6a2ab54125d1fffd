"""Moves the branch to a stack that has passed, and records what follows from that."""

from collections.abc import Collection
from itertools import pairwise

from orchestrator.config.schema import Config
from orchestrator.gate.baseline import Baseline
from orchestrator.gate.stack_tester import Stack, StackResult
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.rules import plans, verdicts
from orchestrator.upstream.writer import Transaction


async def land(
    config: Config,
    transaction: Transaction,
    state: State,
    baseline: Baseline,
    stack: Stack,
    trial: StackResult,
    retired: Collection[str],
) -> set[str]:
    """Returns the tasks that are now done."""
    layout = await transaction.with_code_of(stack.commits[-1])
    done = {event.task: event for request in stack.requests for event in verdicts.finished(state, request)}
    events: list[ev.Event] = [ev.PushLanded(r.session, r.commit, r.subject) for r in stack.requests]
    events += done.values()
    events += [event for request in stack.requests for event in plans.landed(state, request.session, request.plans)]
    events += [ev.Steadied(trial.steadied)] if trial.steadied else []
    is_whole = trial.scope.tests is None
    if is_whole:
        events += baseline.adopt(trial.report, retired)
    elif config.gate.enabled:
        for request, (onto, tried) in zip(stack.requests, pairwise(stack.commits), strict=True):
            tasks = [task for task in request.finishes if task.id in done]
            brought = baseline.brought_by(tasks, trial.report)
            events += [ev.Sighted(passing=brought)] if brought else []
            if stack.changed or state.tests.unaudited:
                names = tuple(task.id for task in tasks)
                events.append(
                    ev.Sampled(request.session, request.subject, onto, tried, names, tuple(brought), request.retires)
                )
    await transaction.advance(
        verdicts.landing_message(state, stack.requests),
        events,
        layout=layout,
        merged=[request.commit for request in stack.requests],
        announce=lambda commit: [ev.Verified(commit)] if is_whole and trial.report.results else [],
    )
    return set(done)
