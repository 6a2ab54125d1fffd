"""Properties of the readers of values, patterns, streams and programs' output."""

import asyncio
import json
import os
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from orchestrator.agents.claude import Claude
from orchestrator.agents.codex import Codex
from orchestrator.config.values import amount, percentage
from orchestrator.door.gateway.meter import Meter, Usage
from orchestrator.door.git_http import _read_section
from orchestrator.door.host_proxy import is_allowed
from orchestrator.errors import Refusal
from orchestrator.rules.measures import number_in
from orchestrator.rules.paths import Protection
from orchestrator.rules.provider_faults import reset_time
from orchestrator.text import one_line, printable
from orchestrator.upstream.packets import FLUSH, packet
from test_harness.causes import signature
from test_harness.config import ConfigError, parse_duration, parse_suites
from test_harness.json_text import JsonError, read_json
from test_harness.output import Lines
from test_harness.presets import cargo, go
from test_harness.reasons import REASON_BYTES, telling_line
from test_harness.suites.comparison import _as_json, _as_text
from test_harness.suites.expectations import _from_comments
from test_harness.templates import shell_script
from test_harness.units import SECONDS, quantity
from test_harness.yaml_text import YamlError, read_yaml

few = settings(max_examples=50)
JOB = SimpleNamespace(qualified=str)
LINES = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n\ufeff"), max_size=8), max_size=5)
OUTCOMES = st.dictionaries(st.text("abc_", min_size=1, max_size=4), st.sampled_from(["passed", "failed", "skipped"]))


def jumble(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=12).map("".join)


def documents(*words):
    """JSON in which these words are the keys, and many of the values."""
    known = st.sampled_from(words)
    leaves = st.none() | st.booleans() | st.integers() | known | st.text("é \n", max_size=2)
    values = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(known, inner), max_leaves=5
    )
    return st.dictionaries(known, values, max_size=4)


def in_chunks(content, size):
    return [content[start : start + size] for start in range(0, len(content), size)]


@few
@given(st.lists(st.tuples(st.integers(1, 999), st.sampled_from(list(SECONDS))), min_size=1, max_size=4), st.booleans())
def test_a_time_is_the_sum_of_its_parts_however_it_is_spaced(parts, is_loose):
    text = "".join(f" {n}\xa0{unit.upper()} " if is_loose else f"{n}{unit}" for n, unit in parts)

    assert parse_duration(text) == pytest.approx(sum(n * SECONDS[unit] for n, unit in parts))


@few
@given(jumble(*"1 .,:-smhx"))
def test_no_time_is_read_from_text_with_anything_else_in_it(text):
    if quantity(text, SECONDS) is not None:
        assert not set(text) & set(",:-x") and text.strip()[-1] in "smh" and "1 1" not in text


