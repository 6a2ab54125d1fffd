"""Where the money went, and what is set aside for the calls in flight."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from orchestrator.journal.events import Reserved

BURN_MINUTES = 15


@dataclass
class Spending:
    calls: int = 0
    reserved: dict[int, Reserved] = field(default_factory=dict)
    estimated: float = 0  # dollars that no provider reported
    by_agent: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    by_task: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    by_role: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    by_model: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    before_rewrite: dict[str, float] = field(default_factory=dict)  # spent under a task's id on some other work
    _minutes: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=BURN_MINUTES + 1))
    usd: float = 0
    tokens: int = 0
    budget_spent: str | None = None

    def on_task(self, task: str | None) -> float:
        return self.by_task.get(task or "", 0) - self.before_rewrite.get(task or "", 0)

    def add(self, usd: float, agent: str, task: str | None, role: str, model: str, seconds: float) -> None:
        for sums, name in ((self.by_agent, agent), (self.by_task, task), (self.by_role, role), (self.by_model, model)):
            if name:
                sums[name] += usd
        minute = int(seconds // 60)
        so_far = self._minutes.pop()[1] if self._minutes and self._minutes[-1][0] == minute else 0
        self._minutes.append((minute, so_far + usd))

    def burn_rate(self, seconds: float) -> float:
        """Dollars an hour, over the last minutes of running time."""
        first = max(0, int(seconds // 60) - BURN_MINUTES)
        return 3600 * sum(usd for minute, usd in self._minutes if minute >= first) / max(1, seconds - 60 * first)
