"""`--debug` writes a log that can go into a public bug report. The agent is scripted, and the model a stand-in."""

from tests.support.model_calls import model_call
from tests.support.standin import KEY
from tests.support.team import verified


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
    team.environment["SOME_KEY"] = "a-secret-that-is-quoted"
    team.configure(tasks=verified("a", depends_on=["a-secret-that-is-quoted"]))
    assert "a-secret-that-is-quoted" in team.swarm("--debug", "run", status=2)

    log = (team.project.state / "debug.log").read_text()
    assert "Traceback" in log and "[$SOME_KEY]" in log and "a-secret" not in log


def test_without_the_flag_there_is_no_log(team):
    team.configure(tasks=[]).swarm("steer", "Hello")
    assert not (team.project.state / "debug.log").exists()
