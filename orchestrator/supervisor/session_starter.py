"""Puts a new session together: its log, the APIs that answer it, its token, and what its sandbox is told."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from orchestrator import ids
from orchestrator.agents import cli_for
from orchestrator.agents.cli import AgentCli
from orchestrator.config.schema import Agent
from orchestrator.door.gateway.forwarding import Gateway
from orchestrator.door.routes import Holder, handlers_for, permissions_for
from orchestrator.door.sandbox_environment import sandbox_environment
from orchestrator.inside.agent_monitor import SMOKE_REPORT_BYTES
from orchestrator.journal.oversight import PushReview
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.memory.search import Index
from orchestrator.roles import CODE_REVIEWER, PERSON
from orchestrator.settings import Settings
from orchestrator.supervisor.briefing import briefing
from orchestrator.supervisor.check_api import CheckApi
from orchestrator.supervisor.dispatcher import Dispatcher
from orchestrator.supervisor.live_session import LiveSession
from orchestrator.supervisor.memory_api import MemoryApi
from orchestrator.supervisor.notices import Notices
from orchestrator.supervisor.push_api import PushApi
from orchestrator.supervisor.run_spec import RunSpec
from orchestrator.supervisor.sandboxes import Sandboxes
from orchestrator.supervisor.task_api import TaskApi
from orchestrator.supervisor.terminal_relay import TerminalRelay
from orchestrator.supervisor.transcript import Transcript
from orchestrator.tasks import SMOKE
from orchestrator.upstream.task_changes import diff
from orchestrator.upstream.writer import Writer
from test_harness.output import clip

MAX_FAILING_SENT = 5000
MAX_DIFF_SHOWN = 32 * 1024

_BY_HAND = Agent.model_validate({"cli": "command", "command": "swarm-terminal", "timeout": "24h", "stall": "24h"})


@dataclass(frozen=True)
class StartedSession:
    session: LiveSession
    token: str
    cli: AgentCli
    prompt: str


class SessionStarter:
    def __init__(
        self,
        run_spec: RunSpec,
        settings: Settings,
        journal: Journal,
        writer: Writer,
        index: Index,
        gateway: Gateway | None,
        sandboxes: Sandboxes,
        dispatcher: Dispatcher,
        pushes: PushApi,
        terminals: Mapping[str, TerminalRelay] | None = None,
    ) -> None:
        self._settings, self._journal, self._writer, self._index = settings, journal, writer, index
        self._gateway, self._dispatcher, self._pushes = gateway, dispatcher, pushes
        self._tokens, self._clones = sandboxes.tokens, sandboxes.clones
        self._project, self._workload, self._script_calls = run_spec.project, run_spec.workload, run_spec.calls
        self._first_agent, self._first_label = run_spec.settings.config.agent, run_spec.agent_label
        self._takes_checkpoints = run_spec.backend.loses_disks
        self._terminals = {} if terminals is None else terminals

    def start(self, record: Session) -> StartedSession:
        settings, journal, agent = self._settings, self._journal, self._settings.config.agent_of(record.role)
        terminal = self._terminals[record.task or ""] if record.role == PERSON else None
        agent = _BY_HAND if terminal else agent
        gateway = self._gateway if record.role in settings.providers else None
        is_subscription = bool(gateway and gateway.caller(record).account.provider.is_subscription)
        cli = cli_for(agent, settings.mcp_servers, is_subscription)
        transcript = Transcript(self._project.logs / record.log, cli, settings.config.sandbox.log_size)
        label = self._first_label if agent == self._first_agent else agent.label
        transcript.remark(f"{record.holder}, {label}, on {record.task or record.duty or 'work of its choice'}")
        ledger, outbox = self._gateway.ledger if self._gateway else None, self._pushes.outbox(record)
        notices = Notices(settings, journal, self._writer.repository, ledger, record, outbox)
        memory = MemoryApi(settings, journal, self._index, self._project.evidence, record)
        tasks = TaskApi(settings, journal, self._writer, self._index, self._dispatcher, record)
        push = None if record.is_review else partial(self._pushes.receive, record, outbox=outbox)
        has = self._clones[record.disk]

        def demote() -> None:
            self._tokens.demote(token, permissions_for(Holder.ENDED, push=push, has=has))
            if terminal:
                terminal.hang_up()

        session = LiveSession(record, agent, journal, gateway, transcript, notices, memory, outbox, demote, terminal)
        permissions = permissions_for(
            Holder.REVIEWER if record.is_review else Holder.WORKER,
            tasks,
            CheckApi(settings, journal.state, self._writer.repository, record),
            memory,
            session,
            calls=handlers_for(Holder.SHELL, terminal) if terminal else self._script_calls,
            push=push,
            output=session.take_output,
            model_for=record if gateway else None,
            on_use=session.note_activity,
            tell=notices.add,
            has=has,
        )
        token = self._tokens.issue(permissions)
        return StartedSession(session, token, cli, self._workload.prompt(record.role))

    def instructions(self, started: StartedSession, door: str) -> dict[str, object]:
        """All that the sandbox's loop needs to start the agent."""
        state, config, record = self._journal.state, self._settings.config, started.session.record
        launch = started.cli.launch(f"{door}/model", started.token)
        task = state.backlog.tasks.get(record.subject or "")
        has_smoke = config.smoke and not record.duty and record.task != SMOKE
        environment = launch.environment | {
            "SWARM_COMMAND": launch.command,
            "SWARM_SETUP": config.sandbox.setup or "",
            "SWARM_SMOKE": (has_smoke and config.smoke) or "",
            "SWARM_SESSION": str(record.number),
            "SWARM_ROLE": record.role,
            "SWARM_DUTY": record.duty,
            "SWARM_TASK": record.subject or "",
            "SWARM_FILES": "\n".join(task.files if task else ()),
            "SWARM_RESCUE": "".join(state.rescues_for(record.task or record.duty)[-1:]),
        }
        if self._takes_checkpoints and not record.is_review:
            environment["SWARM_CHECKPOINT_REF"] = record.checkpoint_ref
            environment["SWARM_CHECKPOINT_SECONDS"] = str(config.sandbox.kubernetes.checkpoint)
        failing = [test for test in state.tests.failing if not ids.is_reserved(test)]
        harness = {
            "tests": config.tests,
            "task_tests": task.tests if task else (),
            "branch_failing": sorted(failing) if len(failing) <= MAX_FAILING_SENT else None,
            "suite_seconds": state.tests.suite_seconds,
        }
        review = state.reviews.pushes.get(record.commit) if record.role == CODE_REVIEWER else None
        cap = config.briefing.size - len("\n\n\n") - (SMOKE_REPORT_BYTES if has_smoke else 0)
        return {
            "commit": record.commit,
            "token": started.token,
            "environment": environment,
            "harness": harness,
            "prompt": f"{started.prompt}\n\n{briefing(state, config, self._index, record, cap)}\n{self._diff(review)}",
            "before": review and review.awaited.base,
            "surroundings": sandbox_environment(self._settings),
            "is_review": record.is_review,
        }

    def _diff(self, review: PushReview | None) -> str:
        text = diff(self._writer.repository, review.awaited.base, review.awaited.commit) if review else ""
        return text and f"\n## The change\n\n{clip(text, MAX_DIFF_SHOWN, '… (`git diff HEAD~` has the rest)')}\n"
