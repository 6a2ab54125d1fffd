"""`--debug` writes a log that can go into a public bug report. The agent is scripted, and the model a stand-in."""

import sys

from tests.support.model_calls import model_call
from tests.support.standin import KEY
from tests.support.team import SWARM, shell, verified


def test_the_log_tells_of_the_run_and_holds_no_key_token_or_text_of_the_users(team, standin):
    agent = {"api": "anthropic", "model": "claude-sonnet-5-5", "base_url": standin.url}
    team.environment["ANTHROPIC_API_KEY"] = KEY
    team.configure(agent=agent, tasks=verified("a", description="A private description"), goal="A private goal")
    puppet = team.start("--debug").puppet()
    assert model_call(puppet).startswith("200")
    puppet.run("task note 'A private note'")
    puppet.finish()
    team.finish()

    log = (team.project.state / "debug.log").read_text()
    for fact in (
        "on Python 3.",
        "event SessionStarted",
        "POST /call/note: 200",
        "session 1, claude-",
        "event TaskDone",
    ):
        assert fact in log
    for secret in (KEY, puppet.environment["SWARM_TOKEN"], "private"):
        assert secret not in log


def test_an_error_is_logged_with_its_traceback_and_without_the_secrets_that_it_quotes(team):
    team.configure(tasks=verified("a", depends_on=["a-secret-that-is-quoted"]))
    assert "a-secret-that-is-quoted" in team.swarm("--debug", "run", status=2)

    log = (team.project.state / "debug.log").read_text()
    assert "in link_tasks" in log and "SetupError" in log and "a-secret" not in log


def test_no_message_is_logged_but_swarms_own_since_a_secret_can_come_from_anywhere(team):
    program = """
import logging, pathlib
from orchestrator import debug_log
debug_log.start(pathlib.Path("log"), "run")
logging.getLogger("library").warning("password hunter1")
try:
    try:
        open("hunter2")
    except OSError as error:
        error.add_note("hunter3")
        raise ExceptionGroup("hunter4", [KeyError("hunter5")]) from error
except Exception:
    logging.getLogger("orchestrator.any").exception("it failed for %s", "in-the-environment")
"""
    shell([sys.executable, "-c", program], team.root, team.environment | {"SOME_KEY": "in-the-environment"})

    log = (team.root / "log").read_text()
    assert "hunter" not in log
    for fact in ("library WARNING", "it failed for [$SOME_KEY]", "FileNotFoundError ENOENT", "KeyError", "line 11"):
        assert fact in log


def test_outside_a_repository_the_log_goes_to_stderr_and_no_folder_is_made(team):
    done = shell([SWARM, "--debug", "status"], team.stage, team.environment, check=False)
    assert done.returncode == 2 and "on Python 3." in done.stdout and not list(team.stage.iterdir())


def test_without_the_flag_there_is_no_log(team):
    team.configure(tasks=[]).swarm("steer", "Hello")
    assert not (team.project.state / "debug.log").exists()
