"""Runs the commands that no push waits for: the goal's, a milestone's, a new plan's and the skills'."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator import ids
from orchestrator.gate.runner import Job, JobRunner
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import goal, reviews, timeouts
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.settings import Settings
from orchestrator.tasks import Origin, Task
from orchestrator.text import last_lines, one_line

SKILL_SECONDS = 60


class Checks:
    def __init__(self, settings: Settings, journal: Journal, runner: JobRunner) -> None:
        self._settings, self._journal, self._state, self._runner = settings, journal, journal.state, runner

    def due(self) -> Task | None:
        is_early = goal.awaits_a_plan(self._state) or not self._state.backlog.is_listed
        return None if is_early else reviews.due_check(self._state, self._settings.config)

    async def try_task(self, task: Task) -> None:
        """A check that passes is done at no cost, and joins the ratchet. One that fails goes to an agent."""
        resets = self._state.tests.resets
        failures = await self._lasting_failures({task.id: task.verify} if task.verify else {})
        if resets != self._state.tests.resets or self.due() != task:
            return
        test = ids.id_of(ids.VERIFY, task.id)
        if output := failures.get(task.id):
            output += f"\n{timeouts.evidence(self._state, test)}" if timeouts.is_timeout(output) else ""
            self._journal.record(ev.CheckTried(task.id, f"`{one_line(task.verify or '')}` fails:\n{output}"))
        else:
            self._journal.record(ev.CheckTried(task.id, None), ev.Sighted({test: ""}))

    async def try_goal(self) -> None:
        """Without the build cache, since the goal is what a fresh clone does."""
        resets, commands = self._state.tests.resets, self._settings.config.goal.verify
        failures = await self._lasting_failures({command: command for command in commands}, is_cold=True)
        if (resets, commands) == (self._state.tests.resets, self._settings.config.goal.verify):
            lines = (f"`{one_line(name)}`: {last_lines(output, 4)}" for name, output in failures.items())
            self._journal.record(ev.GoalChecked(tuple(lines)))

    async def vacuous(self, commit: str, planned: Sequence[Task]) -> list[str]:
        """A new task whose check passes before any work is done would prove nothing."""
        commands = {task.id: task.verify for task in planned if task.verify and task.origin is Origin.LISTED}
        failures = await self._failures(commit, commands)
        return [
            f"the `verify` of {task} passes already. It must fail until the task is done."
            for task in commands
            if task not in failures
        ]

    async def try_skills(self) -> None:
        """Until cancelled. In a sandbox of which nothing is kept, beside the queue, and again after each landing."""
        state, tried = self._state, None

        def version() -> object:
            return state.git.code_version, tuple(state.memory.skills.values())

        def is_due() -> object:
            return state.memory.skills and self._settings.config.memory.skills and version() != tried

        while True:
            await self._journal.until(is_due)
            tried, skills = version(), dict(state.memory.skills)
            commands = {
                path: f"test -e {shlex.quote(f'./{path}')} && timeout {SKILL_SECONDS} sh -c {shlex.quote(skill.check)}"
                for path, skill in skills.items()
            }
            failures = await self._failures(state.git.tip, commands)
            passing = {
                path
                for path, skill in skills.items()
                if path not in failures and state.memory.skills.get(path) == skill
            }
            if passing != state.memory.working_skills:
                self._journal.record(ev.SkillsChecked(tuple(sorted(passing))))

    async def _lasting_failures(self, commands: Mapping[str, str], is_cold: bool = False) -> dict[str, str]:
        """On the tip. What times out is tried again in a new sandbox, since the machine may only have been busy."""
        if not commands:
            return {}
        job = Job(self._state.git.tip, [], checks=commands, is_cold=is_cold, times_each_check=True)
        report, *_ = await self._runner.run(job)
        failures = _failures_in(report, commands)
        if slow := {
            n: commands[n] for n, text in failures.items() if report.has_timed_out or timeouts.is_timeout(text)
        }:
            report, *_ = await self._runner.run(replace(job, checks=slow))
            return {name: text for name, text in failures.items() if name not in slow} | _failures_in(report, slow)
        return failures

    async def _failures(self, commit: str, commands: Mapping[str, str]) -> dict[str, str]:
        if not commands:
            return {}
        report, *_ = await self._runner.run(Job(commit, [], checks=commands))
        return _failures_in(report, commands)


def _failures_in(report: SuiteReport, commands: Mapping[str, str]) -> dict[str, str]:
    return dict.fromkeys(commands, report.breakdown) if report.breakdown else dict(report.failed_checks)
