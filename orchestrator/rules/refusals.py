"""How the gate words a refusal. Of the hidden tests it gives only a count."""

from collections.abc import Mapping, Sequence

from orchestrator import ids
from orchestrator.rules.verdicts import Objection
from orchestrator.text import counted, last_lines, one_line
from test_harness.summary import error_lines

CONFLICTS_SHOWN = 20


def refusal(objection: Objection, is_intermittent: bool = False) -> str:
    if objection.breakdown:
        return f"Refused: {last_lines(objection.breakdown, 12)}"
    tests = counted(len(objection.lost), "passing test")
    if is_intermittent:
        headline = f"Refused: this makes {tests} fail some of the time. Run again and again, the branch does not."
    elif objection.lost:
        headline = f"Refused: merged with the branch, this breaks {tests}."
    else:
        headline = f"Refused: {', '.join(objection.tasks)} is not done yet."
    lines = errors(objection)
    if _visible(dict.fromkeys(objection.missing, "")) and not _visible(objection.clues):
        lines.append("To remove an unprotected test on purpose, end a commit message with `Retires: <test id>`.")
    return "\n".join([headline, *lines, "Pull, fix it, commit, and push again. You keep your claim."])


def errors(objection: Objection) -> list[str]:
    failures = objection.broken | _visible(objection.clues)
    failures |= dict.fromkeys(objection.missing, "passed on the branch, and is now missing or skipped")
    failures |= {test: reason for tests in objection.unfinished.values() for test, reason in tests.items()}
    lines = error_lines(_visible(failures).items())
    if hidden := len(failures) - len(_visible(failures)):
        lines.append(f"ERROR {ids.HIDDEN}: {counted(hidden, 'hidden test')} failed")
    for task, output in objection.unverified.items():
        own = [one_line(line, 400) for line in output.splitlines() if line.startswith("ERROR ")]
        lines += own[:6] or [f"ERROR verify {task}: the command failed", last_lines(output, 6)]
    return lines


def conflict(paths: Sequence[str], branch: str) -> str:
    lines = [f"CONFLICT {one_line(path)}" for path in paths[:CONFLICTS_SHOWN]]
    remedy = f"Run `git pull --no-rebase origin {branch}`, resolve, commit, and push again."
    return "\n".join([f"Refused: this conflicts with the branch in {counted(len(paths), 'file')}.", *lines, remedy])


def _visible(failures: Mapping[str, str]) -> dict[str, str]:
    return {test: reason for test, reason in failures.items() if not ids.is_a(ids.HIDDEN, test)}
