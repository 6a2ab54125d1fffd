"""What conflicts have cost a run, and which files cause them."""

import json
from dataclasses import dataclass, field

from orchestrator.config.task_list import id_from
from orchestrator.journal.state import State
from orchestrator.rules.affinity import contested
from orchestrator.text import counted, duration, one_line

FILES_NAMED = 10


@dataclass(frozen=True)
class Conflicts:
    sent_back: int = 0  # pushes
    resolved: int = 0  # pushes that landed with conflicts which the gate resolved
    seconds: float = 0  # of agents' time, from each refusal to the next push that was taken
    files: dict[str, int] = field(default_factory=dict)  # the times that each went back, the most first

    @property
    def lines(self) -> list[str]:
        if not (self.sent_back or self.resolved):
            return []
        cost = f", which took them {duration(self.seconds)}" if self.sent_back else ""
        total = f"The gate resolved {self.resolved}, and {self.sent_back} went back to agents{cost}."
        return [total, *(f"{path}: {counted(count, 'time')}" for path, count in self.files.items())]


def conflicts(state: State) -> Conflicts:
    history = state.history
    files = dict(state.backlog.conflicts.most_common(FILES_NAMED))
    return Conflicts(history.refusals["conflict"], history.resolved, round(history.time.on_conflicts, 1), files)


def advice_on_conflicts(state: State) -> list[str]:
    """A task for the worst file, ready to paste."""
    counts = state.backlog.conflicts
    if not (path := max(sorted(contested(state)), key=counts.__getitem__, default=None)):
        return []
    name = one_line(path, 80)
    task = {
        "id": id_from(f"split {name}"),
        "description": f"Split {name}, so that tasks edit separate files",
        "priority": 0,
    }
    return [f"{name} conflicted {counts[path]} times. To have it split, add this task: {json.dumps(task)}"]
