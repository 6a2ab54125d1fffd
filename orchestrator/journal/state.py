"""What the events add up to. `State.apply` is the only code that changes it."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from orchestrator import ids
from orchestrator.journal import events as ev
from orchestrator.journal.events import GoalState, Outcome
from orchestrator.journal.spending import Spending
from orchestrator.tasks import Origin, Task, task_key

NOTES_KEPT = 20

T = TypeVar("T")


@dataclass(slots=True)
class Session:
    """Every session of a project stays in memory, so it is kept small."""

    number: int
    agent: str
    task: str | None  # the one that it was given or, failing that, the first that it claimed
    disk: str
    log: str
    started: float
    role: str = "worker"
    usd: float = 0
    tokens: int = 0
    outcome: Outcome | None = None
    detail: str = ""
    saved: bool = False
    kept_at: str | None = None
    landed: str | None = None  # its last commit that did
    claimed: tuple[str, ...] = ()
    queued: tuple[str, ...] = ()
    refused_locks: tuple[tuple[str, str], ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def rescue_ref(self) -> str:
        return f"refs/rescue/{self.agent}/{self.number}"

    @property
    def holder(self) -> str:
        return f"{self.agent} (session {self.number})"

    def dequeue(self, commit: str) -> None:
        self.queued = tuple(other for other in self.queued if other != commit)


@dataclass
class Handover:
    """What earlier sessions on a task leave for the next."""

    refusal: str | None = None
    release: str | None = None
    notes: deque[str] = field(default_factory=lambda: deque(maxlen=3))
    doubts: tuple[str, ...] = ()


@dataclass
class State:
    branch: str = ""
    base: str = ""
    tip: str = ""
    user_pushes: int = 0

    run: ev.RunStarted | None = None
    goal_state: GoalState = GoalState.PAUSED
    goal_reason: str = "not started"
    goal_failures: tuple[str, ...] | None = None  # None until the goal's checks have run on the present code

    tasks: dict[str, Task] = field(default_factory=dict)
    unfinished: dict[str, Task] = field(default_factory=dict)
    plan_version: int = 0  # counts the times that `unfinished` has done anything but shrink
    task_ids: dict[str, str] = field(default_factory=dict)  # by task_key
    done: dict[str, bool] = field(default_factory=dict)  # whether a check confirmed it
    blocked: dict[str, str] = field(default_factory=dict)
    tries: Counter[str] = field(default_factory=Counter)
    claims: dict[str, ev.Claimed] = field(default_factory=dict)
    handovers: dict[str, Handover] = field(default_factory=dict)
    touched: dict[str, tuple[str, ...]] = field(default_factory=dict)  # paths, by unfinished task
    notes: deque[str] = field(default_factory=lambda: deque(maxlen=NOTES_KEPT))
    rescued: dict[str, list[str]] = field(default_factory=dict)  # refs, until the tasks that they are for get done

    sessions: dict[int, Session] = field(default_factory=dict)
    open_sessions: dict[int, Session] = field(default_factory=dict)  # running, or their work is yet to be saved
    failures_in_a_row: int = 0
    last_failure: str = ""
    fruitless: int = 0  # sessions since a task was last done, or a test newly passed
    last_progress: float = 0

    pause: ev.Paused | None = None
    is_probing: bool = False
    may_start_probe: bool = False
    disk_low: str | None = None
    budget_spent: str | None = None

    is_measured: bool = False  # whether the results below are up to date
    suite_seconds: float | None = None
    passing: dict[str, str] = field(default_factory=dict)
    failing: set[str] = field(default_factory=set)
    values: dict[str, float] = field(default_factory=dict)
    quarantined: dict[str, str] = field(default_factory=dict)  # they are in `passing` too
    retired: dict[str, str] = field(default_factory=dict)  # id to reason
    verified: str | None = None
    unaudited: list[ev.Sampled] = field(default_factory=list)
    reverts: list[ev.Reverted] = field(default_factory=list)

    landings: int = 0
    usd: float = 0
    tokens: int = 0
    spending: Spending = field(default_factory=Spending)
    seconds: float = 0  # spent running, up to `time`
    time: float = 0

    @property
    def tests_passing(self) -> int:
        return sum(not ids.is_command(test) and test not in self.quarantined for test in self.passing)

    @property
    def are_clocks_stopped(self) -> bool:
        return bool(self.disk_low or (self.pause and self.pause.is_quota and not self.is_probing))

    def seconds_at(self, time: float) -> float:
        is_running = self.goal_state is GoalState.PURSUING and not self.are_clocks_stopped
        return self.seconds + is_running * max(0, time - self.time)

    def is_done(self, task_id: str) -> bool:
        return task_id in self.done or (task_id in self.tasks and self.tasks[task_id].marked_done)

    def is_unverified(self, task: Task) -> bool:
        """Done on an agent's word alone."""
        return self.done.get(task.id) is False and not task.marked_done

    def claims_of(self, session: int) -> list[ev.Claimed]:
        return [claim for claim in self.claims.values() if claim.session == session]

    def doubts_about(self, session: int) -> set[str]:
        return set(self.sessions[session].doubts).union(*(left.doubts for left in self._left_for(session)))

    def rescues_for(self, task: str | None) -> list[str]:
        """Oldest first."""
        return [ref for ref, tasks in self.rescued.items() if task in tasks]

    def apply(self, event: ev.Event, time: float) -> None:
        if not isinstance(event, ev.Interrupted):
            self.seconds = self.seconds_at(time)
        self.time = time
        self._apply_to_progress(event)
        self._apply_to_money(event)
        self._apply_to_pauses(event)
        self._apply_to_run(event)
        self._apply_to_tasks(event)
        self._apply_to_sessions(event, time)
        self._apply_to_tests(event)

    def _apply_to_run(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.run, self.goal_state, self.goal_reason = event, GoalState.PURSUING, ""
                self.blocked, self.tries, self.failures_in_a_row = {}, Counter(), 0
                self.is_measured, self.goal_failures = False, None
            case ev.RunEnded(state, reason):
                self.goal_state, self.goal_reason = state, reason
            case ev.Interrupted():
                self.goal_state, self.goal_reason = GoalState.PAUSED, "the supervisor was killed. `swarm run` resumes."
            case ev.UpstreamCreated(branch, commit):
                self.branch, self.base, self.tip = branch, commit, commit
            case ev.BranchMoved(commit):
                self.tip = commit
            case ev.UserPushed():
                self.user_pushes += 1
                self.unaudited = []
                self.is_measured, self.goal_failures = False, None
            case ev.PushLanded():
                self.landings += 1
                self.goal_failures = None
            case ev.Reverted():
                self.goal_failures = None
            case ev.GoalChecked(failures):
                self.goal_failures = failures

    def _apply_to_progress(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted() | ev.UserPushed() | ev.TaskDone(verified=True):
                is_progress = True
            case ev.TaskDone(task):  # an agent's word on work that it made up is none
                is_progress = task in self.tasks and self.tasks[task].origin is Origin.LISTED
            case ev.Measured(passing=passing) | ev.Sighted(passing=passing):
                is_progress = any(test not in self.passing for test in passing)
            case ev.SessionEnded(number, outcome):
                session, is_progress = self.sessions[number], False
                has_helped = bool(session.landed or session.queued) and self.last_progress > session.started
                self.fruitless += not (has_helped or outcome.is_imposed or outcome is Outcome.PROVIDER_FAULT)
            case _:
                return
        if is_progress:
            self.fruitless, self.last_progress = 0, self.time

    def _apply_to_money(self, event: ev.Event) -> None:
        spending = self.spending
        match event:
            case ev.Reserved(call):
                spending.calls, spending.reserved[call] = call, event
            case ev.Spent(number, model, tokens, usd, call, is_estimate):
                spending.reserved.pop(call, None)
                session = self.sessions[number]
                self.usd, self.tokens = self.usd + usd, self.tokens + tokens
                session.usd, session.tokens = session.usd + usd, session.tokens + tokens
                spending.estimated += usd * is_estimate
                if tokens:
                    spending.add(usd, session.agent, session.task, session.role, model, self.seconds)
            case ev.Interrupted() | ev.RunStarted():
                self.budget_spent = None
                for held in list(spending.reserved.values()):
                    self._apply_to_money(ev.Spent(held.session, held.model, held.tokens, held.usd, held.call, True))
            case ev.BudgetSpent(reason):
                self.budget_spent = reason

    def _apply_to_pauses(self, event: ev.Event) -> None:
        match event:
            case ev.Paused():
                self.pause, self.is_probing, self.may_start_probe = event, False, False
            case ev.Probing():
                self.is_probing = self.may_start_probe = True
            case ev.Resumed():
                self.pause, self.is_probing, self.may_start_probe = None, False, False
            case ev.RunStarted():  # the user may have changed the key, so a pause that was on is probed at once
                self.is_probing = self.may_start_probe = self.pause is not None
                self.disk_low = None
            case ev.SessionStarted():
                self.may_start_probe = False
            case ev.SessionEnded():
                self.may_start_probe = self.is_probing
            case ev.DiskLow(reason):
                self.disk_low = reason
            case ev.DiskFreed():
                self.disk_low = None

    def _apply_to_tasks(self, event: ev.Event) -> None:
        match event:
            case ev.TasksListed(tasks):
                self._relist(tasks)
            case ev.TaskAdded(task):
                self._set_tasks([*self.tasks.values(), task])
            case ev.FailuresAssigned(tasks):
                current = {task.id for task in tasks}
                self.done |= {id: True for id, task in self.tasks.items() if task.is_from_the_gate}
                self.done = {id: verified for id, verified in self.done.items() if id not in current}
                self._set_tasks([*(task for task in self.tasks.values() if task.id not in current), *tasks])
            case ev.Claimed(task):
                self.claims[task] = event
                self.task_ids.setdefault(task_key(task), task)
            case ev.Released(task, _, reason, counts_as_try):
                del self.claims[task]
                self.tries[task] += counts_as_try
                self._handover(task).release = reason
            case ev.TaskBlocked(task, reason):
                self.blocked[task] = reason
            case ev.TaskDone(task, _, verified):
                del self.claims[task]
                self.done[task] = verified
                for details in (self.unfinished, self.handovers, self.touched):
                    details.pop(task, None)
                for ref in self.rescues_for(task):
                    self.rescued[ref].remove(task)
                    if not self.rescued[ref]:
                        del self.rescued[ref]
            case ev.TaskReopened(task, reason):
                self.done.pop(task, None)
                self._set_tasks(list(self.tasks.values()))
                self._handover(task).refusal = reason
            case ev.Noted(session, about, text):
                note = f"{self.sessions[session].agent}{f' on {about}' if about else ''}: {text}"
                self.notes.append(note)
                if about:
                    self._handover(about).notes.append(note)

    def _apply_to_sessions(self, event: ev.Event, time: float) -> None:
        match event:
            case ev.SessionStarted(number, agent, task, disk, log, role):
                self.sessions[number] = self.open_sessions[number] = Session(number, agent, task, disk, log, time, role)
            case ev.SessionEnded(number, outcome, detail):
                session = self.sessions[number]
                session.outcome, session.detail = outcome, detail
                has_worked = session.tokens and outcome in (Outcome.CONTEXT_FULL, Outcome.OVER_BUDGET)
                if outcome is Outcome.FINISHED or session.landed or has_worked:
                    self.failures_in_a_row = 0
                elif not outcome.is_imposed:
                    self.failures_in_a_row += 1
                    self.last_failure = f"{session.holder} {outcome}: {detail}"
            case ev.WorkSaved(number):
                self.sessions[number].saved, self.sessions[number].kept_at = True, None
                self.open_sessions.pop(number, None)
            case ev.WorkspaceKept(number, place):
                self.sessions[number].kept_at = place
                self.open_sessions.pop(number, None)
            case ev.WorkRescued(number, ref):
                self.rescued[ref] = sorted(set(self.sessions[number].claimed) - self.done.keys())
            case ev.Claimed(task, number):
                self.sessions[number].claimed = _joined(self.sessions[number].claimed, [task])
                self.sessions[number].task = self.sessions[number].task or task
            case ev.ClaimRefused(number, lock, blob):
                self.sessions[number].refused_locks = _joined(self.sessions[number].refused_locks, [(lock, blob)])
            case ev.PushQueued(number, commit, paths):
                self.sessions[number].queued = _joined(self.sessions[number].queued, [commit])
                for claim in self.claims_of(number):
                    self.touched[claim.task] = _joined(paths, self.touched.get(claim.task, ()))[: ev.PATHS_KEPT]
            case ev.PushLanded(number, commit):
                self.sessions[number].dequeue(commit)
                self.sessions[number].landed = commit
            case ev.PushRefused(number, commit, message):
                self.sessions[number].dequeue(commit)
                for handover in self._handovers_from(number):
                    handover.refusal = message
            case ev.Doubted(tests, numbers, tasks):
                handovers = [handover for number in numbers for handover in self._handovers_from(number)]
                holders: list[Session | Handover] = [*handovers, *map(self._handover, tasks)]
                for holder in (*holders, *(self.sessions[number] for number in numbers)):
                    holder.doubts = _joined(holder.doubts, tests)

    def _apply_to_tests(self, event: ev.Event) -> None:
        match event:
            case ev.Measured(seconds, passing, failing, gone, values):
                self.is_measured, self.suite_seconds = True, seconds
                self._update_tests(passing, failing, gone)
                self.values |= values
            case ev.Sighted(passing, gone):
                self._update_tests(passing, (), gone)
            case ev.Retired(tests, reason):
                self.retired |= dict.fromkeys(tests, reason)
            case ev.Quarantined(tests):
                self.quarantined |= tests
            case ev.Steadied(tests):
                self.quarantined = {test: why for test, why in self.quarantined.items() if test not in tests}
            case ev.Sampled():
                self.unaudited.append(event)
            case ev.Verified(commit, audited):
                self.verified, self.unaudited = commit, self.unaudited[audited:]
            case ev.Reverted(tried=tried):
                self.reverts.append(event)
                self.unaudited = [
                    replace(push, brought=(), retires=(), is_revertible=False) if push.tried == tried else push
                    for push in self.unaudited
                ]

    def _update_tests(self, passing: Mapping[str, str], failing: Sequence[str], gone: Sequence[str]) -> None:
        for test in (*failing, *gone):
            for known in (self.passing, self.quarantined, self.values):
                known.pop(test, None)
        for test in passing:
            self.retired.pop(test, None)
        self.failing.difference_update(passing, gone)
        self.passing.update((test, file) for test, file in passing.items() if not self._is_void(test))
        self.failing.update(failing)

    def _relist(self, listed: Sequence[Task]) -> None:
        """The user's task wins over an agent's of the same name, and one that asks for something new starts afresh."""
        for task in listed:
            if task.id not in self.tasks or not task.asks_the_same_as(self.tasks[task.id]):
                for history in (self.done, self.blocked, self.tries):
                    history.pop(task.id, None)
                if task.id in self.spending.by_task:
                    self.spending.before_rewrite[task.id] = self.spending.by_task[task.id]
        keys = {task_key(task.id) for task in listed}
        others = [t for t in self.tasks.values() if t.origin is not Origin.LISTED and task_key(t.id) not in keys]
        self._set_tasks([*listed, *others])

    def _set_tasks(self, tasks: list[Task]) -> None:
        self.tasks = {task.id: task for task in tasks}
        self.task_ids = {task_key(name): name for name in (*self.done, *self.tasks, *self.claims)}
        self.unfinished = {task.id: task for task in tasks if not self.is_done(task.id)}
        self.plan_version += 1
        self._update_tests({}, (), [test for test in self.passing if self._is_void(test)])

    def _is_void(self, test: str) -> bool:
        """A `verify` is in the ratchet only for as long as its task is done."""
        if not ids.is_a(ids.VERIFY, test):
            return False
        task = self.tasks.get(ids.name_in(test))
        return not (task and task.verify and self.is_done(task.id))

    def _left_for(self, session: int) -> list[Handover]:
        return [self.handovers[task] for task in self.sessions[session].claimed if task in self.handovers]

    def _handover(self, task: str) -> Handover:
        return self.handovers.setdefault(task, Handover())

    def _handovers_from(self, session: int) -> list[Handover]:
        return [self._handover(task) for task in self.sessions[session].claimed if task not in self.done]


def _joined(first: Iterable[T], second: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys([*first, *second]))
