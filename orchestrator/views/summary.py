"""The report in words, as sections that the terminal and the HTML file both show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.journal.gate import GateSeconds
from orchestrator.text import counted, dollars, duration, one_line
from orchestrator.views.agents import comparison_lines
from orchestrator.views.report import Report, ReviewVerdict

AGENT_TIME = "Agent time"
TASKS = "Tasks"

# What two runs are compared on: a label, the figure's place in the JSON, and how it is written.
_FIGURES = (
    ("Agents", "agent", str),
    ("Outcome", "goal.state", str),
    ("Tasks done", "completion.done", str),
    ("Completion", "completion.share", "{:.0%}".format),
    ("Tests passing", "tests.passing", str),
    ("Cost", "cost.usd", dollars),
    ("Cost a landed task", "cost.usd_a_landed_task", dollars),
    ("Tokens", "cost.tokens", "{:,}".format),
    ("Sessions", "cost.sessions", str),
    ("Running time", "cost.seconds", duration),
    ("Failed tries", "repeated_failures.tries", str),
    ("Repeated failures", "repeated_failures.repeated", str),
    ("Time to first edit", "time_to_first_edit.median_seconds", duration),
    ("Interventions", "interventions.total", str),
)


@dataclass(frozen=True)
class ReportSection:
    title: str
    lines: list[str]


def headline(report: Report) -> str:
    return report.goal.headline


def sections(report: Report) -> list[ReportSection]:
    """What needs the user comes first."""
    tests, cost, seconds = report.tests, report.cost, report.agent_seconds
    spent = ", ".join(f"{seconds.share(value):.0%} {name}" for name, value in vars(seconds).items())
    ran = f"{counted(cost.sessions, 'session')} in {duration(cost.seconds)}"
    found = [
        ReportSection("Waiting for you", [question.line for question in report.questions]),
        ReportSection("Evidence", list(_evidence(report))),
        ReportSection("Left", [f"{left.task}: {left.why}" for left in report.left]),
        ReportSection(TASKS, [task.line for task in report.tasks if task.sessions or task.state == "dropped"]),
        ReportSection("Changes of scope, which you approved", report.scope_changes),
        ReportSection("Changes of behaviour, as agents explained them", report.behaviour_changes),
        ReportSection("New suppressions, which you allowed", report.suppressions),
        ReportSection("Blind spots of the tests", report.blind_spots),
        ReportSection("New tests that no suite runs", report.tests_not_run),
        ReportSection("Flaky tests", [f"{test}: {reason}" for test, reason in tests.quarantined.items()]),
        ReportSection("Retired tests", [f"{test} ({reason})" for test, reason in tests.retired.items()]),
        ReportSection("Reverted", [f"{revert.subject}: {revert.reason}" for revert in tests.reverted]),
        ReportSection("Cost", [ran, *cost.lines]),
        ReportSection("Agents compared", list(comparison_lines(report.by_agent))),
        ReportSection(AGENT_TIME, [spent, *_habits(report)] if cost.sessions else []),
        ReportSection("Gate time", _gate_time(report.gate_seconds)),
        ReportSection("Conflicts", report.conflicts.lines),
        ReportSection("Advice", report.advice),
    ]
    return [section for section in found if section.lines]


def verdict_line(verdict: ReviewVerdict) -> str:
    about = f" on {one_line(', '.join(verdict.tasks), 80)}" if verdict.tasks else ""
    scores = "".join(f", {name} {score:g}" for name, score in verdict.scores.items())
    return f"{'PASS' if verdict.passes else 'NEEDS_WORK'} from the {verdict.role}{about}{scores}"


def comparison(reports: Mapping[str, Any]) -> list[list[str]]:
    """Rows of a table, from reports as their JSON holds them. Raises LookupError or TypeError on anything else."""

    def figure(report: Any, place: str, write: Any) -> str:
        for key in place.split("."):
            report = report[key]
        return "-" if report is None else one_line(write(report), 40)

    rows = ([label, *(figure(report, place, write) for report in reports.values())] for label, place, write in _FIGURES)
    return [["", *reports], *rows]


def _evidence(report: Report) -> Iterator[str]:
    done, tests = report.completion, report.tests
    parts = [
        f"{done.checked} checked",
        f"{done.evaluated} evaluated" * bool(done.evaluated),
        f"{done.unverified} unverified" * bool(done.unverified),
    ]
    how = ", ".join(filter(None, parts))
    yield f"{done.done} of {counted(done.total, 'task')} done, in {counted(done.landings, 'landing')}: {how}."
    if tests.passing or tests.failing:
        whole = f" The whole suite last ran on {tests.verified[:7]}." if tests.verified else ""
        yield f"Tests: {tests.passing} pass and {tests.failing} fail.{whole}"
    yield from (f"{name} is {value:.10g}." for name, value in tests.measures.items())
    judged = [verdict for verdict in report.verdicts if not verdict.tasks]
    yield from (f"{verdict_line(verdict)}: {verdict.findings}" for verdict in judged[-1:])


def _gate_time(seconds: GateSeconds) -> list[str]:
    parts = {"suite": seconds.suite, "checks": seconds.checks, "reruns": seconds.reruns, "start-up": seconds.startup}
    if not (total := sum(parts.values())):
        return []
    return [f"{duration(total)} of testing: " + ", ".join(f"{part / total:.0%} {name}" for name, part in parts.items())]


def _habits(report: Report) -> Iterator[str]:
    failures, edit = report.repeated_failures, report.time_to_first_edit
    refusals = ", ".join(f"{count} {cause}" for cause, count in failures.refusals.items()) or "none"
    yield f"Failed tries: {failures.tries}, {failures.repeated} of them repeats. Refused pushes: {refusals}."
    if edit.median_seconds is not None:
        yield f"Median time to the first edit: {duration(edit.median_seconds)}."
    yield f"Your interventions: {report.interventions['total']}."