@few
@given(st.integers(0, 9999), st.integers(0, 59))
def test_a_providers_wait_reads_back(minutes, seconds):
    headers = {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": f"{minutes}m{seconds}.5s"}

    assert reset_time(headers, "", 1000) == 1000 + 60 * minutes + seconds + 0.5


@few
@given(st.integers(1, 10**12), st.integers(1, 100), st.floats(allow_nan=False, allow_infinity=False))
def test_amounts_percentages_and_measures_read_back(number, share, measure):
    assert amount(f"${number:,}") == amount(f" {number} ") == amount(f"{number}K") / 1000 == number
    assert percentage(f"{share} %") == share
    assert (number_in(f"took {measure} ms\r"), number_in(f"{measure} {number}")) == (measure, None)


@few
@given(
    jumble(
        *"[]{},\"\\'|#\t\xa0\n", ": ", "- ", "? ", "&a ", "*a ", "<<", "1", "0b_", "!!int ", "!!set ", "!!timestamp "
    )
)
def test_any_text_is_read_or_refused_as_yaml_and_as_json(text):
    with suppress(YamlError):
        assert (read_yaml(text.encode()).node is None) == (yaml.compose(text) is None)
    with suppress(JsonError):
        assert read_json(text.encode()) == json.loads(text)


@few
@given(
    documents("name", "run", "cases", "expect", "exit", "timeout", "env", "stdin", "jobs", "compare", "table", "any")
)
def test_any_suite_is_read_or_refused_with_its_place(changes):
    try:
        [suite] = parse_suites([{"name": "a", "cases": "*", "run": "cat {case}"} | changes])
    except ConfigError as error:
        assert error.path[0] == 0
    else:
        assert suite.name and suite.timeout > 0


@few
@given(LINES, st.sampled_from(["\n", "\r\n"]), st.integers(1, 9))
def test_lines_are_the_same_wherever_a_stream_is_cut(lines, end, size):
    found = []
    reader = Lines(found.append)
    for chunk in in_chunks("".join(line + end for line in lines).encode("utf-8-sig") if lines else b"", size):
        reader.write(chunk)
    reader.close()

    assert found == lines


@few
@given(LINES.filter(bool), st.sampled_from(["\n", "\r\n"]))
def test_expected_text_agrees_with_just_its_output_from_a_file_or_from_comments(lines, end):
    output = "".join(f"{line}\n" for line in lines).encode()
    comments = "".join(f"code{end}code // expect: {line}{end}" for line in lines).encode("utf-8-sig")

    assert _from_comments(comments, "// expect:").stdout == output
    assert _as_text(end.join(lines).encode("utf-8-sig"), output) is None
    assert _as_text(output, output + b"more") is not None


@few
@given(documents("a", "b"), documents("a", "b"))
def test_json_agrees_just_when_its_values_do(left, right):
    one, other = (json.dumps(side, sort_keys=True).encode() for side in (left, right))

    assert _as_json(json.dumps(left, indent=1).encode("utf-16"), one) is None
    assert (_as_json(one, other) is None) == (one == other)


@few
@given(jumble(*"a '\"$`\\*;\n{}é", "$(echo x)", "{case}"), st.sampled_from(["{case}", '"{case}"', "'{case}'"]))
def test_a_placeholder_is_one_word_whatever_it_holds(value, written):
    script = shell_script(f"printf '<%s>' {written}", ("case",))
    done = subprocess.run(["sh", "-c", script], env=os.environ | {"HARNESS_CASE": value}, capture_output=True)

    assert done.stdout.decode() == f"<{value}>"


@few
@given(st.lists(st.text("ab]+é\n(", min_size=2, max_size=3), min_size=2, max_size=4), st.data())
def test_a_protected_glob_covers_the_path_that_it_was_made_from_and_no_other_folder(parts, data):
    rest = [data.draw(st.sampled_from([part, "*", "**", f"{part[0]}*", "?" * len(part)])) for part in parts[1:]]
    protection, path = Protection((), ["/".join([parts[0], *rest])]), "/".join(parts)

    assert protection.covers(path) and protection.covers(f"{path}/below") and protection.reaches(f"{parts[0]}/")
    assert not protection.covers(f"other/{path}")


@few
@given(jumble(*"a \n\r\t\x1b\x07\x9b\u202e\ud800[]m;", "error: ", "Traceback (most recent call last):\n", "x" * 300))
def test_any_output_gives_a_short_line_that_cannot_steer_a_terminal(text):
    reason = telling_line(text) or ""

    assert printable(text).replace("\n", "").replace("\t", "").isprintable()
    assert one_line(text).isprintable() and len(one_line(text)) <= 200
    assert reason.isprintable() and len(reason.encode()) <= REASON_BYTES


@few
@given(st.integers(), st.integers(), st.text("ab_", min_size=1))
def test_a_cause_does_not_depend_on_numbers_or_paths(line, value, name):
    assert signature(f"src/{name}.c:{abs(line)}: expected {value}") == signature("lib/x.c:1: expected 2")


@few
@given(OUTCOMES, st.lists(jumble("# ", "{", "}", '"Package":', '"Action":', "1", "[", "FAIL\t"), max_size=3))
@example({}, ["# ", '{"Package": "a"}', '{"Action": "pass", "Package": []}', '{"a":' * 5000])
def test_go_events_read_back_among_any_other_lines(outcomes, noise):
    events = go._Events(JOB)
    for line in noise:
        events.read(line)
    for name, status in outcomes.items():
        events.read(json.dumps({"Action": status[:4], "Package": "p", "Test": name}))

    assert {r.id: r.status for r in events.results()} == {f"p::{name}": status for name, status in outcomes.items()}


@few
@given(
    OUTCOMES,
    st.lists(jumble('{"reason":', '"compiler-artifact"', "}", "[", "test result: . finished in .s"), max_size=3),
)
@example({}, ['{"reason":' + "[" * 5000, "test result: ok. finished in 1.2.3s"])
def test_cargo_tests_read_back_among_any_other_lines(outcomes, noise):
    words = {"passed": "ok", "failed": "FAILED", "skipped": "ignored, slow"}
    tests = [f"test {name} ... {words[status]}" for name, status in outcomes.items()]
    transcript = cargo._Transcript(JOB)
    for line in (*noise, "   Doc-tests c", f"running {len(tests)} tests", *tests, *noise):
        transcript.read(line)
    transcript.read("test result: ok. finished in 0.1s")

    assert {r.id: r.status for r in transcript.results()} == {f"c::doc::{n}": status for n, status in outcomes.items()}


@few
@given(
    st.sampled_from(["assistant", "user", "system", "item.started", "item.completed", "error", "turn.failed"]),
    documents("type", "content", "text", "tool_use", "tool_result", "input", "command", "timeout", "message", "name"),
)
def test_any_event_of_a_cli_gives_text_and_only_a_result_ends_it(kind, body):
    line = json.dumps({"type": kind, "message": {"content": [body]}, "item": body, "error": body})
    for cli in (Claude(None), Codex(None)):
        reading = cli.read(line)
        assert isinstance(reading.text, str) and (kind == "turn.failed" or not reading.is_result)


@few
@given(st.integers(0, 10**6), st.integers(1, 10**6), st.text(), st.sampled_from(["\n", "\r\n"]), st.integers(1, 99))
def test_a_reply_is_metered_the_same_wherever_it_is_cut_and_whatever_it_says(sent, written, text, end, size):
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": sent, "output_tokens": 1}}},
        {"type": "content_block_delta", "delta": {"text": text + '"usage": {"output_tokens": 7}'}},
        {"type": "message_delta", "usage": {"output_tokens": written}},
    ]
    meter = Meter(is_stream=True)
    for chunk in in_chunks("".join(f"data: {json.dumps(event)}{end}{end}" for event in events).encode(), size):
        meter.feed(chunk)

    assert meter.usage() == Usage(input=sent, output=written) and meter.is_final


@few
@given(LINES, st.data())
def test_git_packets_read_back_and_are_refused_when_cut_short(lines, data):
    async def read(content):
        stream = asyncio.StreamReader()
        stream.feed_data(content)
        stream.feed_eof()
        return await _read_section(stream)

    content = b"".join(packet(f"{line}\n") for line in lines) + FLUSH
    assert asyncio.run(read(content)) == lines
    with pytest.raises(Refusal):
        asyncio.run(read(content[: data.draw(st.integers(0, len(content) - 1))]))


@few
@given(st.lists(st.text("ab1-", min_size=1, max_size=3), min_size=2, max_size=3).map(".".join), st.integers(1, 65535))
def test_an_allowed_host_opens_just_its_own_names_and_ports(host, port):
    assert is_allowed([f"{host}:{port}"], host, port) and not is_allowed([f"{host}:{port}"], host, port + 1)
    assert is_allowed([host], host, port) == is_allowed([f"*.{host}"], f"x.{host}", port) == (port in (80, 443))
    assert not any(is_allowed([host, f"*.{host}"], other, 443) for other in (f"x{host}", f"{host}.x"))
