"""Files as people save them, and the limits that docs/input.md states."""

import io
import json
from types import SimpleNamespace

import pytest

from orchestrator.config.load import load_config, parse_config
from orchestrator.config.prompts import read_prompts
from orchestrator.config.task_list import mark_done, parse_tasks
from orchestrator.errors import SetupError
from orchestrator.launch.plan_request import _spec
from test_harness.config import parse_suites
from test_harness.output import Lines
from test_harness.project import find_project, read_ids
from test_harness.reports import junit, tap
from test_harness.results import SuiteFailure, UsageError

AGENT = "agent: {cli: claude}\n"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
BAD_SETTINGS = {
    "large": ("#" * (256 * 1024 + 1), "larger than 256 KB"),
    "deep": ("a: " + "[" * 51 + "]" * 51, ":1: this is nested more than 50 deep"),
    "deep by alias": ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)), "50 deep"),
    "holds itself": ("tests: &a [*a]", "an alias holds itself"),
    "many aliases": (LAUGHS, "50,000 values"),
    "merges": (
        "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(22)),
        "50,000",
    ),
    "long aliases": (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 401}]", "4,000,000 characters"),
    "mapping as key": ("tests:\n  - run: {{case}}", ":2: a list or a mapping stands for a key"),
    "twice": ("tests: []\ntests: []", ":2: `tests` is given twice"),
    "tag": ("a: 1\nb: !!bool maybe", ":2: this value is no `bool`"),
    "escape": ('a: "\\UFFFFFFFF"', "names no character"),
    "no-break after key": ("goal:\xa0a\nagents: 2", ":1: this line has a no-break"),
    "no-break indent": ("tests:\n\xa0\xa0- name: a", ":2: this line has a no-break"),
    "wide space": ("agents: 2\ngoal:\u3000目標", ":2: this line has a no-break or wide space"),
    "fence": (f"```yaml\n{AGENT}```", "Remove the code fence"),
    "control code": ("goal: \x1b[1ma", "control code U+001B"),
    "utf-16 with no mark": (AGENT.encode("utf-16-le").decode(), "Save it as UTF-8"),
}


@pytest.mark.parametrize(("text", "cause"), BAD_SETTINGS.values(), ids=BAD_SETTINGS)
def test_swarm_and_harness_refuse_the_same_settings_with_the_cause(tmp_path, text, cause):
    (tmp_path / "swarm.yaml").write_bytes(text.encode())
    with pytest.raises(SetupError) as by_swarm:
        load_config(tmp_path)
    with pytest.raises(UsageError) as by_harness:
        find_project(str(tmp_path / "swarm.yaml"))

    assert cause in str(by_swarm.value) and cause in str(by_harness.value)


def test_swarm_and_harness_both_keep_figures_as_they_were_written(tmp_path):
    env = {"MODE": "0755", "PYTHON": "3.10", "PORTS": "22:22", "DAY": "2024-01-31", "NOTE": "a:\xa0b"}
    lines = "".join(f"      {name}: {value}\n" for name, value in env.items())
    (tmp_path / "swarm.yaml").write_bytes(f"{AGENT}tests:\n  - name: a\n    run: b\n    env:\n{lines}".encode())
    [suite] = find_project(str(tmp_path / "swarm.yaml")).suites

    assert dict(suite.env) == env and (suite,) == parse_suites(list(load_config(tmp_path).tests))


def test_aliases_and_merges_within_the_limits_serve():
    config = parse_config(f"{AGENT}tests:\n- &a {{name: a, run: x}}\n- {{<<: *a, name: b}}".encode())

    assert config.tests[1] == {"name": "b", "run": "x"}


def test_a_time_with_endless_digits_is_refused():
    with pytest.raises(SetupError, match="with its unit"):
        parse_config(b"agent: {cli: claude, timeout: %s}" % (b"9" * 200_000))


def nested(depth):
    """A task list whose JSON is this deep."""
    return b'[{"id": "a", "steps": %s%s}]' % (b"[" * (depth - 2), b"]" * (depth - 2))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (nested(501), "more than 500 levels"),
        (b" " * (32 * 1024**2 + 1), "larger than 32 MB"),
        (b'[{"id": "a", "verify": "make test", "verify": "true"}]', "'verify' is given twice"),
        (b'```json\n["a"]\n```', "at '```json"),
        (b'[\xc2\xa0"a"]', r"at '\\xa0"),
        (b"\xef\xbb\xbf\r\n", "it is empty"),
    ],
    ids=["deep", "large", "twice", "fence", "no-break", "empty"],
)
def test_a_task_list_is_refused_with_the_cause(content, cause):
    with pytest.raises(SetupError, match=cause):
        parse_tasks(content, "list.json")


def test_a_task_list_at_the_limit_of_depth_is_read_and_marked():
    assert parse_tasks(mark_done(nested(500), {"a"}), "list.json")[0].marked_done


def test_a_no_break_space_in_an_id_is_a_space():
    tasks = parse_tasks(json.dumps([{"id": "US\xa01"}, {"id": "b", "deps": "US\xa01"}]).encode(), "list.json")

    assert (tasks[0].id, tasks[1].depends_on) == ("US 1", ("US 1",))


