"""`State` as it was, with all of its fields side by side."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import fields
from inspect import Parameter, Signature
from typing import Any

from orchestrator._deprecated.members import Alias, adapt_constructor, warn
from orchestrator._deprecated.table import STATE_FIELDS
from orchestrator.journal.events import OutageStarted
from orchestrator.journal.outages import Outage, Outages, first_to_end

# The parts that hold what were fields of the state itself. A copy that shared one would change with its original.
_PARTS = {new.partition(".")[0] for new in STATE_FIELDS.values() if new and "." in new}


def add_old_fields(kind: Any) -> None:
    todays = [field.name for field in fields(kind)]
    for old, new in STATE_FIELDS.items():
        if old not in todays:
            setattr(kind, old, Alias(f"State.{old}", new) if new else _OfTheOutage(old))

    def set_state(self: Any, stored: dict[str, Any]) -> None:
        """For `copy` and `pickle`. What the release pickled has the flat fields."""
        if "git" not in stored:
            kind.__init__(self, **{name: value for name, value in stored.items() if name in STATE_FIELDS})
            stored = {name: value for name, value in stored.items() if name not in STATE_FIELDS}
        vars(self).update(stored)
        _unshare(self)

    adapt_constructor(kind, lambda one: _with_old_fields(one, todays))
    kind.__setstate__ = set_state


def _with_old_fields(kind: Any, todays: list[str]) -> Callable[..., None]:
    initialise = kind.__init__
    positional = [*STATE_FIELDS, *(field.name for field in fields(kind) if field.name not in todays)]  # a subclass's

    def with_old_fields(self: Any, *given: Any, **named: Any) -> None:
        named |= dict(zip(positional[: len(given)], given, strict=True))
        old = {name: named.pop(name) for name in STATE_FIELDS if name in named and name not in todays}
        initialise(self, **named)
        _unshare(self)  # `dataclasses.replace` passes another state's parts
        for name, value in old.items():
            setattr(self, name, value)

    names = dict.fromkeys((*positional, *todays))
    shown = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=...) for name in names]
    signature = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *shown])
    vars(with_old_fields).update(__signature__=signature)
    return with_old_fields


def _unshare(state: Any) -> None:
    vars(state).update({part: copy(getattr(state, part)) for part in _PARTS}, outages=deepcopy(state.outages))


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

    def __set__(self, state: Any, value: OutageStarted | bool | None) -> None:
        warn(f"State.{self._name}", "outages.by_endpoint")
        if self._name == "pause":
            state.outages = Outages(
                by_endpoint={value.endpoint: Outage(value)} if isinstance(value, OutageStarted) else {}
            )
        else:
            state.outages.by_endpoint = {
                endpoint: Outage(**vars(outage) | {self._name: value})
                for endpoint, outage in state.outages.by_endpoint.items()
            }
