"""Lets a class or a function answer to the old names of its attributes and parameters."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Mapping
from enum import EnumType
from functools import reduce, wraps
from itertools import takewhile
from typing import Any, cast


def warn(old: str, new: str) -> None:
    """The warning points at the first caller outside this package."""
    frames = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    counted = (name for name in frames if not name.startswith("importlib._"))  # as `warnings` counts
    level = 1 + len(list(takewhile(lambda name: name.startswith((__package__, "importlib")), counted)))
    warnings.warn(f"{old} is now {new}. See swarm's docs/api.md", DeprecationWarning, stacklevel=level)


def add_old_members(module: object, path: str, renames: Mapping[str, str]) -> None:
    *outer, name = path.split(".")
    owner = reduce(getattr, outer, module)
    found = getattr(owner, name)
    if isinstance(found, EnumType):
        for old, new in renames.items():
            setattr(found, old, member := getattr(found, new))
            found._member_map_[old] = member
    elif not inspect.isfunction(found):
        for old in (old for old in renames if not old.endswith("=")):
            setattr(found, old, Alias(f"{name}.{old}", renames[old]))
        found.__init__ = _with_old_parameters(found.__init__, {old.rstrip("="): new for old, new in renames.items()})
    else:
        setattr(owner, name, _with_old_parameters(found, renames))


class Alias:
    """An attribute or a method that is now at a dotted path."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return getattr(owner, self._new, self)
        warn(self._old, self._new)
        return reduce(getattr, self._new.split("."), instance)

    def __set__(self, instance: object, value: object) -> None:
        warn(self._old, self._new)
        *outer, name = self._new.split(".")
        setattr(reduce(getattr, outer, instance), name, value)


def _with_old_parameters(function: Callable[..., Any], renames: Mapping[str, str]) -> Callable[..., Any]:
    """It takes both names. Its signature shows the old ones, for programs that bind their arguments by it."""
    signature = inspect.signature(function)
    if not (renames := {old: new for old, new in renames.items() if new in signature.parameters}):
        return function

    def translated(named: dict[str, Any]) -> dict[str, Any]:
        for old in renames.keys() & named.keys():
            warn(f"{function.__qualname__}({old}=)", f"{renames[old]}=")
            named[renames[old]] = named.pop(old)  # `dataclasses.replace` passes both
        return named

    @wraps(function)
    def call(*given: Any, **named: Any) -> Any:
        return function(*given, **translated(named))

    @wraps(function)
    async def call_async(*given: Any, **named: Any) -> Any:
        return await function(*given, **translated(named))

    wrapper: Any = call_async if inspect.iscoroutinefunction(function) else call
    olds = {new: old for old, new in renames.items()}
    shown = [parameter.replace(name=olds.get(name, name)) for name, parameter in signature.parameters.items()]
    wrapper.__signature__ = signature.replace(parameters=shown)
    return cast(Callable[..., Any], wrapper)
