"""`follow`: the remote branch that is merged into the team's as it moves."""

from typing import Annotated

from pydantic import AfterValidator

from orchestrator.config.values import Seconds, Section, matching

_remote_branch = matching(r"\w[^\s/:~^?*\[\\]*/[^\s:~^?*\[\\]+", "give a remote and its branch, such as origin/main")


class Follow(Section):
    ref: Annotated[str, AfterValidator(_remote_branch)]
    every: Seconds = 20

    @property
    def remote(self) -> str:
        return self.ref.partition("/")[0]

    @property
    def branch(self) -> str:
        return self.ref.partition("/")[2]
