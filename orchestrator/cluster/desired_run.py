"""The run that the user wants to go on. It stays on the volume until that run is over."""

import os

from pydantic import BaseModel

from orchestrator.cluster import DESIRED_RUN, ROOT
from orchestrator.journal.events import RunStarted
from orchestrator.journal.store import read_events
from orchestrator.project import Project


class DesiredRun(BaseModel):
    words: list[str]  # as the user gave them
    accepts_plans: bool
    after: int = 0  # the journal's length when it was made

    @classmethod
    def read(cls) -> "DesiredRun | None":
        try:
            return cls.model_validate_json(DESIRED_RUN.read_bytes())
        except FileNotFoundError:
            return None

    def write(self) -> None:
        with (draft := DESIRED_RUN.with_suffix(".draft")).open("w", encoding="utf-8") as file:
            print(self.model_dump_json(), file=file, flush=True)
            os.fsync(file)
        draft.replace(DESIRED_RUN)

    def has_begun(self) -> bool:
        return any(read_events(Project.at(ROOT).journal, self.after, (RunStarted,)))

    def resuming(self) -> list[str]:
        return ["run", "--resumed", *["--yes"] * self.accepts_plans, *["--debug"] * (self.words[1:2] == ["--debug"])]
