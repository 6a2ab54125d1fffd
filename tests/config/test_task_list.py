"""Task lists, in the shapes and spellings that people use."""

import csv
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from orchestrator.config.task_list import id_from, mark_done, parse_tasks
from orchestrator.errors import SetupError
from orchestrator.tasks import id_problem, lock_name, task_named_by
from tests.support.reference import REFERENCE


def parse(document):
    return parse_tasks(json.dumps(document).encode(), "list.json")


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the reference lists are not beside this checkout")
def test_the_reference_lists_are_read_as_they_are():
    rows = list(csv.reader((REFERENCE / "expected.tsv").read_text().splitlines(), delimiter="\t"))[1:]
    assert rows
    for name, count, passing, _, edges in rows:
        tasks = parse_tasks((REFERENCE / name).read_bytes(), name)
        found = ";".join(f"{task.id}>{other}" for task in tasks for other in task.depends_on) or "none"
        assert (len(tasks), sum(task.marked_done for task in tasks), found) == (int(count), int(passing), edges)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_spellings_can_be_mixed(encoding):
    stories = [
        {"ID": 1, "name": "Eins ü", "status": "Completed", "priority": "High"},
        {"storyId": "US-2", "title": "Two", "dependsOn": [1], "done": "no", "priority": "P3"},
        {"description": "Add the third.", "blocked_by": "1, us_2", "passes": None, "priority": 0.5},
        {"key": " four ", "dependencies": ["Add the third."], "status": "in progress", "verify": ["a", "b"]},
        "Just a sentence",
    ]
    content = json.dumps({"phases": [{"id": "P0"}], "User Stories": stories}, ensure_ascii=False, indent=1)
    tasks = parse_tasks(content.replace("\n", "\r\n").encode(encoding), "prd.json")

    assert [(task.id, task.depends_on, task.priority, task.marked_done) for task in tasks] == [
        ("1", (), 1, True),
        ("US-2", ("1",), 3, False),
        ("add-the-third", ("1", "US-2"), 0.5, False),
        ("four", ("add-the-third",), None, False),
        ("just-a-sentence", (), None, False),
    ]
    assert (tasks[0].title, tasks[3].verify) == ("Eins ü", "(a\n) && (b\n)")


def test_an_id_comes_from_the_description_and_never_from_the_position():
    descriptions = ["Parse C", "Parse C++", "x" * 100 + " one", "x" * 100 + " two", "添加植物", "!!!"]
    forwards, backwards = ([task.id for task in parse(order)] for order in (descriptions, descriptions[::-1]))

    assert forwards == backwards[::-1] and len(set(forwards)) == len(descriptions)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"name": "x", "phases": [{"id": 1}]}, "there is no list of tasks"),
        ("text", "there is no list of tasks"),
        ({"tasks": ["a"], "features": ["b"]}, "both `tasks` and `features`"),
        ([1], "task 1: it is not a task"),
        (["a", {"passes": False}], "task 2: it has no `description`"),
        ([{"id": "Parse-If"}, {"id": "parse_if"}], "`parse_if` is repeated (also spelled `Parse-If`)"),
        ([{"id": "a", "depends_on": ["b"]}], "`a` depends on `b`, which is not in the list"),
        ([{"id": "a", "deps": "b"}, {"id": "b", "deps": "c"}, {"id": "c", "deps": "a"}], "a → b → c → a"),
        ([{"id": "a", "status": "so-so"}], "does not say whether it is done"),
        ([{"id": "a", "status": "done", "passes": False}], "disagree"),
        ([{"id": "a", "priority": "soonish"}], "is not understood"),
        ([{"id": "a", "verify": True}], "must be a shell command"),
        ([{"id": "a\nb"}], "control characters"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(document, message):
    with pytest.raises(SetupError) as error:
        parse(document)

    assert message in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'[\n"a",\n]', "no trailing commas"),
        (b"", "it is empty"),
        (b'["\xfc"]', "UTF-8"),
        (b"[" * 10**5, "nests too deeply"),
    ],
    ids=["comma", "empty", "latin-1", "deep"],
)
def test_what_is_not_json_is_refused(content, message):
    with pytest.raises(SetupError, match=message):
        parse_tasks(content, "list.json")


def test_marking_keeps_each_tasks_spelling_and_the_files_layout():
    def document(*marks):
        entries = [{"id": name, "ü": 1} | mark for name, mark in zip("abcd", marks, strict=True)]
        return (json.dumps({"tasks": entries}, indent=4, ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()

    before = document({"passes": False}, {"Status": "todo"}, {}, {"passes": False})

    assert mark_done(before, {"a", "b", "c"}) == document(
        {"passes": True}, {"Status": "done"}, {"passes": True}, {"passes": False}
    )
    assert mark_done(b'[ {"id": "a"} ]', {"other"}) == b'[ {"id": "a"} ]'


KEYS = st.sampled_from(["id", "description", "depends_on", "priority", "passes", "status", "verify", "steps", "tasks"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(VALUES)
def test_any_json_is_either_read_or_refused(document):
    try:
        tasks = parse(document)
    except SetupError as error:
        assert str(error).startswith("list.json: ")
    else:
        assert all(id_problem(task.id) is None for task in tasks)


@given(st.text(min_size=1))
@example("_")
def test_any_description_gives_a_usable_id_and_any_id_one_file_name(text):
    assert id_problem(id_from(text)) is None
    assert task_named_by(lock_name(text)) == text
    assert "/" not in lock_name(text) and not lock_name(text).startswith(".")


def test_marking_a_task_changes_nothing_but_its_flag():
    content = b'[ {"id": "a", "title": "not false \\"false\\"", "passes": false},\n\n  {"id": "b", "passes": false} ]'

    assert mark_done(content, {"a"}) == content.replace(b"false}", b"true}", 1)
