"""`swarm init`."""

import json
import textwrap
from pathlib import Path

import click
import yaml

from orchestrator.agents.models import CHEAP_MODELS, DEFAULT_MODELS
from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.recognise import Kind, kind_of, services_of, suites_of, test_folders
from orchestrator.shipped import shipped
from orchestrator.tasks import LOCK_FOLDER

_TASK_FILES = ("feature_list.json", "prd.json", "tasks.json")
_AGENT_LINES = {
    "claude": f"model: {DEFAULT_MODELS['claude']}  # a full id. The key comes from $ANTHROPIC_API_KEY",
    "codex": f"model: {DEFAULT_MODELS['codex']}  # the key comes from $OPENAI_API_KEY",
    "command": "command: sh agent.sh  # run by sh in /workspace, with the prompt on stdin",
}
_PAYING = {
    "claude": """To pay with an API key:     export ANTHROPIC_API_KEY=…
To use a subscription:      run `claude setup-token`, export CLAUDE_CODE_OAUTH_TOKEN=…, and in swarm.yaml set
                            `key_env: CLAUDE_CODE_OAUTH_TOKEN` under `agent`""",
    "codex": "To pay with an API key:     export OPENAI_API_KEY=…  (a team cannot share a ChatGPT login)",
}
_OVERSIGHT = """
planner: true  # writes the tasks if there are none, and more if they run out short of the goal
evaluator: {{when: task}}  # a fresh session tries each finished task. Or `milestone`, or `end`, for fewer sessions
judge: {{model: {}}}  # decides whether the goal is met, once commands have no objection
# roles: [duplicates, performance, design, docs]  # each is woken every 20 landings
"""


@click.command()
@click.option("--agent", type=click.Choice(list(_AGENT_LINES)), default="claude", show_default=True, help="Which CLI.")
def init(agent: str) -> None:
    """Write swarm.yaml, AGENT_PROMPT.md and current_tasks/. Files that exist are left alone.

    \b
      swarm init
      swarm init --agent codex
    """
    root = Checkout(Path.cwd()).root
    kind = kind_of(root)
    say(f"This looks like a {kind.name} project." if kind else "This is no kind of project that swarm recognises.")
    files = {CONFIG_FILE: _settings(root, kind, agent).encode()}
    files |= {name: shipped(name).read_bytes() for name in ("AGENT_PROMPT.md", f"{LOCK_FOLDER}/README.md")}
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        try:
            with (root / name).open("xb") as file:
                file.write(content)
            say(f"  wrote {name}")
        except FileExistsError:
            say(f"  kept  {name}")
    say(f"Next: write your goal in {CONFIG_FILE}, list tasks in {_task_file(root)}, commit, and run `swarm doctor`.")
    if agent in CHEAP_MODELS:
        say('Or have the tasks written for you: swarm plan "what you want built"')
        say(f"\n{_PAYING[agent]}\nIt stays with swarm on this machine, and enters no sandbox.")


def _task_file(root: Path) -> str:
    return next((name for name in _TASK_FILES if (root / name).is_file()), _TASK_FILES[0])


def _settings(root: Path, kind: Kind | None, agent: str) -> str:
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
    found = services_of(root)
    services = textwrap.indent(yaml.safe_dump({"services": found}, sort_keys=False), "  ") if found else ""
    return f"""\
goal: ""  # what the team is to achieve, in a sentence
tasks: {_task_file(root)}  # [{{"description": "…", "verify": "a command that passes once it is done"}}, …]
agents: 4

agent:
  cli: {agent}  # claude | codex | command
  {_AGENT_LINES[agent]}
{_OVERSIGHT.format(CHEAP_MODELS[agent]) if agent in CHEAP_MODELS else ""}
sandbox:
  {base}
  {_line("setup", kind.setup, "make deps")}  # runs before the agent and before the tests
  allow: {json.dumps(kind.allow)}  # the only hosts in reach
{services}  # credentials: [{{url: "https://pypi.example/simple", username: me, secret_env: INDEX_PASSWORD}}]

tests:  # a push that breaks a passing test goes back to its agent
{listed if suites else example}
protected: {json.dumps(test_folders(root))}  # agents may add files here, but not change or remove any

budget: {{usd: 50, hours: 8, sessions: 200}}  # the run stops at whichever comes first. With a subscription, remove usd
"""


def _line(key: str, value: str | None, example: str) -> str:
    return yaml.safe_dump({key: value}, width=10_000).strip() if value else f"# {key}: {example}"
