"""Properties of the parsers that this project wrote: what is written reads back, and nothing else crashes them."""

import io
import json
from xml.sax.saxutils import quoteattr

import yaml
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.config.load import parse_config
from orchestrator.config.schema import Config
from orchestrator.config.task_list import mark_done, parse_tasks
from orchestrator.errors import SetupError
from orchestrator.inside.requests import Words
from orchestrator.rules.provider_faults import read_failure
from test_harness.reports.junit import read_junit
from test_harness.reports.tap import TapReader

NAMES = st.lists(
    st.text(st.characters(categories=["L"]), min_size=1, max_size=8), min_size=1, max_size=6, unique_by=str.casefold
)
KEYS = st.sampled_from(
    [
        "name",
        "run",
        "cases",
        "url",
        "image",
        "command",
        "ready",
        "env",
        "path",
        "secrets",
        "model",
        "prompt",
        "every",
        "agents",
        "when",
        "criteria",
        "cli",
        "mcp",
        "outcome",
        "services",
        "dockerfile",
        "credentials",
        "secret_env",
        "size",
        "usd",
        "docs",
        "x",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS | st.integers(), inner, max_size=3),
    max_leaves=6,
)
SAVED = st.tuples(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n", "  \n"]))


def saved(text, way):
    return text.replace("\n", way[1]).encode(way[0])


@given(st.sampled_from([*Config.model_fields, "sandbox", "roles", "tests"]), VALUES)
def test_any_setting_is_either_read_or_refused_with_its_line(key, value):
    try:
        parse_config(yaml.safe_dump({"agent": {"cli": "claude"}, key: value}, sort_keys=False).encode())
    except SetupError as error:
        assert str(error).startswith("swarm.yaml")


@given(NAMES, st.integers(1, 99), st.integers(0, 59), SAVED)
def test_settings_read_the_same_however_they_are_saved(words, hours, minutes, way):
    goal = " ".join(words)
    text = f"goal: {json.dumps(goal, ensure_ascii=False)}\nagent:\n  cli: claude\n  timeout: {hours}h {minutes}m\n"
    config = parse_config(saved(text, way))

    assert (config.goal.outcome, config.agent.timeout) == (goal, 3600 * hours + 60 * minutes)


@given(NAMES, SAVED, st.data())
def test_marking_a_list_marks_those_tasks_and_no_others_however_it_was_saved(titles, way, data):
    entries = [{"id": str(n), "description": title, "passes": False} for n, title in enumerate(titles)]
    content = saved(json.dumps(entries, indent=1, ensure_ascii=False), way)
    done = data.draw(st.sets(st.sampled_from([entry["id"] for entry in entries])))

    tasks = parse_tasks(mark_done(content, done), "list.json")
    assert [(task.title, task.marked_done) for task in tasks] == [(t, str(n) in done) for n, t in enumerate(titles)]


@given(NAMES, st.data(), SAVED)
def test_results_written_as_tap_or_junit_read_back(names, data, way):
    wanted = [(name, data.draw(st.sampled_from(["passed", "failed", "skipped"]))) for name in names]
    points = {"passed": "ok {} - {}", "failed": "not ok {} - {}", "skipped": "ok {} - {} # SKIP"}
    reader = TapReader()
    for line in (f"1..{len(names)}", *(points[status].format(n, name) for n, (name, status) in enumerate(wanted, 1))):
        reader.read(line)
    inner = {"passed": "", "failed": "<failure/>", "skipped": "<skipped/>"}
    cases = "".join(f"<testcase name={quoteattr(name)}>{inner[status]}</testcase>\n" for name, status in wanted)
    junit = read_junit(io.BytesIO(saved(f"<testsuite>\n{cases}</testsuite>", way)), lambda case: (case.name, None))

    assert [(r.id, r.status) for r in reader.finish()[0]] == wanted == [(r.id, r.status) for r in junit]


@given(
    st.lists(
        st.lists(
            st.sampled_from([*"#-1 \t:", "ok", "not ok", "1..", "    ", "---", "...", "Bail out!", "TODO", "²"])
        ).map("".join)
    )
)
def test_no_tap_crashes_its_reader_and_none_passes_without_an_ok(lines):
    reader = TapReader()
    for line in lines:
        reader.read(line)

    assert sum(result.status == "passed" for result in reader.finish()[0]) <= sum("ok" in line for line in lines)


@given(
    st.dictionaries(
        st.sampled_from(["retry-after", "retry-after-ms", "x-ratelimit-reset-tokens"]), st.text(max_size=12)
    ),
    st.text(),
)
def test_whatever_comes_with_a_429_it_is_a_wait(headers, text):
    assert read_failure(429, headers, text, 0, False).outcome == "rate-limited"


@given(st.text(), st.text().filter(lambda word: not word.startswith("-")))
def test_an_options_value_and_the_text_come_through_as_typed(value, text):
    words = Words(["-m", value, text])

    assert (words.every("-m"), words.text()) == ([value], text)
