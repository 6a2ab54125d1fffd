"""Review before landing: which pushes wait for it, who is asked, and what a denial says."""

from collections.abc import Iterator, Sequence

from orchestrator.config import gitignore
from orchestrator.config.schema import Config
from orchestrator.journal import events as ev
from orchestrator.journal.oversight import PUSH_REVIEW, PushReview
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.roles import PERSON
from orchestrator.rules.verdicts import LandingRequest
from orchestrator.text import counted, one_line


def awaited(config: Config, session: Session, commit: str, base: str, paths: Sequence[str]) -> list[ev.ReviewAwaited]:
    if not (review := config.review) or session.role == PERSON:
        return []
    touched = ev.first_paths(path for path in paths if not review.paths or gitignore.matches(review.paths, path))
    return [ev.ReviewAwaited(session.number, commit, base, touched, review.by == "agent")] if touched else []


def lacking(state: State, config: Config, request: LandingRequest, paths: Sequence[str]) -> str | None:
    """The refusal of a push that turns out to need a review: its merge followed a rename, or the settings changed."""
    if request.is_own or request.commit in state.reviews.pushes:
        return None
    for review in awaited(config, state.team.sessions[request.session], request.commit, "", paths):
        return (
            f"Refused: merged with the branch, this changes {one_line(', '.join(review.paths[:3]))}, which needs a "
            "review. Run `git pull`, and push again to get one."
        )
    return None


def pending(state: State) -> Iterator[PushReview]:
    """Those of queued pushes that nobody has judged, and that the user has not been asked about."""
    reviews = (review for commit, review in state.reviews.pushes.items() if commit in state.backlog.requests)
    return (review for review in reviews if review.is_approved is None and not review.is_asked)


def is_for_an_agent(state: State, config: Config, review: PushReview) -> bool:
    """The user is asked in the end, if no session gives a verdict."""
    duty = PUSH_REVIEW + review.awaited.commit
    has_tries = duty in state.duties.latest or state.duties.tries[duty] < config.attempts
    return review.awaited.is_by_agent and bool(config.review and config.review.by == "agent") and has_tries


def tasks_of(state: State, review: ev.ReviewAwaited) -> tuple[str, ...]:
    return tuple(claim.task for claim in state.claims_of(review.session))


def question(state: State, review: ev.ReviewAwaited) -> ev.Asked:
    about = (*tasks_of(state, review), state.team.sessions[review.session].holder)[0]
    more = f" and {counted(len(review.paths) - 3, 'more file')}" if review.paths[3:] else ""
    text = (
        f"Review “{state.backlog.requests[review.commit].subject}”, in {one_line(', '.join(review.paths[:3]))}{more}."
    )
    return ev.Asked(review.session, about, text, push=review.commit)


def denial(review: PushReview) -> str:
    who = "the user" if review.is_asked else "the reviewer"
    findings = review.findings or "No reason was given. If it is not clear why, `task ask`."
    return f"Refused: {who} denied this change.\n{findings}\nMend that, commit, and push again. You keep your claim."
