"""Finds a push's own account of why it changes what guarded tests expect."""

from collections.abc import Sequence

from orchestrator.config import gitignore
from orchestrator.config.schema import Guarded
from orchestrator.rules.guarded import TRAILERS
from orchestrator.text import one_line
from orchestrator.upstream.repository import Change, Repository


def explanations(repository: Repository, guarded: Guarded, work: Sequence[Change], onto: str, commit: str) -> list[str]:
    """Each with the edited files. There are none unless the user accepts them."""
    if guarded.changes != "explain":
        return []
    edited = [change.path for change in work if change.before and gitignore.matches(guarded.paths, change.path)]
    if not edited:
        return []
    layout = f"--format=%(trailers:{''.join(f'key={name},' for name in TRAILERS)}valueonly,unfold)"
    reasons = dict.fromkeys(map(str.strip, repository.git("log", layout, commit, f"^{onto}").split("\n")))
    return [f"{one_line(why, 400)} ({one_line(', '.join(edited), 200)})" for why in reasons if why][:10]
