"""How the gate words a refusal. Of the hidden tests it gives only a count."""

from collections.abc import Mapping, Sequence

from orchestrator import ids
from orchestrator.rules.verdicts import GateFailure
from orchestrator.text import counted, last_lines, one_line
from test_harness.summary import error_lines

CONFLICTS_SHOWN = 20


def refusal(
    failure: GateFailure, is_intermittent: bool = False, is_early: bool = False, merge: Sequence[str] = ()
) -> str:
    """`is_early` says that the other tests were not waited for, and the lines of `merge` say what was tested."""
    if failure.breakdown:
        return "\n".join([f"Refused: {last_lines(failure.breakdown, 12)}", *merge])
    tests = counted(len(failure.lost), "passing test")
    if is_intermittent:
        headline = f"Refused: this makes {tests} fail some of the time. Run again and again, the branch does not."
    elif failure.lost:
        headline = f"Refused: merged with the branch, this breaks {tests}."
    else:
        headline = f"Refused: {', '.join(failure.tasks)} is not done yet."
    lines = errors(failure)
    if _visible(dict.fromkeys(failure.missing, "")) and not _visible(failure.clues):
        lines.append("To remove an unprotected test on purpose, end a commit message with `Retires: <test id>`.")
    if is_early:
        lines.append("The gate stopped at the first failures, so more tests may fail.")
    return "\n".join([headline, *lines, *merge, "Pull, fix it, commit, and push again. You keep your claim."])


def tested(commit: str, branch: str) -> str:
    return f"The gate tested your commit {commit[:7]}, merged with {branch}."


def errors(failure: GateFailure) -> list[str]:
    failures = failure.broken | _visible(failure.clues)
    failures |= dict.fromkeys(failure.missing, "passed on the branch, and is now missing or skipped")
    failures |= {test: reason for tests in failure.unfinished.values() for test, reason in tests.items()}
    lines = error_lines(_visible(failures).items())
    if hidden := len(failures) - len(_visible(failures)):
        lines.append(f"ERROR {ids.HIDDEN}: {counted(hidden, 'hidden test')} failed")
    for task, output in failure.unverified.items():
        own = [one_line(line, 400) for line in output.splitlines() if line.startswith("ERROR ")]
        lines += own[:6] or [f"ERROR verify {task}: the command failed", last_lines(output, 6)]
    return lines


def first_error(failure: GateFailure) -> str:
    return one_line(failure.breakdown or errors(failure)[0], 300)


def no_verdict(runs: int) -> str:
    return (
        f"Refused: {runs} test runs in a row gave no verdict on this push, since the results differ from run to run. "
        "Run `harness --full` twice, steady what differs, and push again. You keep your claim."
    )


def conflict(paths: Sequence[str], branch: str) -> str:
    return _conflict(paths, "the branch", branch)


def conflict_with_the_queue(paths: Sequence[str], holders: Sequence[str], base: str) -> str:
    rivals = f"the queued work of {_names(holders)}"
    return f"{_conflict(paths, rivals, base)} Yours then lands after theirs."


def conflict_ahead(paths: Sequence[str], holders: Sequence[str]) -> str:
    return f"It conflicts with the queued work of {_names(holders)} in {_names(paths)}, and comes back if that lands."


def _conflict(paths: Sequence[str], rivals: str, source: str) -> str:
    lines = [f"CONFLICT {one_line(path)}" for path in paths[:CONFLICTS_SHOWN]]
    remedy = f"Run `git pull --no-rebase origin {source}`, resolve, commit, and push again."
    return "\n".join([f"Refused: this conflicts with {rivals} in {counted(len(paths), 'file')}.", *lines, remedy])


def _names(names: Sequence[str]) -> str:
    return one_line(", ".join(dict.fromkeys(names)), 200)


def _visible(failures: Mapping[str, str]) -> dict[str, str]:
    return {test: reason for test, reason in failures.items() if not ids.is_a(ids.HIDDEN, test)}
