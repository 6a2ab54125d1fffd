"""Records the user's request for a plan, with the spec that it is to be made from."""

import asyncio
import re
from contextlib import closing
from pathlib import Path

from orchestrator.checkout import Checkout
from orchestrator.config import prose
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.errors import Refusal, SetupError
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.launch.user_files import UserFiles
from orchestrator.project import Project
from orchestrator.rules.notes import within_limit
from orchestrator.supervisor.run_spec import StartingPoint
from orchestrator.supervisor.upstream_setup import open_upstream
from orchestrator.tasks import NOTES_FOLDER
from orchestrator.text import one_line

TEXT_SUFFIXES = (".md", ".txt", ".rst")
SPEC_COPY = f"{NOTES_FOLDER}/SPEC.md"  # a place that no file of the user's is in the way of, on a pull


def request_plan(checkout: Checkout, state: State, subject: str) -> None:
    """`subject` is a spec's path or a sentence. If it is empty, the goal and spec in swarm.yaml are used."""
    project = Project.at(checkout.root)
    config = UserFiles(checkout, state).settings(state).config
    checkout.check_usable(config)
    if not config.planner:
        raise SetupError(f"{CONFIG_FILE} has no planner. Add `planner: true`.")
    if not (subject or config.goal.outcome or config.spec):
        raise SetupError(f"there is nothing to plan from. Give a spec or a sentence, or a `goal` in {CONFIG_FILE}.")
    spec, copy = _spec(checkout, subject)
    if config.spec and not subject:
        _check_in_place(checkout.root / config.spec, config.spec)
    outcome = (load_config(checkout.root).goal.outcome or f"Build what {spec} specifies.") if spec else subject
    with project.locked(), closing(Journal(project.journal)) as journal:
        asyncio.run(_request(checkout, journal, outcome, spec, copy))


def _spec(checkout: Checkout, subject: str) -> tuple[str | None, dict[str, bytes]]:
    """Its path on the branch, and the copy to put there if it is not committed. A sentence has neither."""
    file = Path(subject) if len(subject.encode(errors="replace")) < 255 else Path()
    if not file.is_file():
        if re.fullmatch(r"\S*(/\S*|\.\w{1,4})", subject):
            raise SetupError(f"there is no file {one_line(subject)}. Check the path, or give a sentence.")
        return None, {}
    if file.resolve().is_relative_to(checkout.root):
        path = str(file.resolve().relative_to(checkout.root))
        if not checkout.differs_from_head(path):
            _check_in_place(file, subject)
            return path, {}
    return SPEC_COPY, {SPEC_COPY: _text_of(file, subject).encode()}


def _check_in_place(file: Path, name: str) -> None:
    """Agents read this spec for themselves, so it may also be a folder, a PDF or a very long text."""
    if file.is_file() and file.suffix.lower() in TEXT_SUFFIXES and file.stat().st_size <= prose.MAX_BYTES:
        _text_of(file, name)


def _text_of(file: Path, name: str) -> str:
    with file.open("rb") as opened:
        content = opened.read(prose.MAX_BYTES + 1)
    if not (text := prose.read_prose(content, name, "Commit it, in parts, and name their folder in `spec`.")).strip():
        raise SetupError(f"{name} is empty. Write what is to be built.")
    return text


async def _request(
    checkout: Checkout, journal: Journal, outcome: str, spec: str | None, copy: dict[str, bytes]
) -> None:
    goal = load_config(checkout.root).goal
    try:
        changes = [ev.GoalChanged(within_limit(outcome), goal.digest)] if outcome else []
    except Refusal as refusal:
        raise SetupError(f"{refusal} Put more into a file.") from None
    source = StartingPoint(checkout.root, checkout.branch(), checkout.head())
    writer = await open_upstream(Project.at(checkout.root), journal, source)
    async with writer.transaction() as transaction:
        await transaction.write("Add the specification", copy, [*changes, ev.PlanRequested(spec)])
