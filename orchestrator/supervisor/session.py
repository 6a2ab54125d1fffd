"""One running session: its token, its log and its clocks."""

from collections.abc import AsyncIterator
from functools import partial

from orchestrator import ids
from orchestrator.door.passes import Pass
from orchestrator.journal.events import Outcome, SessionEnded
from orchestrator.journal.state import Session
from orchestrator.supervisor.briefing import briefing
from orchestrator.supervisor.desk import Desk
from orchestrator.supervisor.dispatch import Dispatcher
from orchestrator.supervisor.plan import Run
from orchestrator.supervisor.pushes import judge_push
from orchestrator.supervisor.transcript import Transcript
from orchestrator.text import duration, one_line

MAX_FAILING_SENT = 5000

Ending = tuple[Outcome, str]

_FLOODED = (Outcome.FLOODED, "it printed more than `sandbox.log_size`")


class LiveSession:
    def __init__(self, run: Run, dispatcher: Dispatcher, record: Session, commit: str) -> None:
        self.record = record
        self.has_begun = False
        self._run, self._commit = run, commit
        self._age = self._silence = self._since_result = 0.0
        self._transcript = Transcript(run.plan.project.logs / record.log, run.plan.cli, run.config.sandbox.log_size)
        self._transcript.remark(f"{record.holder}, {run.plan.agent_label}, on {record.task or 'work of its choice'}")
        self._token = run.passes.issue(
            Pass(
                calls=Desk(run, dispatcher, record).calls() | {"exited": self.exited},
                fetch=True,
                push=partial(judge_push, run, record),
                output=self._take_output,
                model_for=record.number,
                hosts=True,
                on_use=self._stir,
            )
        )

    def brief(self, door: str) -> dict[str, object]:
        """All that the loop needs to start the agent."""
        state, config, plan = self._run.state, self._run.config, self._run.plan
        launch = plan.cli.launch(f"{door}/model", self._token)
        task = state.tasks.get(self.record.task or "")
        environment = launch.environment | {
            "SWARM_COMMAND": launch.command,
            "SWARM_SETUP": config.sandbox.setup or "",
            "SWARM_SESSION": str(self.record.number),
            "SWARM_TASK": self.record.task or "",
            "SWARM_RESCUE": "".join(state.rescues_for(self.record.task)[-1:]),
        }
        failing = [test for test in state.failing if not ids.is_reserved(test)]
        harness = {
            "tests": config.tests,
            "task_tests": task.tests if task else (),
            "branch_failing": sorted(failing) if len(failing) <= MAX_FAILING_SENT else None,
            "suite_seconds": state.suite_seconds,
        }
        prompt = f"{plan.agenda.prompt}\n\n{briefing(state, config, self.record)}\n"
        return {
            "commit": self._commit,
            "token": self._token,
            "environment": environment,
            "harness": harness,
            "prompt": prompt,
        }

    def tick(self, seconds: float) -> Ending | None:
        """Advance the clocks, which stand still while the gate has a push of this session's. Says when time is up."""
        agent = self._run.config.agent
        if self._transcript.is_full:
            return _FLOODED
        if self.record.queued:
            self._silence = 0
            return None
        self._age += seconds
        self._silence += seconds
        self._since_result += seconds if self._transcript.result else 0
        if self._since_result > agent.linger:
            return self._ending(0)
        if self._age > agent.timeout:
            return Outcome.TIMED_OUT, f"it ran for {duration(agent.timeout)} (`agent.timeout`)"
        if self._silence > agent.stall:
            return Outcome.STALLED, f"it was silent for {duration(agent.stall)} (`agent.stall`)"
        return None

    async def exited(self, status: int) -> None:
        self._transcript.flush()
        self.end(*self._ending(status))

    def end(self, outcome: Outcome, detail: str) -> None:
        """From here on the token can add to the session's rescue ref, and nothing else."""
        if self.record.outcome is None:
            self._run.passes.demote(self._token, Pass(push=partial(judge_push, self._run, self.record)))
            self._run.provider_faults.pop(self.record.number, None)
            self._run.journal.record(SessionEnded(self.record.number, outcome, detail))
            self._transcript.flush()
            self._transcript.remark(f"session {outcome}" + (f": {one_line(detail)}" if detail else ""))

    def _ending(self, status: int) -> Ending:
        """Decided from the exit status, the CLI's result and the gateway, and never from what a tool printed."""
        result = self._transcript.result
        if self._transcript.is_full:
            return _FLOODED
        if status == 0 and not (result and result.error):
            return Outcome.FINISHED, ""
        if fault := self._run.provider_faults.get(self.record.number):
            return Outcome.PROVIDER_FAULT, fault
        if result and result.error:
            return Outcome.FAILED, one_line(result.error, 400)
        if status < 0:
            return Outcome.KILLED, f"by signal {-status}"
        return Outcome.FAILED, f"exit status {status}\n{self._transcript.tail}".strip()

    async def _take_output(self, chunks: AsyncIterator[bytes]) -> None:
        self.has_begun = True
        async for chunk in chunks:
            if self.record.outcome is None:
                self._stir()
                self._transcript.feed(chunk)

    def _stir(self) -> None:
        self._silence = 0
