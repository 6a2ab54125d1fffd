"""`State` as it was, with all of its fields side by side."""

from copy import copy
from dataclasses import fields
from inspect import Parameter, Signature
from typing import Any

from orchestrator._deprecated.members import Alias, warn
from orchestrator._deprecated.table import STATE_FIELDS
from orchestrator.journal.events import Paused
from orchestrator.journal.outages import Outage, Outages, first_to_end


def add_old_fields(kind: Any) -> None:
    todays, initialise = [field.name for field in fields(kind)], kind.__init__
    for old, new in STATE_FIELDS.items():
        if old not in todays:
            setattr(kind, old, Alias(f"State.{old}", new) if new else _OfTheOutage(old))

    def with_old_fields(self: Any, *given: Any, **named: Any) -> None:
        named |= dict(zip(list(STATE_FIELDS)[: len(given)], given, strict=True))
        old = {name: named.pop(name) for name in STATE_FIELDS if name in named and name not in todays}
        initialise(self, **named)
        for name, value in old.items():
            part = (STATE_FIELDS[name] or "outages").partition(".")[0]
            setattr(self, part, copy(getattr(self, part)))  # after `dataclasses.replace`, another state has it too
            setattr(self, name, value)

    shown = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=...)
        for name in (*STATE_FIELDS, *(name for name in todays if name not in STATE_FIELDS))
    ]
    kind.__init__ = with_old_fields
    kind.__init__.__signature__ = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *shown])


class _OfTheOutage:
    """There was one outage, for the whole team. Now each endpoint has its own, and this reads the first to end."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, state: Any, owner: type) -> Any:
        if state is None:
            return self
        warn(f"State.{self._name}", "outages.by_endpoint")
        outage = first_to_end(state.outages.by_endpoint.values())
        return getattr(outage, self._name) if outage else None if self._name == "pause" else False

    def __set__(self, state: Any, value: Paused | bool | None) -> None:
        warn(f"State.{self._name}", "outages.by_endpoint")
        if self._name == "pause":
            state.outages = Outages(by_endpoint={value.endpoint: Outage(value)} if isinstance(value, Paused) else {})
        else:
            state.outages.by_endpoint = {
                endpoint: Outage(**vars(outage) | {self._name: value})
                for endpoint, outage in state.outages.by_endpoint.items()
            }
