"""The report as one HTML file, with no script and nothing to load."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from orchestrator.memory.evidence import picture_type
from orchestrator.project import Project
from orchestrator.text import counted, dollars, duration, printable
from orchestrator.views import summary
from orchestrator.views.report import Report

MAX_PICTURE_BYTES = 20 * 1024**2  # in all. The newest are put in, and the rest are named

_HERE = Path(__file__).parent


def as_html(report: Report, root: Path, job: Project | None = None) -> str:
    room = MAX_PICTURE_BYTES

    def picture(name: str) -> str | None:
        nonlocal room
        file, kind = (job or Project.at(root)).evidence / name, picture_type(name)
        if not (kind and file.is_file()) or (room := room - file.stat().st_size) < 0:
            return None
        return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"

    done, tests, cost, seconds = report.completion, report.tests, report.cost, report.agent_seconds
    templates = Environment(
        loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        project=root.name,
        report=report,
        style=(_HERE / "static" / "style.css").read_text("utf-8"),
        tiles=[
            ("Tasks done", f"{done.done:,}", f"of {done.total:,}"),
            ("Tests passing", f"{tests.passing:,}", f"of {tests.passing + tests.failing:,}"),
            ("At list prices" if cost.is_subscription else "Spent", dollars(cost.usd), ""),
            ("Running time", duration(cost.seconds), counted(cost.sessions, "session")),
        ],
        sections=summary.sections(report),
        agent_time=summary.AGENT_TIME,
        shares={name: seconds.share(value) for name, value in vars(seconds).items()},
        verdicts=[(verdict, [(name, picture(name)) for name in verdict.evidence]) for verdict in report.verdicts[::-1]],
    )
    return printable(page)
