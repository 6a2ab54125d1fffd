"""The `swarm.yaml` that `swarm init` writes."""

import json
import textwrap
from pathlib import Path

import yaml

from orchestrator.agents.models import CHEAP_MODELS, DEFAULT_MODELS
from orchestrator.config.recognise import Kind, services_of, suites_of
from orchestrator.config.recognise_tests import guarded_and_protected
from orchestrator.config.task_list.files import lists_in

AGENT_LINES = {
    "claude": f"model: {DEFAULT_MODELS['claude']}  # a full id. The key comes from $ANTHROPIC_API_KEY",
    "codex": f"model: {DEFAULT_MODELS['codex']}  # the key comes from $OPENAI_API_KEY",
    "command": "command: sh agent.sh  # run by sh in /workspace, with the prompt on stdin",
    "acp": "command: my-agent --acp  # any agent that speaks the Agent Client Protocol. Set `api` to give it a model",
}
AGENT_LINES |= dict.fromkeys(("mini-swe-agent", "aider", "openhands", "vibe"), AGENT_LINES["claude"])
_RECORDS = '[{"description": "…", "verify": "a command that passes once it is done"}, …]'
_CHECKLIST = "under a task, add a line such as: - verify: `a command that passes once it is done`"
_CHECKER = '  # - {name: lint, run: ruff check, diagnostics: "**/*.py"}  # each file that it faults becomes work\n'
_OVERSIGHT = """
planner: true  # writes the tasks if there are none, and more if they run out short of the goal
evaluator: {{when: task}}  # a fresh session tries each finished task. Or `milestone`, or `end`, for fewer sessions
judge: {{model: {}}}  # decides whether the goal is met, once commands have no objection
# roles: [duplicates, performance, design, docs]  # each is woken every 20 landings
"""


def task_file(root: Path) -> str:
    return next(iter(lists_in(root)), "feature_list.json")


def settings_text(root: Path, kind: Kind | None, agent: str) -> str:
    kind = kind or Kind("")
    suites = suites_of(root, kind)
    listed = "".join(f"  {line}\n" for line in yaml.safe_dump(suites, sort_keys=False, width=1000).splitlines())
    example = "  # - name: unit\n  #   run: pytest --junitxml={report}  # JUnit XML, TAP, or just an exit status\n"
    base = (
        f"{_line('image', kind.image, 'debian:12')}  # any base. With none, agents get this machine's /usr, read-only"
    )
    if (root / "Dockerfile").is_file():
        base = (
            "dockerfile: {path: Dockerfile}  # add `target` if its last stage lacks the tools for building and testing"
        )
    tasks, found = task_file(root), services_of(root)
    services = textwrap.indent(yaml.safe_dump({"services": found}, sort_keys=False), "  ") if found else ""
    variables = f"  env: {json.dumps(dict(kind.env))}\n" if kind.env else ""
    guarded, protected = map(json.dumps, guarded_and_protected(root))
    return f"""\
goal: ""  # what the team is to achieve, in a sentence
{_line("tasks", tasks, "")}  # {_CHECKLIST if tasks.lower().endswith(".md") else _RECORDS}
agents: 4

agent:
  cli: {agent}  # {" | ".join(AGENT_LINES)}
  {AGENT_LINES[agent]}
{_OVERSIGHT.format(CHEAP_MODELS[agent]) if agent in CHEAP_MODELS else ""}
sandbox:
  {base}
  {_line("setup", kind.setup, "make deps")}  # runs before the agent and before the tests
  allow: {json.dumps(kind.allow)}  # the only hosts in reach
{variables}{services}  # credentials: [{{url: "https://pypi.example/simple", username: me, secret_env: INDEX_PASSWORD}}]

tests:  # a push that breaks a passing test goes back to its agent
{listed if suites else example}{_CHECKER}
guarded: {guarded}  # agents may edit these, if their code passes the old versions too
protected: {protected}  # agents may add files here, but not change or remove any

budget: {{usd: 50, hours: 8, sessions: 200}}  # the run stops at whichever comes first. With a subscription, remove usd
"""


def _line(key: str, value: str | None, example: str) -> str:
    return yaml.safe_dump({key: value}, width=10_000, allow_unicode=True).strip() if value else f"# {key}: {example}"
