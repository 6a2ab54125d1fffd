"""Carries a command out in the cluster. What it reads from this machine, or leaves on it, is taken along."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter
from pydantic_core import to_json

from orchestrator import debug_log
from orchestrator.checkout import REMOTE, Checkout
from orchestrator.cluster import NOTHING_SENT, ROOT, page
from orchestrator.cluster.desired_run import DesiredRun
from orchestrator.cluster.remote import Remote, is_terminal
from orchestrator.cluster.upload import Upload
from orchestrator.commands import report
from orchestrator.config.schema import Config
from orchestrator.errors import STOPPED_SHORT, SetupError
from orchestrator.launch import publish, publish_for_review
from orchestrator.launch.settings import checked_hidden
from orchestrator.project import Project
from orchestrator.remote.delivery import Delivery
from orchestrator.terminal import say

INTERRUPTED = 130

Values = dict[str, Any]


def words_of(command: click.Command, values: Values) -> Iterator[str]:
    """A command line that gives these values."""
    yield str(command.name)
    if debug_log.is_on():
        yield "--debug"
    dashes = ["--"]
    for parameter in sorted(command.params, key=lambda parameter: isinstance(parameter, click.Argument)):
        value = values[str(parameter.name)]
        given = value if isinstance(value, tuple) else () if value is None or value is False else (value,)
        if isinstance(parameter, click.Option):
            flag = max(parameter.opts, key=len)
            yield from (flag if one is True else f"{flag}={one}" for one in given)
        elif given:
            yield from (*dashes, *map(str, given))
            dashes = []


class Forwarder:
    def __init__(self, checkout: Checkout, config: Config) -> None:
        self._checkout, self._config = checkout, config
        self._remote = Remote(checkout, config.sandbox.kubernetes)

    def forward(self, command: click.Command, values: Values) -> int:
        ways: dict[str | None, Callable[[click.Command, Values], int]] = {
            **dict.fromkeys(("run", "plan"), self._run),
            **dict.fromkeys(("doctor", "rehearse", "shell", "take"), self._trial),
            **dict.fromkeys(("add", "retry", "drop", "tasks"), self._trial),
            "stop": self._stop,
            "watch": self._watch,
            "note": self._note,
            "report": self._report,
            "publish": self._publish,
            "clean": self._clean,
        }
        try:
            return ways.get(command.name, self._plain)(command, values)
        except KeyboardInterrupt:
            return INTERRUPTED

    def send(self) -> None:
        self._checkout.check_usable(self._config)
        self._remote.send(Upload.of(self._checkout, self._config, checked_hidden(self._checkout, self._config)))

    def _once_sent(self, call: Callable[[], int]) -> int:
        if (status := call()) != NOTHING_SENT:
            return status
        self.send()
        return call()

    def _plain(self, command: click.Command, values: Values) -> int:
        return self._once_sent(lambda: self._remote.see_through("tied", *words_of(command, values)))

    def _trial(self, command: click.Command, values: Values) -> int:
        self.send()
        if command.name not in ("shell", "take"):
            return self._plain(command, values)
        return self._remote.attend("become", *words_of(command, values), has_input=True, is_terminal=is_terminal())

    def _run(self, command: click.Command, values: Values) -> int:
        self.send()
        if subject := " ".join(values.get("words", ())).strip():
            values = values | {"words": (self._spec(subject),)}
        desired_run = DesiredRun(
            words=list(words_of(command, values | {"is_detached": False})), accepts_plans=values["yes"]
        )
        try:
            until = "tested" if values.get("is_detached") else "ended"
            status = self._remote.see_through("start", desired_run.model_dump_json(), until)
        except KeyboardInterrupt:
            return self._stop(command, values) or STOPPED_SHORT
        if status not in (0, SetupError.exit_code, STOPPED_SHORT):
            say("If it was only the connection that failed, the run goes on. See `swarm status`.")
        return status

    def _spec(self, subject: str) -> str:
        """A sentence as it is, and a file as the supervisor finds it."""
        with suppress(OSError):
            if (file := Path(subject).resolve()).is_file():
                path = str(file.relative_to(self._checkout.root)) if file.is_relative_to(self._checkout.root) else None
                return path if path and not self._checkout.differs_from_head(path) else self._remote.upload(file)
        return subject

    def _stop(self, command: click.Command, values: Values) -> int:
        return self._once_sent(lambda: self._remote.attend("stop"))

    def _watch(self, command: click.Command, values: Values) -> int:
        if values["web"] or values["port"]:
            return page.serve(self._remote, values["port"], say)
        return self._once_sent(lambda: self._remote.attend("become", "watch", is_terminal=is_terminal()))

    def _note(self, command: click.Command, values: Values) -> int:
        return self._plain(command, values | {"attach": tuple(map(self._remote.upload, values["attach"]))})

    def _report(self, command: click.Command, values: Values) -> int:
        report.check_options(values["html"], values["compare"], values["runs"])
        job = [f"--job={values['job']}"] if values["job"] else []
        if values["compare"]:
            report.side_by_side(
                values["runs"], values["as_json"], lambda: json.loads(self._ask("report", "--json", *job))
            )
            return 0
        if html := values["html"]:
            self._ask("report", *job, f"--html={(there := self._remote.ask('keep', 'report.html').decode().strip())}")
            html.write_bytes(self._remote.download(there))
            if not values["as_json"]:
                say(f"Wrote {html}.")
                return 0
        return self._plain(command, values | {"html": None})

    def _publish(self, command: click.Command, values: Values) -> int:
        publish.check_options(self._checkout, values["branch"], values["remote"])
        if onto := values["onto"]:
            self._remote.push(f"{publish_for_review.commit_of(self._checkout, onto)}:refs/swarm/onto")
        job = [f"--job={values['job']}"] if values["job"] else []
        way = [f"--upload-pack={self._remote.upload_pack}"]
        if onto or values["per_task"] or values["pr"]:
            wish = publish_for_review.wish_of(self._checkout, onto, values["branch"], values["per_task"], values["pr"])
            found = json.loads(self._ask("publish", "--only-prepare", f"--target={to_json(wish).decode()}", *job))
            delivery = TypeAdapter(Delivery).validate_python(found["delivery"])
            return publish_for_review.take_home(self._checkout, delivery, found["upstream"], values["remote"], way)
        result = self._result(*job)
        self._remote.add_remote(result.branch)
        publish.take_home(self._checkout, result, result.upstream or REMOTE, values["branch"], values["remote"], way)
        return publish.merge(self._checkout, result.head) if values["merges"] else 0

    def _clean(self, command: click.Command, values: Values) -> int:
        if values["everything"] and not values["force"]:
            with suppress(SetupError):  # nothing has landed
                result = self._result()
                # The supervisor judges by its own copy of the repository whether the work is safe.
                if kept := [commit for commit in (result.head, result.tip) if self._checkout.has(commit)]:
                    self._remote.push(f"{kept[0]}:refs/tags/taken-home")
        if (status := self._plain(command, values)) == 0 and values["everything"]:
            self._checkout.remove_remote(Project.at(ROOT).upstream)
        return status

    def _result(self, *options: str) -> publish.Publication:
        return publish.Publication(**json.loads(self._ask("publish", "--only-prepare", *options)))

    def _ask(self, *arguments: str) -> bytes:
        return self._remote.ask("become", *arguments)
