"""Puts an event into words."""

from orchestrator.journal import events as ev
from orchestrator.journal.ratchet import DiagnosticCounts
from orchestrator.journal.state import State
from orchestrator.text import counted, duration
from orchestrator.views.overview import fallbacks, question, waiting


def event_text(event: ev.Event, state: State) -> tuple[int | None, str, str] | None:
    """Who, a verb and the rest, for the events that a person wants to see."""
    match event:
        case ev.SessionStarted(session, role=role, duty=duty, covers=covers) if duty:
            return session, "started", f"as the {role}" + (f", on {', '.join(covers[:5])}" if covers else "")
        case ev.SessionStarted(session, task=None):
            return session, "started", f"session {session}"
        case ev.Claimed(task, session):
            return session, "claimed", task
        case ev.ClaimRefused(session, reason=reason):
            return session, "refused", reason
        case ev.PushLanded(session, subject=subject):
            resolved = f" (conflicts resolved in {', '.join(list(event.resolved)[:3])})" if event.resolved else ""
            return session, "landed", f"{state.git.tip[:7]} {subject}{resolved}"
        case ev.TaskDone(task, session, verified):
            return session, "done", task if verified else f"{task} (unverified)"
        case ev.HandedOver(session, tasks):
            return session, "queued", f"{', '.join(tasks) or 'its work'}, handed over to the gate"
        case ev.BuiltOn(session, _, after) if after:
            return session, "builds", f"on the queued work of {', '.join(after[-5:])}"
        case ev.PushRefused(session, commit, message) if commit in state.team.sessions[session].withdrawn:
            return session, "withdrew", message.partition("\n")[0].removeprefix("Withdrawn: ")
        case ev.PushRefused(session, message=message):
            causes = [line for line in message.splitlines() if line.startswith(("ERROR ", "CONFLICT "))]
            return session, "refused", causes[0] if causes else message.removeprefix("Refused: ")
        case ev.SessionEnded(session, outcome, detail) if outcome is not ev.Outcome.FINISHED:
            return session, "ended", f"{outcome}: {detail}"
        case ev.WorkRescued(session, ref):
            return session, "rescued", ref
        case ev.WorkspaceKept(session, place, reason):
            return session, "kept", f"its work could not be saved, and is in {place}: {reason}"
        case ev.Released(task, session):
            return session, "released", task
        case ev.TaskAdded(task, session):
            return session, "added", task.id
        case ev.TaskBlocked(task, reason):
            return None, "blocked", f"{task}: {reason}"
        case ev.Measured() if state.tests_passing or state.tests.failing:
            return None, "tests", f"{state.tests_passing} pass, {len(state.tests.failing)} fail"
        case ev.DiagnosticsCounted(suite):
            counts = [abs(n) for n in state.tests.diagnostics.get(suite, DiagnosticCounts()).by_path.values() if n]
            return None, "checked", f"{suite}: {counted(sum(counts), 'diagnostic')} in {counted(len(counts), 'file')}"
        case ev.PilotStarted(tasks):
            return None, "pilot", ", ".join(tasks)
        case ev.Verified(commit, audited) if audited:
            return None, "verified", f"{commit[:7]}, by the whole suite"
        case ev.Quarantined(flaky):
            return None, "flaky", f"quarantined: {', '.join(flaky)}"
        case ev.ColdChecked(commit, through) if through:
            return None, "verified", f"{commit[:7]}, as a fresh clone"
        case ev.ColdCheckFailed():
            return None, "failed", "a fresh clone of the branch fails, and no revert mends it"
        case ev.OwnFilesWithheld(what, reason):
            return None, "withheld", f"{what} stay off the branch, since its tests fail with them: {reason}"
        case ev.Steadied(tests, always_fail=True):
            return None, "broken", f"out of quarantine, since they never pass: {', '.join(tests)}"
        case ev.Steadied(tests):
            return None, "steady", f"out of quarantine: {', '.join(tests)}"
        case ev.Reverted(session, subject=subject, reason=reason):
            return session, "reverted", f"{subject}: {reason}"
        case ev.TaskReopened(task):
            return None, "reopened", task
        case ev.Retired(tests, reason):
            return None, "retired", f"{counted(len(tests), 'test')}, as {reason}: {', '.join(tests[:3])}"
        case ev.OutageStarted(endpoint=endpoint) if moves := [
            one for one in fallbacks(state) if one.instead_of == endpoint
        ]:
            return None, "fallback", moves[0].line
        case ev.OutageStarted() | ev.DiskLow() if wait := waiting(state):
            return None, "waiting", wait.line.removeprefix("Waiting").lstrip(": ")
        case ev.OutageEnded(endpoint):
            return None, "resumed", f"{endpoint or 'the provider'} answers again"
        case ev.DiskFreed():
            return None, "resumed", "there is room"
        case ev.Slept(since):
            return None, "woke", f"after {duration(state.time - since)}, which no clock counts"
        case ev.BudgetSpent(reason):
            return None, "budget", reason
        case ev.UserPushed(commit, is_rewrite=is_rewrite):
            return None, "merged", f"your {'rewritten branch, at' if is_rewrite else 'commit'} {commit[:7]}"
        case ev.JournalCaughtUp(landings):
            return None, "restored", f"{counted(landings, 'landing')} that the journal had lost"
        case ev.HostRefused(host, reason):
            return None, "refused", f"{host}: {reason}"
    return _tell_of_oversight(event, state)


