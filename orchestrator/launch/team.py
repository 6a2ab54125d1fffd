"""Assembles a run from the user's files, and sees it to its end."""

from collections.abc import Callable
from contextlib import closing

from orchestrator import terminal
from orchestrator.checkout import Checkout
from orchestrator.config.load import CONFIG_FILE
from orchestrator.errors import SetupError
from orchestrator.journal.state import State
from orchestrator.journal.store import read_state
from orchestrator.launch.backends import backend_for
from orchestrator.launch.live_view import watch_run
from orchestrator.launch.messages import introduce, sum_up
from orchestrator.launch.notifier import Notifier
from orchestrator.launch.pilot import pilot_lines
from orchestrator.launch.stopping import stoppable
from orchestrator.launch.user_files import UserFiles
from orchestrator.project import Project
from orchestrator.rules.run_end import PLAN_WAITS
from orchestrator.sandbox.choose import choose_kind
from orchestrator.supervisor.run_spec import RunSpec, StartingPoint
from orchestrator.terminal import Say
from orchestrator.upstream.repository import Repository


def run_team(
    checkout: Checkout,
    agents: int | None,
    is_scripted: bool = False,
    accepts_plans: bool = False,
    is_resumed: bool = False,
    state: State | None = None,
    say: Say | None = None,
    pilot: int = 0,
) -> State:
    """One that `is_resumed` was not asked for just now, so it keeps its size and its pause, and takes in no commit.

    With `say`, its messages go there, and no event is shown on the terminal.
    """
    project, tell = Project.at(checkout.root), say or terminal.say
    state = state or read_state(project.journal)
    resumed = state.run if is_resumed else None
    if resumed and state.backlog.pilot is not None:  # nobody has asked for the whole job
        pilot = sum(not state.is_done(task) for task in state.backlog.pilot) or 1
    files = UserFiles(checkout, state, resumed.agents if resumed else agents)
    settings = files.settings(state)
    config = settings.config
    checkout.check_usable(config)
    if state.planning.is_requested and not config.planner:
        raise SetupError(f"a plan has been asked for, and {CONFIG_FILE} has no planner. Add `planner: true`.")
    source = StartingPoint(checkout.root, checkout.branch(), None if resumed else checkout.head())
    label = "scripted, no model" if is_scripted else config.agent.label
    kind = choose_kind(config.sandbox, tell, is_harmless=is_scripted)
    with (
        project.locked(),
        closing(Notifier(checkout.root, lambda: files.written.notify)) as notifier,
        stoppable(project),
    ):
        checkout.add_remote(project.upstream, source.branch)
        if not project.upstream.exists() and (earlier := checkout.set_shared_aside(source.branch)):
            tell(f"Note: the earlier team's branch went with .swarm/. For its work: git merge --squash {earlier}")
        try:
            backend, is_paused = (
                backend_for(kind, project, checkout, config, say=tell),
                is_resumed and state.team.is_paused,
            )
            run_spec = RunSpec(
                project,
                source,
                settings,
                files,
                backend,
                label,
                tell,
                files,
                files.hidden,
                is_paused=is_paused,
                pilot=pilot,
            )
            introduce(run_spec, checkout, files.listed)
            state = watch_run(run_spec, is_quiet=say is not None, listener=notifier.hear, state=state)
        except Exception as error:
            notifier.send("failed", str(error) or repr(error), None)
            raise
        if state.git.landings:
            checkout.fetch_shared(source.branch)
        if not (accepts_plans and _plan_waits(state)):
            notifier.send("approval" if _plan_waits(state) else "ended", state.goal.reason, state)
    if pilot and state.backlog.pilot:
        tell("\n".join(pilot_lines(state, files.settings(state).config, Repository(project.upstream))))
    if not _plan_waits(state):
        sum_up(state, label, tell)
    return state


def run_through_planning(
    checkout: Checkout, run: Callable[[State], State], settle_plan: Callable[[State], bool]
) -> State:
    """A first plan ends a run, and once the user has settled it, the next starts on the settings that it proposed."""
    project = Project.at(checkout.root)
    state = read_state(project.journal)
    is_waiting = state.planning.unaccepted and not (state.planning.is_requested or project.is_running())
    while not is_waiting or settle_plan(state):
        state = run(read_state(project.journal, state))
        if not (is_waiting := _plan_waits(state)):
            break
    return state


def _plan_waits(state: State) -> bool:
    return state.goal.reason == PLAN_WAITS.reason
