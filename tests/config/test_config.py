"""`swarm.yaml`, as people write and save it."""

import re

import pytest

from orchestrator.config.load import parse_config
from orchestrator.config.recognise import kind_of, services_of
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.shipped import shipped

EVERYTHING = """\
goal: A compiler für C
tasks: ./plans/list.json
agents: 16
agent:
  cli: claude
  model: claude-sonnet-4-5
  timeout: 1h 30m
  stall: 10m
sandbox:
  image: rust:1.85
  allow: [crates.io, "*.Crates.io"]
  env: {RUST_BACKTRACE: 1}
  memory: 1.5 GiB
tests:
  - name: unit
    run: pytest --junitxml={report}
  - name: programs
    build: cargo build
    cases: tests/programs/*.c
    run: target/debug/cc {case} -o {tmp}/a && {tmp}/a
    expect: "{case}.expected"
protected: tests/**
gate:
budget: {usd: 50, hours: 8, sessions: 200}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "  \n"])
def test_it_reads_the_same_however_it_was_saved(encoding, newline):
    config = parse_config(EVERYTHING.replace("\n", newline).encode(encoding))

    assert (config.goal.outcome, config.tasks, config.agent.timeout) == ("A compiler für C", "plans/list.json", 5400)
    assert (config.sandbox.env, config.sandbox.memory) == ({"RUST_BACKTRACE": "1"}, 3 * 2**29)
    assert (config.sandbox.allow[1], config.protected, len(config.tests)) == ("*.crates.io", ("tests/**",), 2)


def test_only_agent_is_required_and_the_limits_are_finite():
    budget = parse_config(b"agent: {cli: codex}").budget

    assert (budget.hours, budget.sessions) == (8, 200)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("agents: 16", "agnets: 16", ":3: agnets: unknown key. The nearest known key is `agents`"),
        ("  stall:", "  stal:", ":8: agent.stal: unknown key. The nearest known key is `stall`"),
        ("gate:", "gaet:", ":23: gaet: unknown key. The nearest known key is `gate`"),
        ("    expect:", "    expcet:", ":21: tests.1.expcet: "),
        ("stall: 10m", "stall: 10", ":8: agent.stall: write a number with its unit"),
        ("agents: 16", "agents: 0", ":3: agents: "),
        ("agents: 16", "agents: 16\nagents: 2", ":4: `agents` is given twice"),
        ("claude-sonnet-4-5", "sonnet", ":4: agent: `model` must be a full id"),
        ("cli: claude", "cli: command", "needs `command`"),
        ("cli: claude", "cli: acp", "`cli: acp` needs `command`"),
        ("cli: claude", "cli: vibe\n  command: vibe", "remove it for `cli: vibe`"),
        ("cli: claude", "cli: aider\n  mcp: [docs]", "cannot use MCP servers"),
        ("  stall", "\tstall", ":8: found character"),
        ('"*.Crates.io"', "*.crates.io", "quote values"),
        ("[crates.io,", '["https://crates.io",', "give a host name"),
        ("./plans", "../plans", "inside the repository"),
        ("usd: 50", "usd: .inf", ":24: budget.usd: "),
        ("  stall: 10m", "  key_env: sk-ant-secret", "not its value"),
        ("A compiler für C", '"a\\0b"', ":1: this value holds a NUL"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(SetupError) as error:
        parse_config(EVERYTHING.replace(old, new).encode())

    assert message in str(error.value) and "secret" not in str(error.value)


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no settings"),
        (b"agent: claude", "expected keys under it"),
        ("goal: für".encode("cp1252"), "Save it as UTF-8"),
        (b"#" * 300_000, "larger than 256 KB"),
        (b"a: " + b"[" * 2000, "Nest less deeply"),
        (LAUGHS.encode(), "fewer aliases"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_configuration_is_refused(content, message):
    with pytest.raises(SetupError, match=message):
        parse_config(content)


def test_the_manual_lists_exactly_the_keys_of_the_schema():
    def keys_of(model, prefix=""):
        for name, field in model.model_fields.items():
            is_group = hasattr(field.annotation, "model_fields")
            yield from keys_of(field.annotation, f"{prefix}{name}.") if is_group else [prefix + name]

    keys = {"goal", *keys_of(Config)}
    assert set(re.findall(r"^\| `([\w.]+)` \|", shipped("docs/configuration.md").read_text(), re.M)) == keys


@pytest.mark.parametrize(("text", "amount"), [("$50", 50), ("1,000,000", 10**6), ("4.1M", 4_100_000), ("1e9", 10**9)])
def test_amounts_are_read_as_people_write_them(text, amount):
    budget = parse_config(f"agent: {{cli: claude}}\nbudget:\n  usd: {text}\n  tokens: {text}".encode()).budget

    assert budget.usd == budget.tokens == amount


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        ("budget:\n  usd: 12,50", "such as 12.50"),
        ("gate: {sample: 0.1}", "such as 10%"),
        ("sandbox: {relay: maybe}", "true, false or auto"),
        ("ratchets: [{name: a, run: b, tolerence: 1}]", "`tolerance`"),
        ("hidden: {folder: x}", "give both"),
        ("hidden: {folder: x, tests: [{name: a}]}", "hidden.tests.0: a suite needs `run:`"),
    ],
)
def test_an_ambiguous_or_incomplete_setting_is_refused_with_the_remedy(setting, remedy):
    with pytest.raises(SetupError, match=remedy):
        parse_config(f"agent: {{cli: claude}}\n{setting}".encode())


def test_versions_modes_and_flags_reach_the_sandbox_as_they_were_written():
    text = "sandbox: {dockerfile: {context: ., args: {PYTHON: 3.10, MODE: 0755, FAST: true}}}\nbudget: {usd: 12.50}"
    config = parse_config(f"agent: {{cli: claude}}\n{text}".encode())

    assert config.sandbox.dockerfile.args == {"PYTHON": "3.10", "MODE": "0755", "FAST": "true"}
    assert config.budget.usd == 12.5


def test_only_the_databases_of_a_compose_file_become_services(tmp_path):
    (tmp_path / "compose.yml").write_text("""services:
      api: {image: postgrest/postgrest}
      db: {image: "postgres:${PG:-16}", environment: ["POSTGRES_PASSWORD=${SECRET}", POSTGRES_DB=app]}""")

    ((name, service),) = services_of(tmp_path).items()
    assert (name, service["image"], service["env"]) == (
        "db",
        "postgres:16",
        {"POSTGRES_PASSWORD": "swarm", "POSTGRES_DB": "app"},
    )


@pytest.mark.parametrize(
    ("table", "wanted"),
    [("project.optional-dependencies", "-e '.[test]'"), ("dependency-groups", "-e . 'typeguard>=4'")],
)
def test_a_python_projects_set_up_installs_what_its_tests_need(tmp_path, table, wanted):
    (tmp_path / "pyproject.toml").write_text(f'[{table}]\ndoc = ["sphinx"]\ntest = ["typeguard>=4"]')

    assert kind_of(tmp_path).setup.endswith(wanted)
