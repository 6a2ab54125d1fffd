"""What the user can tell a project, whether or not a run is up."""

from collections.abc import Callable

from orchestrator.errors import Refusal
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import notes
from orchestrator.text import counted, one_line


class ControlApi:
    """Each answers with a line for the user."""

    def __init__(self, journal: Journal, is_running: bool, afterwards: Callable[[], None] = lambda: None) -> None:
        self._journal, self._state, self._is_running, self._afterwards = journal, journal.state, is_running, afterwards

    async def pause(self) -> str:
        self._require_a_run("`swarm run` starts one")
        if not self._state.team.is_paused:
            self._record(ev.TeamPaused())
        return "Paused: no session starts, no model is called and nothing lands. `swarm resume` goes on."

    async def resume(self) -> str:
        self._require_a_run("`swarm run` goes on from where the last one stopped")
        if not self._state.team.is_paused:
            return "The team is not paused."
        self._record(ev.TeamResumed())
        return "Resumed."

    async def scale(self, agents: int) -> str:
        self._require_a_run(f"`swarm run -n {agents}` starts one of that size")
        self._record(ev.Scaled(agents))
        return f"The team is now {counted(agents, 'agent')}. The work of any that leave is saved and handed on."

    async def goal(self, outcome: str, replaces: str) -> str:
        if self._is_running:
            self._require_a_run("")
        self._record(ev.GoalChanged(outcome and notes.within_limit(outcome), replaces))
        return "The goal is changed, and counts as not met." if outcome else "The goal is cleared. Its tasks stay."

    async def note(self, text: str, kind: ev.NoteKind, evidence: list[str], supersedes: int | None) -> str:
        self._record(notes.note(self._state, None, text, kind, self._state.git.tip, evidence, supersedes))
        number = self._state.memory.count
        reach = "Running agents get it at their next tool call, and later ones in their briefing. "
        return f"Note {number}. {reach * (kind is ev.NoteKind.STEERING)}`swarm note --revoke {number}` takes it back."

    async def revoke(self, note: int) -> str:
        self._record(notes.revocation(self._state, None, note))
        return f"Note {note} is revoked."

    async def answer(self, question: int | None, is_approved: bool, text: str) -> str:
        waiting = self._state.questions.open
        if question is None and len(waiting) == 1 and not self._state.questions.has_lapsed:
            (question,) = waiting
        if question is None or question not in waiting:
            listed = "".join(f"\n  {number}: {one_line(asked.text, 100)}" for number, asked in waiting.items())
            raise Refusal(f"give the number of one of these:{listed}" if waiting else "nothing waits for your answer.")
        is_plan = waiting[question].task is None
        if is_plan and self._is_running:  # its settings need sandboxes of their own
            raise Refusal("the run that made this plan is still ending. Try again in a moment.")
        if is_plan and not (is_approved or text):
            raise Refusal("tell the planner what to change, with -m.")
        self._record(ev.Answered(question, is_approved, text and notes.within_limit(text)))
        then = "" if self._is_running else " `swarm run` goes on."
        return f"{'Approved' if is_approved else 'Denied'}.{then}"

    def _record(self, event: ev.Event) -> None:
        self._journal.record(event)
        self._afterwards()

    def _require_a_run(self, remedy: str) -> None:
        if not self._is_running:
            raise Refusal(f"no run is up. {remedy}.")
        if self._state.goal.state is not ev.GoalState.PURSUING:
            raise Refusal("the run is just starting. Try again in a moment.")