def _tell_of_oversight(event: ev.Event, state: State) -> tuple[int | None, str, str] | None:
    match event:
        case ev.Planned(session, tasks):
            return session, "planned", ", ".join(tasks)
        case ev.GaveUp(session, reason):
            return session, "blocked", reason
        case ev.Reviewed(session, passes, findings, tasks):
            about = tasks or state.team.sessions[session].covers
            return session, "passed" if passes else "failed", f"{', '.join(about[:5]) or 'the goal'}: {findings}"
        case ev.CheckTried(task, failure):
            return (None, "failed", f"{task}: {failure}") if failure else (None, "passed", task)
        case ev.Escalated(task):
            return None, "raised", f"{task} goes to the stronger model"
        case ev.Asked(session, task) if task:
            return session, "asks", question(state.questions.count, event).line
        case ev.Answered(number, is_approved):
            return None, "approved" if is_approved else "denied", f"question {number}"
        case ev.Noted(kind=ev.NoteKind.STEERING, text=text):
            return None, "steered", text
        case ev.TeamPaused() | ev.TeamResumed():
            return None, "paused" if isinstance(event, ev.TeamPaused) else "resumed", "by you"
        case ev.TaskGiven(given):
            return None, "added", f"{given.id}: {given.title}"
        case ev.TaskDropped(task, reason, is_reverted=False):
            return None, "dropped", f"{task}: {reason}" if reason else task
        case ev.TaskRetried(task):
            return None, "retried", task
        case ev.RemoteTried(source, problem):
            return (None, "failed", f"{source}: {problem}") if problem else (None, "resumed", f"{source} works again")
        case ev.RemoteMerged(commit, is_new=True):
            return None, "merged", f"{commit[:7]}, from the remote"
        case ev.RemoteConflicts(_, merge, paths):
            return None, "conflict", f"with the remote, in {', '.join(paths[:5])}: {merge.id} merges it"
        case ev.PullRequestSeen(branch, _, url, word):
            return None, word, f"{url}, from {branch}"
        case ev.FeedbackTaken(task=fix) if fix:
            return None, "added", f"{fix.id}: {fix.title}"
        case ev.Scaled(agents):
            return None, "scaled", f"to {counted(agents, 'agent')}"
        case ev.Reconfigured(keys):
            return None, "changed", ", ".join(keys)
        case ev.EditRead(file, problem):
            return (None, "edit", f"not in force: {problem}") if problem else (None, "changed", f"{file} is good again")
    return None
