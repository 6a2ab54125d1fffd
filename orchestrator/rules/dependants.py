"""Which later work depends on tasks that the user is taking out."""

from collections.abc import Collection, Iterable

from orchestrator import ids
from orchestrator.journal.state import State
from orchestrator.tasks import Origin


def declared(state: State, names: Collection[str]) -> list[str]:
    """By their dependencies, or by having been built on the tasks' queued work."""
    tasks = [task for task in state.backlog.tasks.values() if task.origin is not Origin.CHECK]
    found = [task.id for task in tasks if not set(names).isdisjoint(task.depends_on)]
    sessions = (session for session in state.team.sessions.values() if not set(names).isdisjoint(session.after))
    found += [task for session in sessions for task in session.claimed if state.is_done(task)]
    return [name for name in dict.fromkeys(found) if name not in names]


def in_files(state: State, names: Collection[str], paths: Collection[str]) -> list[str]:
    """The tasks that have changed any of these files, since the first of the named ones landed."""
    found, is_later = list[str](), False
    for work in (work for work in state.git.pushes.values() if not work.is_reverted):
        if not set(names).isdisjoint(work.tasks):
            is_later = True
        elif is_later and not set(paths).isdisjoint(work.push.changed):
            found += work.tasks
    return list(dict.fromkeys(found))


def behind_tests(state: State, names: Collection[str], tests: Iterable[str]) -> list[str]:
    verified = [ids.name_in(test) for test in tests if ids.is_a(ids.VERIFY, test)]
    return list(dict.fromkeys([*verified, *in_files(state, names, {state.tests.passing.get(t, "") for t in tests})]))


def with_their_fixes(state: State, names: Collection[str]) -> list[str]:
    """The tasks, and what has landed in answer to their pull requests."""
    landed, branches = state.git.pushes_by_task(), state.remote.branches
    own = {name for name, one in branches.items() if one.is_per_task and not set(names).isdisjoint(one.tasks[:1])}
    fixes = (fix for fix, branch in state.remote.fixes.items() if branch in own)
    return list(dict.fromkeys([*names, *(fix for fix in fixes if any(not w.is_reverted for w in landed.get(fix, ())))]))