def test_the_json_that_harness_is_given_has_limits(tmp_path):
    (tmp_path / "deep.json").write_text("[" * 10**5)
    with pytest.raises(UsageError, match="nests too deeply"):
        find_project(str(tmp_path / "deep.json"))
    with pytest.raises(UsageError, match="larger than 64 MB"):
        read_ids("/dev/zero")


def as_prompt(content, _):
    return read_prompts(parse_config(AGENT.encode()), lambda path: content)["worker"]


def as_spec(content, folder, *, is_committed=False, name="SPEC.md"):
    (folder / name).write_bytes(content)
    checkout = SimpleNamespace(root=folder.resolve(), differs_from_head=lambda path: not is_committed)
    path, copy = _spec(checkout, str(folder / name))
    return copy[path].decode() if copy else path


@pytest.mark.parametrize("read", [as_prompt, as_spec])
def test_prose_reads_the_same_however_it_was_saved_or_is_refused(read, tmp_path):
    for newline in ("\n", "\r\n", "\r"):
        assert read(f"# 目標{newline}café{newline}".encode("utf-8-sig"), tmp_path) == "# 目標\ncafé\n"
    for content in ("café".encode("cp1252"), "plain".encode("utf-16"), "plain".encode("utf-16-le")):
        with pytest.raises(SetupError, match="Save it as UTF-8"):
            read(content, tmp_path)
    with pytest.raises(SetupError, match="larger than 2 MB"):
        read(b"x" * (2 * 1024**2 + 1), tmp_path)


def test_a_committed_spec_stays_in_place_and_is_checked_if_it_is_text(tmp_path):
    assert as_spec(b"%PDF\0\xff", tmp_path, is_committed=True, name="spec.pdf") == "spec.pdf"
    assert as_spec(b"x" * (2 * 1024**2 + 1), tmp_path, is_committed=True) == "SPEC.md"
    for content, cause in [("plain".encode("utf-16"), "not UTF-8"), (b"\r\n", "is empty")]:
        with pytest.raises(SetupError, match=cause):
            as_spec(content, tmp_path, is_committed=True)


TAP = '1..2\nok 1 - café\nnot ok 2 - sums\n  ---\n  message: "too few"\n  ...\n'


def read_tap(content):
    reader = tap.TapReader()
    lines = Lines(reader.read)
    lines.write(content)
    lines.close()
    results, problem = reader.finish()
    assert reader.is_tap
    return problem or [(result.id, result.status, result.reason) for result in results]


@pytest.mark.parametrize("form", ["\ufeff{}\r\n", "{}  \n", "\x1b[31m{}\x1b[0m\n"])
def test_tap_reads_the_same_with_colours_and_stray_spaces(form):
    text = "".join(map(form.format, TAP.splitlines())).replace("\n\ufeff", "\n")

    assert read_tap(text.encode()) == [("café", "passed", ""), ("sums", "failed", "too few")]


def test_tap_that_cannot_be_read_is_not_mistaken_for_other_output():
    for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
        assert "in UTF-16" in read_tap(TAP.encode(encoding))
    assert "CR alone" in read_tap(TAP.replace("\n", "\r").encode())


def test_subtests_nest_up_to_the_limit():
    def stream(depth):
        return "".join(f"{'    ' * level}ok 1 - a\n" for level in range(depth, -1, -1)).encode() + b"1..1"

    assert read_tap(stream(100)) == [("::".join(101 * "a"), "passed", "")]
    assert "more than 100 deep" in read_tap(stream(101))


def read_xml(text):
    return list(junit.read_junit(io.BytesIO(text.encode()), lambda case: (case.name, None)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<testsuite>" * 101, "more than 100 deep"),
        ('<!DOCTYPE a [<!ATTLIST testcase name CDATA "long">]><a/>', "entities or attributes"),
        ('<testcase name="\x1b[31m"/>', "a control code"),
    ],
    ids=["deep", "defaults", "colour"],
)
def test_xml_is_refused_with_the_cause(text, cause):
    with pytest.raises(SuiteFailure, match=cause):
        read_xml(text)


def test_a_tag_has_a_limit_on_its_length(monkeypatch):
    monkeypatch.setattr("test_harness.reports.xml_stream._TAG_BYTES", 1 << 20)
    with pytest.raises(SuiteFailure, match="tag longer than 1 MB"):
        read_xml(f'<testcase name="{"x" * (2 << 20)}')


def test_a_report_has_a_limit_on_its_tests(monkeypatch):
    for reader in (junit, tap):
        monkeypatch.setattr(reader, "MAX_TESTS", 2)

    assert len(read_tap(TAP.encode())) == len(read_xml(f"<a>{'<testcase/>' * 2}</a>")) == 2
    assert "more than 2 tests" in read_tap(f"{TAP}ok 3".encode())
    with pytest.raises(SuiteFailure, match="more than 2 tests"):
        read_xml(f"<a>{'<testcase/>' * 3}</a>")
