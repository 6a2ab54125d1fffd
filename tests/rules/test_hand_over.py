"""What queued pushes mean for the end of a run, for planners, and for the tasks that need them."""

from orchestrator.config.schema import Config
from orchestrator.journal import events as ev
from orchestrator.journal.oversight import FIRST_PLAN
from orchestrator.rules.batching import longest_wait
from orchestrator.rules.queued_work import pushes_to_build_on, stranded
from orchestrator.rules.run_end import must_stop_now
from orchestrator.tasks import Task
from tests.support.states import state_after

A, B, C = Task("a", "a"), Task("b", "b", depends_on=("a",)), Task("c", "c", depends_on=("b",))
LISTED = ev.TasksListed((A, B, C))


def config(**settings):
    return Config(agent={"cli": "claude"}, **settings)


def handed_over(number, task, *after):
    return [
        ev.SessionStarted(number, "agent-01", task.id, "", ""),
        ev.Claimed(task.id, number, "", ""),
        ev.PushQueued(number, task.id),
        ev.LandingRequested(number, task.id, "", (task,), after=after),
        ev.HandedOver(number, (task.id,)),
        ev.SessionEnded(number, ev.Outcome.FINISHED),
        ev.WorkSaved(number),
    ]


CHAIN = [LISTED, *handed_over(1, A), *handed_over(2, B, "a")]
A_REFUSED = [ev.PushRefused(1, "a", "no"), ev.Released("a", 1, "", False)]


def test_a_run_that_is_out_of_money_ends_only_when_nothing_is_queued():
    poor, spent = config(budget={"usd": 1}), ev.Spent(1, "m", 10, 1.0)

    assert must_stop_now(state_after(*CHAIN, spent), poor, 0) is None
    assert not list(stranded(state_after(*CHAIN, spent), poor))
    assert [push.commit for push, _ in stranded(state_after(*CHAIN, spent, *A_REFUSED), poor)] == ["b"]
    landed = state_after(*CHAIN, spent, ev.PushLanded(1, "a", ""), ev.PushLanded(2, "b", ""))
    assert must_stop_now(landed, poor, 0).state is ev.GoalState.BUDGET_LIMITED


def test_a_task_builds_on_all_that_it_needs_in_order_and_never_on_refused_or_rewritten_work():
    def base_of_c(*events, **gate):
        return [push.commit for push in pushes_to_build_on(state_after(*CHAIN, *events), config(gate=gate), C)]

    assert base_of_c() == ["a", "b"]
    assert base_of_c(ev.PushLanded(1, "a", ""), ev.TaskDone("a", 1, True)) == ["b"]
    assert base_of_c(*A_REFUSED) == base_of_c(batch=1) == base_of_c(build_on_queued=False) == []
    assert base_of_c(ev.TasksListed((Task("a", "something else"), B, C))) == []


def test_a_push_is_stranded_by_a_prerequisite_that_is_removed_or_now_needs_it():
    def causes(*tasks):
        return [cause for _, cause in stranded(state_after(*CHAIN, *A_REFUSED, ev.TasksListed(tasks)), config())]

    assert causes(A, B) == []
    assert causes(Task("b", "b")) == ["it builds on a, which is no longer in the task list"]
    assert causes(Task("a", "a", depends_on=("b",)), Task("b", "b")) == ["it builds on a, which now waits for b"]


def test_only_every_third_refusal_of_a_plan_that_was_handed_over_is_a_try():
    def refused_plan(number):
        return [
            ev.SessionStarted(number, "agent-01", None, "", "", "planner", duty=FIRST_PLAN),
            ev.PushQueued(number, "plan"),
            ev.LandingRequested(number, "plan", ""),
            ev.HandedOver(number),
            ev.SessionEnded(number, ev.Outcome.FINISHED),
            ev.WorkSaved(number),
            ev.PushRefused(number, "plan", "no"),
        ]

    states = [state_after(*(event for n in range(count) for event in refused_plan(n + 1))) for count in range(1, 7)]

    assert [state.duties.tries[FIRST_PLAN] for state in states] == [0, 0, 1, 1, 1, 2]


def test_a_short_session_waits_less_for_its_verdict_while_other_work_is_ready():
    ready, taken = state_after(LISTED), state_after(LISTED, *handed_over(1, A))
    assert [longest_wait(ready, config(), worked) for worked in (5, 300, 3600)] == [10, 30, 60]
    assert longest_wait(taken, config(), 5) == longest_wait(ready, config(gate={"wait": "60s"}), 5) == 60
