"""`each`: a task for every file of a glob, or for every line that a command prints."""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from orchestrator.config import gitignore
from orchestrator.config.values import PathPatterns, Section, Text, Texts, listed
from orchestrator.tasks import Task
from orchestrator.text import one_line
from test_harness.templates import fill, shell_script, variable

MAX_ITEMS = 20_000

_NAMES = ("path", "dir", "name", "stem", "line")
_PLAIN_WORD = re.compile(r"[A-Za-z0-9_./][A-Za-z0-9_./+-]*")


def _from_the_top(glob: str) -> str:
    if re.search(r"\{.*,.*\}", glob):
        raise ValueError("a glob has no {a,b}. Give a list of globs")
    return gitignore.checked("/" + glob.removeprefix("./").lstrip("/"))


class Each(Section):
    description: Text
    files: Annotated[tuple[Annotated[Text, AfterValidator(_from_the_top)], ...], BeforeValidator(listed)] = ()
    run: Text | None = None
    exclude: PathPatterns = ()
    verify: Text | None = None
    tests: Texts = ()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.files) == bool(self.run):
            raise ValueError("give either `files`, a glob, or `run`, a command that prints one line for each task")
        if fill(self.description, dict.fromkeys(_NAMES, "")) == self.description:
            raise ValueError("all these tasks would say the same. Put {path} or {line} in `description`")
        return self

    def chosen(self, items: Iterable[str]) -> list[str]:
        """Of a commit's files, or of the command's lines."""
        found = (item for item in items if self.run or gitignore.matches(self.files, item))
        return [item for item in dict.fromkeys(found) if not gitignore.matches(self.exclude, item)]

    def task_for(self, item: str) -> Task:
        name = posixpath.basename(item)
        parts = (item, posixpath.dirname(item) or ".", name, posixpath.splitext(name)[0], item)
        values = dict(zip(_NAMES, parts, strict=True))
        title, _, details = self.description.strip().partition("\n")
        shown = {key: one_line(value, 4096) for key, value in values.items()}
        digest = hashlib.sha256(f"{self.description}\0{item}".encode(errors="backslashreplace")).hexdigest()[:8]
        return Task(
            id="-".join([*re.findall(r"[^\W_]+", item.casefold()[-40:]), digest]),
            title=fill(title, shown),
            details=fill(details.strip(), shown),
            verify=self.verify and _command(self.verify, values),
            tests=tuple(fill(pattern, values) for pattern in self.tests),
            files=(item,),
        )


def _command(template: str, values: dict[str, str]) -> str:
    """A value that the shell could read as more than a word reaches it in a variable, as in the harness."""
    used = {name: value for name, value in values.items() if f"{{{name}}}" in template}
    used |= {name: f"./{used[name]}" for name in ("path", "dir") if used.get(name, "").startswith("-")}
    awkward = {name: value for name, value in used.items() if not _PLAIN_WORD.fullmatch(value)}
    command = fill(template, {name: value for name, value in used.items() if name not in awkward})
    settings = "".join(f"{variable(name)}={shlex.quote(value)}; " for name, value in awkward.items())
    return settings + shell_script(command, tuple(awkward))
