"""One running session: its token, its log and its clocks."""

import signal
from collections.abc import AsyncIterator
from functools import partial
from typing import Literal

from orchestrator import ids
from orchestrator.agents import cli_for
from orchestrator.door.passes import Pass
from orchestrator.door.surroundings import surroundings
from orchestrator.errors import Refusal
from orchestrator.inside.watch import SMOKE_REPORT_BYTES
from orchestrator.journal.events import FirstEdited, Outcome, SessionEnded
from orchestrator.journal.outages import is_quota_wait
from orchestrator.journal.state import Session
from orchestrator.rules.faults import Fault
from orchestrator.supervisor.briefing import briefing
from orchestrator.supervisor.desk import Desk
from orchestrator.supervisor.dispatch import Dispatcher
from orchestrator.supervisor.news import News
from orchestrator.supervisor.notebook import Notebook
from orchestrator.supervisor.plan import Run
from orchestrator.supervisor.pushes import judge_push
from orchestrator.supervisor.transcript import Transcript
from orchestrator.tasks import SMOKE
from orchestrator.text import duration, one_line

MAX_FAILING_SENT = 5000

Ending = tuple[Outcome, str]
Limit = Literal["memory", "processes"]

_FLOODED = (Outcome.FLOODED, "it printed more than `sandbox.log_size`")


def past(limit: str) -> Ending:
    return Outcome.OUT_OF_MEMORY if limit == "memory" else Outcome.EXHAUSTED, f"its sandbox went past `sandbox.{limit}`"


