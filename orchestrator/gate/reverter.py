"""`swarm revert`: takes landed tasks out, if nothing is lost with them but the tests that they brought."""

import asyncio
import shlex
from collections.abc import Collection, Sequence

from orchestrator import ids
from orchestrator.errors import Refusal
from orchestrator.gate.commit_tester import CommitTester, Scope
from orchestrator.gate.epoch import Epoch
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.rules import dependants, ratchet, refusals
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.rules.verdicts import GateFailure
from orchestrator.settings import Settings
from orchestrator.text import counted, last_lines, one_line
from orchestrator.upstream.task_changes import PushChange, changes_of
from orchestrator.upstream.writer import Writer


class Reverter:
    def __init__(
        self, settings: Settings, journal: Journal, writer: Writer, tester: CommitTester, gates_round: asyncio.Lock
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._writer, self._tester, self._gates_round = writer, tester, gates_round

    async def revert(self, names: Sequence[str], why: str, is_redone: bool) -> str:
        """The queue waits meanwhile. Returns what to tell the user."""
        state, answer = self._state, None
        while answer is None:
            await self._journal.until(lambda: state.tests.is_measured and not state.tests.unaudited)
            async with self._gates_round:
                answer = await self._try(names, why, is_redone) if state.tests.is_measured else None
        return answer

    async def _try(self, names: Sequence[str], why: str, is_redone: bool) -> str | None:
        """None if the user has pushed meanwhile."""
        state, epoch, pushes = self._state, Epoch(self._state), pushes_to_revert(self._state, names, is_redone)
        changes = await asyncio.to_thread(list, changes_of(self._writer.repository, state, pushes))
        reverted = await asyncio.to_thread(self._without, names, changes)
        report = await self._tester.run(reverted, Scope(None if self._settings.config.gate.enabled else []))
        if report.breakdown:
            raise Refusal(f"nothing was reverted: without it the tests cannot run.\n{last_lines(report.breakdown)}")
        brought = await self._brought(names, changes, reverted, report)
        paths = {path for pushed in pushes for path in state.git.pushes[pushed].push.changed}
        later = dict.fromkeys([*dependants.declared(state, names), *dependants.in_files(state, names, paths)])
        failing = tuple(test for test in brought if test in report.by_id and not ids.is_command(test))
        subject, last = ", ".join(names), changes[-1].landing

        def consequences(commit: str) -> list[ev.Event]:
            reason = f"You reverted it{', to be redone' * is_redone}." + (f" {why}" if why else "")
            events: list[ev.Event] = [ev.Reverted(last.session, reverted, commit, subject, reason, tuple(pushes))]
            events += [ev.Retired(brought, f"you reverted {subject}"), ev.Sighted(gone=brought)] if brought else []
            for task in (state.backlog.tasks[name] for name in names):
                advice = f"This landed, and the user reverted it in {commit[:12]}, to have it done again. {why}"
                own = (*failing, *(task.tests if task.is_from_the_gate else ()))
                events.append(
                    ev.TaskReopened(task.id, advice) if is_redone else ev.TaskDropped(task.id, why, own, True)
                )
            return events

        async with self._writer.transaction() as transaction:
            if epoch.is_stale:
                return None
            pushes_to_revert(state, names, is_redone)  # the task list may have changed
            layout, message = await transaction.with_code_of(reverted), f"Revert {one_line(subject, 90)}\n\n{why}"
            commit = await transaction.advance(message.strip(), layout=layout, announce=consequences)
        tests = sum(not ids.is_command(test) for test in brought)
        lines = [f"Reverted {subject} as {commit[:7]}" + (f", with {counted(tests, 'test')}." if tests else ".")]
        lines.append("It is open again." if is_redone else f"It stays out, unless you `swarm retry {names[0]}`.")
        if any(not set(pushes).isdisjoint(branch.pushes) for branch in state.remote.branches.values()):
            lines.append("It was published: publish again, to close its pull request or to undo what was merged.")
        return "\n".join([*lines, *([f"Later work that depends on it: {', '.join(later)}."] if later else [])])

    def _without(self, names: Sequence[str], changes: Sequence[PushChange]) -> str:
        repository, top = self._writer.repository, self._state.git.tip
        for change in reversed(changes):
            if (merge := repository.revert(top, change.before, change.after)).conflicts:
                later = dependants.in_files(self._state, names, merge.conflicts)
                raise Refusal(_in_the_way(names, later, f"has changed {one_line(', '.join(merge.conflicts))} since"))
            top = repository.commit(merge.tree, [top], "Try a revert")
        return top

    async def _brought(
        self, names: Sequence[str], changes: Sequence[PushChange], reverted: str, report: SuiteReport
    ) -> tuple[str, ...]:
        """The lost tests, all of which first passed with these pushes. Any other that is lost refuses the revert."""
        tests = self._state.tests
        lost = ratchet.regressions(sorted(tests.passing), report, tests.quarantined).tests
        own = {ids.id_of(ids.VERIFY, name) for name in names}
        brought = {
            test for test in lost if test in own or ids.is_a(ids.MEASURE, test) or ids.is_a(ids.DIAGNOSTICS, test)
        }
        for change in changes:
            if asked := {test for test in lost if test not in brought and not ids.is_command(test)}:
                runs = (self._tester.run(commit, Scope(asked)) for commit in (change.before, change.after))
                before, after = await asyncio.gather(*runs)
                brought |= (asked & after.passed) - (asked if before.breakdown else before.passed)
        if others := [test for test in lost if test not in brought]:
            again = ratchet.regressions(others, await self._tester.run(reverted, Scope(others)))
            if again.tests:
                later = dependants.behind_tests(self._state, names, again.tests) or dependants.declared(
                    self._state, names
                )
                errors = refusals.errors(GateFailure(again.broken, again.missing))
                raise Refusal("\n".join([_in_the_way(names, later, "fails without it"), *errors]))
        return tuple(sorted(brought))


def pushes_to_revert(state: State, names: Sequence[str], is_redone: bool) -> list[str]:
    """Refuses what cannot be reverted, whatever the tests say."""
    landed, pushes = state.git.pushes_by_task(), dict[str, None]()
    for name in names:
        standing = [work for work in landed.get(name, ()) if not work.is_reverted]
        if not standing or name not in state.backlog.tasks:
            raise Refusal(f"nothing of a task called `{one_line(name)}` is on the branch. See `swarm tasks`.")
        if name in state.backlog.claims:
            raise Refusal(f"an agent is at work on {name}. Wait for it, or `swarm stop` first.")
        if name in state.remote.conflicts:
            raise Refusal(f"{name} merged your remote's commits. Revert those there.")
        if is_redone and state.backlog.tasks[name].marked_done:
            raise Refusal(f"you have marked {name} as done. Take the mark off, so that it can be redone.")
        if shared := [task for work in standing for task in work.finished if task not in names]:
            raise Refusal(f"{name} landed in one push with {shared[0]}. Name both.")
        pushes |= dict.fromkeys(work.push.commit for work in standing)
    return list(pushes)


def _in_the_way(names: Sequence[str], later: Collection[str], how: str) -> str:
    if not later:
        return f"nothing was reverted: later work {how}. `swarm add` a task that takes it out by hand."
    return (
        f"nothing was reverted: later work {how} ({one_line(', '.join(later), 400)}). "
        f"To take that out too: swarm revert {shlex.join([*names, *later])}"
    )
