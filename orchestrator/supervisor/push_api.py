"""What a push from a session means: claims are settled at once, and work goes on to the gate."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from orchestrator import ids
from orchestrator.door.tokens import Push, PushStatus, Verdict
from orchestrator.errors import Refusal
from orchestrator.gate.gate import Gate
from orchestrator.inside.task import HAND_IN
from orchestrator.journal.events import Claimed, ClaimRefused, PushRefused, first_paths
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.remote.follow import merge_in_hand, the_remotes_paths
from orchestrator.roles import PLANNER
from orchestrator.rules import code_review, plans
from orchestrator.rules.locks import read_intent
from orchestrator.rules.queued_work import still_needed
from orchestrator.rules.schedule import claim_problem, task_id_for
from orchestrator.rules.session_end import recall
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.settings import Settings
from orchestrator.supervisor.conflict_check import Conflict, ConflictCheck
from orchestrator.supervisor.outbox import Outbox
from orchestrator.supervisor.push_history import EarlierPush, PushAttempt, PushHistory
from orchestrator.supervisor.queue_keeper import submit
from orchestrator.tasks import LOCK_FOLDER, Task, task_named_by
from orchestrator.text import one_line
from orchestrator.upstream import home
from orchestrator.upstream.guard import trespass
from orchestrator.upstream.incoming import Incoming, examine
from orchestrator.upstream.queued_work import base_of_push, with_base
from orchestrator.upstream.writer import Transaction, Writer

MAX_QUEUED = 8
EXAMINED_AT_ONCE = min(16, os.cpu_count() or 1)  # fewer than asyncio has threads, so that the gate finds one free


class PushApi:
    def __init__(
        self, settings: Settings, journal: Journal, writer: Writer, gate: Gate, takes_checkpoints: bool
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._writer, self._gate, self._takes_checkpoints = writer, gate, takes_checkpoints
        self._histories: dict[int, PushHistory] = {}  # by session
        self._conflicts = ConflictCheck(settings, journal, writer.repository, gate)
        self._found_narrow: set[str] = set()  # planners' duties
        self._examining = asyncio.Semaphore(EXAMINED_AT_ONCE)

    def outbox(self, session: Session) -> Outbox:
        return Outbox(self._settings, self._state, self._gate, session)

    async def receive(self, session: Session, push: Push, outbox: Outbox | None = None) -> Verdict:
        branch, history = self._state.git.branch, self._history_of(session)
        if push.commit is None:
            raise Refusal(f"Refused: nothing can be deleted here, and {branch} only moves forward.")
        if push.ref == session.rescue_ref:
            await self._writer.rescue(session, push.commit)
            return Verdict(PushStatus.ACCEPTED, f"Saved in {session.rescue_ref}.")
        if push.ref == session.checkpoint_ref and session.outcome is None and self._takes_checkpoints:
            await self._writer.checkpoint(session, push.commit)
            return Verdict(PushStatus.ACCEPTED, "")
        if push.ref != f"refs/for/{branch}":
            raise Refusal(
                f"Refused: only the gate moves branches. Run plain `git push`, which sends HEAD to refs/for/{branch}."
            )
        try:
            verdict = await self._admit(session, push.commit, push.options)
        except Refusal as refusal:
            if not self._gate.is_queued(push.commit):  # the journal would take this for the gate's verdict on it
                self._journal.record(PushRefused(session.number, push.commit, f"Refused: {refusal}"))
            return Verdict(PushStatus.REFUSED, f"Refused: {refusal}")
        if isinstance(verdict, Verdict):
            return verdict
        return await (outbox or self.outbox(session)).answer(next(p for p in history.pushes if p.verdict is verdict))

    async def _admit(self, session: Session, commit: str, options: Sequence[str]) -> Verdict | asyncio.Future[Verdict]:
        async with (history := self._history_of(session)).lock:
            attempt = PushAttempt(commit, tuple(options), tuple(self._state.claims_of(session.number)))
            may_go_on = session.outcome is None and not recall(self._state, session)
            if may_go_on and (pending := history.pending_verdict(attempt)):
                return pending
            history.latest = None
            if verdict := await self._take_in(session, history, commit, options):
                history.latest = None if isinstance(verdict, Verdict) else (attempt, verdict)
                return verdict
        await self._writer.rescue(session, commit)
        return Verdict(
            PushStatus.REFUSED, f"Refused: your session has ended. The commits are kept in {session.rescue_ref}."
        )

    async def _take_in(
        self, session: Session, history: PushHistory, commit: str, options: Sequence[str]
    ) -> Verdict | asyncio.Future[Verdict] | None:
        """None if the session has ended."""
        state, repository = self._state, self._writer.repository
        async with self._examining:
            if session.outcome is not None:
                return None
            opened = plans.may_change(state, self._settings.config, session)
            await self._conflicts.follow(session, commit)
            tip = await asyncio.to_thread(with_base, repository, state.git.tip, session.base)
            held, merge = state.claims_of(session.number), merge_in_hand(state, session.number)
            theirs = await asyncio.to_thread(the_remotes_paths, repository, merge, tip, commit) if merge else ()
            opened += theirs
            incoming = await asyncio.to_thread(self._examine, history, tip, commit, opened, held)
        if merge and theirs:
            retires = (*incoming.retires, *(ids.id_of(ids.IN_FILE, path) for path in theirs))
            incoming = replace(incoming, subject=merge.task.title, retires=retires)
        conflict = None if history.has(commit) else await self._conflict_of(session, incoming)
        async with self._writer.transaction() as transaction:
            if session.outcome is None:
                return await self._act(transaction, session, commit, incoming, options, opened, conflict)
        return None

    async def _act(
        self,
        transaction: Transaction,
        session: Session,
        pushed: str,
        incoming: Incoming,
        options: Sequence[str],
        opened: tuple[str, ...],
        conflict: Conflict | None,
    ) -> Verdict | asyncio.Future[Verdict]:
        state, history = self._state, self._histories[session.number]
        if why := recall(state, session):
            raise Refusal(f"{why}. End the session.")
        intent = read_intent(state, session, incoming.locks, bool(incoming.work), pushed in history.lost_claims)
        if intent.refused:
            history.lost_claims.add(pushed)
            self._journal.record(*intent.refused)
            return Verdict(PushStatus.REFUSED, _claim_refusal(intent.refused[0], state.git.branch, bool(incoming.work)))

        held = {claim.task for claim in (*state.claims_of(session.number), *intent.claims)}
        declared = [
            task_id_for(state, option.removeprefix("done=")) for option in options if option.startswith("done=")
        ]
        finishes = [task for task in dict.fromkeys([*intent.finishes, *declared]) if task in held]
        claims = [claim for claim in intent.claims if state.backlog.claims.get(claim.task) != claim]
        needs_gate = bool(incoming.work or incoming.queued or finishes)
        names = ", ".join(claim.task for claim in intent.claims)
        if claims:
            merged = [] if needs_gate or session.base else [incoming.commit]  # a base's commits are yet to land
            await transaction.advance(one_line(f"Claim {names} for {session.agent}", 100), claims, merged=merged)
            history.claims |= dict.fromkeys(claims, pushed)
        if earlier := history.verdict_on(pushed, finishes):
            if earlier.done() and (verdict := earlier.result()).answer is PushStatus.ACCEPTED:
                return replace(verdict, message=f"{verdict.message}\nAlready on {state.git.branch}: nothing is new.")
            return earlier
        if conflict and conflict.paths:
            refusal = PushRefused(session.number, pushed, conflict.message, conflicts=first_paths(conflict.paths))
            self._journal.record(refusal, *filter(None, [conflict.base]))
            return Verdict(PushStatus.REFUSED, conflict.message)
        if needs_gate:
            return await self._submit(session, pushed, incoming, finishes, opened, conflict.message if conflict else "")
        if intent.claims:
            return Verdict(PushStatus.ACCEPTED, f"Claimed {names}.")

        # `git pull --rebase` drops a losing claim whose text matches the winner's. The push after it must not look won.
        for lock, _ in session.refused_locks if not session.claimed and not session.landed else ():
            if problem := claim_problem(state, session.number, task_id_for(state, task_named_by(lock))):
                return Verdict(PushStatus.REFUSED, f"Refused: there is nothing to land, and {problem}.")
        return Verdict(
            PushStatus.ACCEPTED,
            "Nothing to land." if incoming.is_new or session.base else f"Already on {state.git.branch}.",
        )

    async def _submit(
        self,
        session: Session,
        pushed: str,
        incoming: Incoming,
        finishes: Sequence[str],
        opened: tuple[str, ...],
        warning: str,
    ) -> asyncio.Future[Verdict]:
        history, repository, commit = self._histories[session.number], self._writer.repository, incoming.commit
        if len(session.queued) >= MAX_QUEUED:
            raise Refusal(f"{MAX_QUEUED} of your pushes are at the gate already. Wait for their verdicts.")
        tasks = tuple(self._state.backlog.tasks.get(name) or Task(name, name) for name in finishes)
        subject, planned = incoming.subject or f"{HAND_IN}{', '.join(finishes)}", self._planned(session, incoming)
        if not incoming.is_new or history.has(pushed) or self._gate.is_queued(commit):
            # A commit has one verdict. So to ask something else of it, such as that it finish a task, takes another.
            message = f"{subject}\n\nPush {len(history.pushes) + 1} of {session.holder}."
            commit = await asyncio.to_thread(repository.commit, f"{commit}^{{tree}}", [commit], message)
        request = LandingRequest(session.number, commit, subject, tasks, incoming.retires, opened, planned)
        request, paths = await self._on_its_base(session, request), [change.path for change in incoming.work]
        if review := code_review.awaited(self._settings.config, session, commit, incoming.base, paths):
            self._journal.record(*review)
        verdict = submit(self._journal, self._gate, request, first_paths(paths))
        self._conflicts.remember(request, paths)
        asked, is_rewrite = frozenset(finishes), incoming.commit != pushed
        history.pushes.append(EarlierPush(pushed, commit, asked, incoming.base, verdict, is_rewrite, warning))
        return verdict

    async def _conflict_of(self, session: Session, incoming: Incoming) -> Conflict | None:
        if not incoming.work or self._gate.is_queued(incoming.commit):
            return None
        request = await self._on_its_base(session, LandingRequest(session.number, incoming.commit, incoming.subject))
        return await self._conflicts.find(session, request, {change.path for change in incoming.work})

    async def _on_its_base(self, session: Session, request: LandingRequest) -> LandingRequest:
        if not session.base:
            return request
        repository, how, tip = self._writer.repository, self._settings.config.merge, self._state.git.tip
        base = await asyncio.to_thread(base_of_push, repository, how, request.commit, tip, session.base)
        return replace(request, after=still_needed(self._state, session.after), base=base)

    def _history_of(self, session: Session) -> PushHistory:
        if session.number not in self._histories:
            running = self._state.team.open_sessions
            self._histories = {number: history for number, history in self._histories.items() if number in running}
        return self._histories.setdefault(session.number, PushHistory(session.commit))

    def _examine(
        self, history: PushHistory, tip: str, pushed: str, opened: Sequence[str], held: Sequence[Claimed]
    ) -> Incoming:
        repository = self._writer.repository
        commit, queued = history.place(repository, tip, pushed)
        incoming = examine(repository, tip, commit, self._settings.config.gate.max_push, queued)
        protection = self._settings.protection.but_for(opened)
        if problem := trespass(repository, protection, incoming.work, self._state.git.tip):
            raise Refusal(problem)
        if problem := home.problem_with(repository, self._settings.config, tip, commit, incoming.work):
            raise Refusal(problem)
        return replace(incoming, locks=(*incoming.locks, *history.removed_locks(repository, tip, commit, held)))

    def _planned(self, session: Session, incoming: Incoming) -> tuple[Task, ...]:
        if session.role != PLANNER:
            return ()
        if session.queued:
            raise Refusal("a plan of yours is at the gate already. Wait for its verdict.")
        before, after = (partial(self._writer.repository.read, commit) for commit in (incoming.base, incoming.commit))
        tasks = plans.new_tasks(self._state, self._settings.config, session, before, after)
        if session.duty not in self._found_narrow and (why := plans.too_narrow(self._settings.config, session, tasks)):
            self._found_narrow.add(session.duty)
            raise Refusal(why)
        return tasks


def _claim_refusal(refusal: ClaimRefused, branch: str, has_work: bool) -> str:
    remove = f"Remove {LOCK_FOLDER}/{one_line(refusal.lock)} and commit"
    drop = f"Drop the claim's commit with `git fetch && git reset --keep origin/{branch}`"
    return f"Refused: {one_line(refusal.reason, 400)}. {remove if has_work else drop}, then see `task list`."
