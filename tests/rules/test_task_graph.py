"""No mix of listed, added and planned tasks waits for itself."""

import json

import pytest

from orchestrator.config.schema import Config
from orchestrator.errors import Refusal
from orchestrator.journal import events as ev
from orchestrator.journal.oversight import SPLIT
from orchestrator.rules import plans
from orchestrator.rules.schedule import is_ready, parallelism, ranks
from orchestrator.rules.spellings import as_known
from orchestrator.tasks import SMOKE, Origin, Task
from tests.support.states import state_after


def task(name, *needs, **fields):
    return Task(name, name, depends_on=needs, **fields)


def added(name, *needs):
    return ev.TaskAdded(task(name, *needs, origin=Origin.ADDED), 1)


def listed(*tasks):
    return ev.TasksListed(tasks)


def splitting(session, whole):
    return ev.SessionStarted(session, "a", None, "", "", "planner", duty=SPLIT + whole, covers=(whole,))


@pytest.mark.parametrize(
    ("events", "first"),
    [
        ([listed(task("a")), added("b", "a"), listed(), added("a", "b")], "a"),
        ([added("a"), added("b", "a"), listed(task("a", "b"))], "b"),
        ([added("a", "a")], "a"),
        ([splitting(1, "a"), ev.Planned(1, ("b",)), listed(task("a"), task("b", "a"))], "a"),
        ([splitting(1, SMOKE), ev.Planned(1, ("b",)), listed(task(SMOKE), task("a"), task("b", "a"))], SMOKE),
    ],
)
def test_a_journal_that_holds_a_cycle_has_a_task_to_start_with(events, first):
    state = state_after(*events)
    tasks = state.backlog.tasks

    assert [name for name in ranks(tasks) if is_ready(state, tasks[name])] == [first]
    assert parallelism(tasks)[1] >= 1


def test_a_split_may_not_wait_for_itself_through_an_earlier_split():
    entries = [{"id": "a"}, {"id": "b"}, {"id": "a1", "depends_on": "b"}]
    earlier = [splitting(1, "a"), ev.Planned(1, ("a1",)), listed(task("a"), task("b"), task("a1", "b"))]
    state, config = state_after(*earlier, splitting(2, "b")), Config(agent={"cli": "claude"})

    def split(**fields):
        lists = (entries, [*entries, {"id": "b1", "verify": "false", **fields}])
        before, after = ({config.tasks: json.dumps(each).encode()}.get for each in lists)
        return plans.new_tasks(state, config, state.team.sessions[2], before, after)

    assert [part.id for part in split()] == ["b1"]
    with pytest.raises(Refusal, match="b1 waits for b"):
        split(depends_on="a")


def test_a_task_keeps_its_first_spelling_even_after_it_was_dropped():
    first = (task("parse-if"), task("next", "parse-if"))
    respelled = (task("Parse_If"), task("NEXT", "Parse_If"))

    assert as_known(state_after(listed(*first)), respelled) == first
    assert as_known(state_after(listed(*first), listed()), respelled) == first
