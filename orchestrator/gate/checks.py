"""Runs the commands that no push waits for: the goal's, a milestone's, a new plan's and the skills'."""

import shlex
from collections.abc import Mapping, Sequence

from orchestrator import ids
from orchestrator.gate.runner import Job, JobRunner
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import goal, reviews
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
        failures = await self._failures(self._state.git.tip, {task.id: task.verify} if task.verify else {})
        if resets != self._state.tests.resets or self.due() != task:
            return
        if failures:
            self._journal.record(ev.CheckTried(task.id, f"`{one_line(task.verify or '')}` fails:\n{failures[task.id]}"))
        else:
            self._journal.record(ev.CheckTried(task.id, None), ev.Sighted({ids.id_of(ids.VERIFY, task.id): ""}))

    async def try_goal(self) -> None:
        resets, commands = self._state.tests.resets, self._settings.config.goal.verify
        failures = await self._failures(self._state.git.tip, {command: command for command in commands})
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

    async def _failures(self, commit: str, commands: Mapping[str, str]) -> dict[str, str]:
        if not commands:
            return {}
        report, *_ = await self._runner.run(Job(commit, [], checks=commands))
        return dict.fromkeys(commands, report.breakdown) if report.breakdown else dict(report.failed_checks)