class LiveSession:
    def __init__(self, run: Run, dispatcher: Dispatcher, record: Session) -> None:
        self.record = record
        self.has_begun = False
        self._run, self._agent = run, run.config.agent_of(record.role)
        self._account = (
            run.gateway.caller(record).account if run.gateway and record.role in run.settings.providers else None
        )
        is_subscription = bool(self._account and self._account.provider.is_subscription)
        self._cli = cli_for(self._agent, run.settings.mcp_servers, is_subscription)
        self._prompt = run.plan.agenda.prompt(record.role)
        self._age = self._silence = self._since_result = self._busy_until = 0.0
        self._news = News(run, record)
        self._transcript = Transcript(run.plan.project.logs / record.log, self._cli, run.config.sandbox.log_size)
        label = run.plan.agent_label if self._agent == run.plan.settings.config.agent else self._agent.label
        self._transcript.remark(f"{record.holder}, {label}, on {record.task or record.duty or 'work of its choice'}")
        self._notebook = Notebook(run, record)
        calls = Desk(run, dispatcher, record).calls() | self._notebook.calls()
        calls.update(
            run.plan.calls,
            exited=self.exited,
            news=self.news,
            busy=self.busy,
            edited=self.edited,
            stopping=self.stopping,
        )
        self._token = run.passes.issue(
            Pass(
                calls,
                fetch=not record.is_review,
                push=None if record.is_review else partial(judge_push, run, record),
                output=self._take_output,
                model_for=record if self._account else None,
                hosts=True,
                on_use=self._stir,
                tell=self._news.add,
                has=run.clones[record.disk],
            )
        )

    def brief(self, door: str) -> dict[str, object]:
        """All that the loop needs to start the agent."""
        run, state, config, record = self._run, self._run.state, self._run.config, self.record
        launch = self._cli.launch(f"{door}/model", self._token)
        task = state.tasks.get(record.subject or "")
        has_smoke = config.smoke and not record.duty and record.task != SMOKE
        environment = launch.environment | {
            "SWARM_COMMAND": launch.command,
            "SWARM_SETUP": config.sandbox.setup or "",
            "SWARM_SMOKE": (has_smoke and config.smoke) or "",
            "SWARM_SESSION": str(record.number),
            "SWARM_ROLE": record.role,
            "SWARM_DUTY": record.duty,
            "SWARM_TASK": record.subject or "",
            "SWARM_RESCUE": "".join(state.rescues_for(record.task or record.duty)[-1:]),
        }
        if run.plan.backend.loses_disks and not record.is_review:
            environment["SWARM_CHECKPOINT_REF"] = record.checkpoint_ref
            environment["SWARM_CHECKPOINT_SECONDS"] = str(config.sandbox.kubernetes.checkpoint)
        failing = [test for test in state.failing if not ids.is_reserved(test)]
        harness = {
            "tests": config.tests,
            "task_tests": task.tests if task else (),
            "branch_failing": sorted(failing) if len(failing) <= MAX_FAILING_SENT else None,
            "suite_seconds": state.suite_seconds,
        }
        cap = config.briefing.size - len("\n\n\n") - (SMOKE_REPORT_BYTES if has_smoke else 0)
        prompt = f"{self._prompt}\n\n{briefing(state, config, run.index, record, cap)}\n"
        return {
            "commit": self.record.commit,
            "token": self._token,
            "environment": environment,
            "harness": harness,
            "prompt": prompt,
            "surroundings": surroundings(run.settings),
            "is_review": record.is_review,
        }

    def tick(self, seconds: float) -> Ending | None:
        """Advance the clocks, which stand still while the session waits for swarm. Says when time is up."""
        agent = self._agent
        if self._transcript.is_full:
            return _FLOODED
        if self._is_waiting:
            self._silence = 0
            return None
        self._age += seconds
        self._silence += seconds
        is_out_of_money = self._fault and self._fault.outcome.is_about_money
        is_asking = self.record.asked and self._holds_only_questions  # no session is paid to wait for the user
        self._since_result += seconds if self._transcript.result or is_out_of_money or is_asking else 0
        if self._since_result > agent.linger:
            return self._ending(0)
        if self._age > agent.timeout:
            return self._excuse() or (Outcome.TIMED_OUT, f"it ran for {duration(agent.timeout)} (`agent.timeout`)")
        if self._silence > agent.stall + self._transcript.announced and self._age > self._busy_until:
            return self._excuse() or (Outcome.STALLED, f"it was silent for {duration(self._silence)} (`agent.stall`)")
        return None

    async def exited(self, status: int, limit_hit: Limit | None = None) -> None:
        self._transcript.flush()
        self.end(*(past(limit_hit) if limit_hit and status and not self._fault else self._ending(status)))

    async def news(self) -> str:
        if text := self._news.take(self._age, self._agent.timeout):
            self._transcript.remark(text)
        return text

    async def stopping(self, head: str, has_changes: bool) -> str:
        """Why the agent should not stop yet, if it should not."""
        text = self._news.steering()
        if text := text or ("" if self._notebook.passing else await self._news.reminder(head, has_changes)):
            self._transcript.remark(text)
        return text

    async def edited(self) -> None:
        if self.record.first_edit is None:
            self._run.journal.record(FirstEdited(self.record.number))

    async def busy(self, seconds: float) -> None:
        """Silence is expected for this long. `agent.timeout` still holds."""
        if not 0 <= seconds <= self._agent.timeout:
            raise Refusal(f"a session lasts {duration(self._agent.timeout)} at most.")
        self._busy_until = max(self._busy_until, self._age + seconds)

    def end(self, outcome: Outcome, detail: str) -> None:
        """From here on the token can add to the session's rescue ref, and nothing else."""
        if self.record.outcome is None:
            push = None if self.record.is_review else partial(judge_push, self._run, self.record)
            self._run.passes.demote(self._token, Pass(push=push, has=self._run.clones[self.record.disk]))
            if self._run.gateway:
                self._run.gateway.forget(self.record.number)
            passed = self._notebook.passing() if self._notebook.passing and outcome is Outcome.FINISHED else []
            self._run.journal.record(*passed, SessionEnded(self.record.number, outcome, detail))
            self._transcript.flush()
            self._transcript.remark(f"session {outcome}" + (f": {one_line(detail)}" if detail else ""))

    def _ending(self, status: int) -> Ending:
        """Decided from the exit status, the CLI's result and the gateway, and never from what a tool printed."""
        result = self._transcript.result
        if self._transcript.is_full:
            return _FLOODED
        has_failed = status or (result and result.error)
        # A script may well exit 0 after a call that failed.
        is_unfinished = self._run.state.claims_of(self.record.number) or (
            self.record.duty and not self.record.has_answered
        )
        if (has_failed or is_unfinished) and (excuse := self._excuse()):
            return excuse
        if not has_failed:
            return Outcome.FINISHED, ""
        if result and result.is_context_full:
            return Outcome.CONTEXT_FULL, f"its context was full: {one_line(result.error or '')}"
        if result and result.is_rate_limit and self._run.gateway and self._account:
            fault = Fault(Outcome.RATE_LIMITED, f"{self.record.agent} reports: {one_line(result.error or '')}")
            self._run.gateway.throttle.failed(None, fault, self._account)
            return fault.outcome, fault.summary
        if result and result.error:
            return Outcome.FAILED, one_line(result.error, 400)
        if status < 0 or status - 128 in (signal.SIGKILL, signal.SIGTERM):  # as the shell around the agent reports it
            return Outcome.KILLED, f"by signal {abs(status) % 128}"
        return Outcome.FAILED, f"exit status {status}\n{self._transcript.tail}".strip()

    @property
    def _is_waiting(self) -> bool:
        state, gateway = self._run.state, self._run.gateway
        if self.record.queued or state.is_held or state.disk_low or (gateway and gateway.held[self.record.number]):
            return True
        return is_quota_wait(state.outages.blocking(self.record.role))

    @property
    def _holds_only_questions(self) -> bool:
        state = self._run.state
        return all(claim.task in state.questions.held_up for claim in state.claims_of(self.record.number))

    @property
    def _fault(self) -> Fault | None:
        return self._run.gateway.faults.get(self.record.number) if self._run.gateway else None

    def _excuse(self) -> Ending | None:
        return (fault.outcome, fault.summary) if (fault := self._fault) else None

    async def _take_output(self, chunks: AsyncIterator[bytes]) -> None:
        self.has_begun = True
        async for chunk in chunks:
            if self.record.outcome is None:
                self._stir()
                self._transcript.feed(chunk)

    def _stir(self) -> None:
        self._silence = 0
