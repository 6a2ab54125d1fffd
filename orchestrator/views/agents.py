"""How each kind of agent has done on the tasks, for a team that mixes CLIs or models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import PERSON
from orchestrator.text import counted, dollars, duration, one_line

FEW = 20  # first tries. With fewer, a rate is uncertain by over 20 points


@dataclass(frozen=True)
class AgentRecord:
    agent: str  # its CLI and model
    role: str
    sessions: int
    tasks_landed: int  # and not reverted
    first_tries: int  # tasks that it was the first to work on, and that came to a result
    first_tries_landed: int  # those that it finished in that session, with no push refused
    refusals: int
    usd: float
    seconds: float

    @property
    def line(self) -> str:
        landed, rate = self.tasks_landed, self.first_tries_landed / max(1, self.first_tries)
        parts = [f"{counted(landed, 'task')} landed in {counted(self.sessions, 'session')}"]
        parts += [f"{self.first_tries_landed} of {self.first_tries} at the first try ({rate:.0%})"] * bool(
            self.first_tries
        )
        parts.append(counted(self.refusals, "refusal"))
        usd, seconds = self.usd / max(1, landed), self.seconds / max(1, landed)
        parts.append(f"{dollars(usd)} and {duration(seconds)} {'a landed task' if landed else 'spent'}")
        return f"{one_line(self.agent or 'unrecorded')} ({self.role}): {', '.join(parts)}"


def agent_records(state: State) -> list[AgentRecord]:
    finished, first = defaultdict[int, set[str]](set), dict[str, int]()
    for work in state.git.pushes.values():
        finished[work.push.session].update(() if work.is_reverted else work.finished)
    groups = defaultdict[tuple[str, str], list[Session]](list)
    for session in state.team.sessions.values():
        if session.task and not session.duty and session.role != PERSON:
            groups[session.label, session.role].append(session)
            if finished[session.number] or session.refusals or _has_had_its_chance(session):
                first.setdefault(session.task, session.number)
    return [_record(sessions, finished, set(first.values())) for _, sessions in sorted(groups.items())]


def comparison_lines(records: Sequence[AgentRecord]) -> Iterator[str]:
    if len(records) > 1:
        yield from (record.line for record in records)
        if min(record.first_tries for record in records) < FEW:
            yield f"With under {FEW} first tries for each, a difference may well be chance."


def _has_had_its_chance(session: Session) -> bool:
    return session.outcome is not None and not (session.outcome.is_imposed or session.queued or session.asked)


def _record(sessions: Sequence[Session], finished: Mapping[int, set[str]], firsts: set[int]) -> AgentRecord:
    tries = [session for session in sessions if session.number in firsts]
    return AgentRecord(
        sessions[0].label,
        sessions[0].role,
        len(sessions),
        len({task for session in sessions for task in finished[session.number]}),
        len(tries),
        sum(session.task in finished[session.number] and not session.refusals for session in tries),
        sum(session.refusals for session in sessions),
        round(sum(session.usd for session in sessions), 4),
        round(sum(session.ended - session.started for session in sessions if session.ended), 1),
    )
