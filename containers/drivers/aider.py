"""Runs Aider unattended. It only suggests shell commands, so this runs them, and gives it a turn with their output."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from aider import models, repomap
from aider.coders import base_coder
from aider.main import main as start_aider
from swarm_drivers import gateway

from orchestrator.inside import turns

MAX_OUTPUT = 10_000  # characters of a command's output that the model is shown
PREFACE = """\
Nobody is at the keyboard. Each ```bash block in your reply is run after your edits, and you are then shown its output.
A reply with no such block ends your work.

"""
OPTIONS = [
    *("--model", gateway.MODEL, "--weak-model", gateway.MODEL, "--no-show-model-warnings"),
    *("--edit-format", "diff"),  # the one in which it suggests commands
    *("--yes-always", "--no-pretty", "--no-fancy-input", "--no-gitignore", "--cache-prompts"),
    *("--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-detect-urls", "--disable-playwright"),
    *("--chat-history-file", os.devnull, "--input-history-file", os.devnull),
]


class Conversation:
    def __init__(self) -> None:
        self.error: Exception | None = None  # Aider prints a failed model call, and goes on as if all were well
        self._outputs: list[str] = []
        self._coder = start_aider(OPTIONS, return_coder=True)
        if isinstance(self._coder, int):
            sys.exit(turns.ended("Aider could not start. Its reason is in the log."))
        for model in (self._coder.main_model, self._coder.main_model.weak_model):
            model.extra_params, model.use_temperature = (model.extra_params or {}) | gateway.CALL, False
        self._send, self._coder.send = self._coder.send, self._send_and_note_errors
        self._coder.handle_shell_commands = self._run

    def turn(self, message: str) -> str:
        """Returns the next message, if there is one."""
        self._outputs = []
        self._coder.run(with_message=message, preproc=False)
        if self.error:
            return ""
        return "\n\n".join([*self._outputs, turns.news()]).strip() if self._outputs else turns.reason_to_go_on()

    def _send_and_note_errors(self, *args: object, **kwargs: object) -> Iterator[str]:
        self.error = None
        try:
            yield from self._send(*args, **kwargs)
        except Exception as error:
            self.error = error
            raise

    def _run(self, command: str, _group: object) -> None:
        turns.running(command := command.strip())
        with tempfile.TemporaryFile() as file:  # a pipe would wait for whatever the command leaves running
            status = subprocess.call(["sh", "-c", command], stdin=subprocess.DEVNULL, stdout=file, stderr=file)
            file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT))
            turns.output(output := file.read().decode(errors="replace"))
        self._outputs.append(f"$ {command}\nThe command exited with status {status}. Its output ends:\n{output}")


def main() -> int:
    models.model_info_manager._update_cache = lambda: None  # it would fetch a table from GitHub
    base_coder.RETRY_TIMEOUT = 2  # the gateway spaces retries out
    repomap.RepoMap.TAGS_CACHE_DIR = ".git/aider-tags"  # or it would be committed
    message, conversation = PREFACE + sys.stdin.read(), Conversation()
    while message:
        message = conversation.turn(message)
    error = conversation.error
    return turns.ended(error and (str(error) or repr(error)), type(error).__name__ == "ContextWindowExceededError")


sys.exit(main())
