"""Lets a class or a function answer to the old names of its attributes and parameters."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Mapping
from enum import EnumType
from functools import reduce, wraps
from itertools import takewhile
from typing import Any, cast
from weakref import WeakSet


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
            found._member_map_[old], member._name_ = member, old
    elif not inspect.isfunction(found):
        attributes = {old: new for old, new in renames.items() if not old.endswith("=")}
        parameters = {old.rstrip("="): new for old, new in renames.items()}
        for old, new in attributes.items():
            setattr(found, old, Alias(f"{name}.{old}", new, inspect.getattr_static(found, new, None)))
        adapt_constructor(found, lambda kind: _with_old_parameters(kind.__init__, parameters))
        _call_old_overrides(found, attributes)
        _load_old_pickles(found, attributes)
    else:
        setattr(owner, name, _with_old_parameters(found, renames))


def adapt_constructor(kind: Any, adapted: Callable[[Any], Callable[..., None]]) -> None:
    """Also that of each dataclass below it. Such a one gets its own only after `__init_subclass__`, so on first use."""
    kind.__init__ = adapted(kind)
    if not hasattr(kind, "__dataclass_fields__"):
        return
    done: WeakSet[type] = WeakSet([kind])

    @wraps(kind.__init__)
    def new(subclass: Any, /, *given: Any, **named: Any) -> Any:
        for one in subclass.__mro__:
            if one not in done and issubclass(one, kind):
                if {"__dataclass_fields__", "__init__"} <= vars(one).keys() and _is_generated(one.__init__):
                    one.__init__ = adapted(one)
                done.add(one)
        return object.__new__(subclass)

    kind.__new__ = staticmethod(new)


def _is_generated(function: Callable[..., None]) -> bool:
    return getattr(getattr(function, "__code__", None), "co_filename", "") == "<string>"


def _call_old_overrides(kind: Any, renames: Mapping[str, str]) -> None:
    """A subclass that overrides a method by its old name overrides the new one too."""

    def init_subclass(subclass: Any, /, **options: Any) -> None:
        super(kind, subclass).__init_subclass__(**options)
        for old, new in renames.items():
            nearest = next(vars(base) for base in subclass.__mro__ if {old, new} & vars(base).keys())
            if _is_method(vars(kind).get(new)) and new not in nearest:
                setattr(subclass, new, nearest[old])

    kind.__init_subclass__ = classmethod(init_subclass)


def _is_method(member: object) -> bool:
    return inspect.isfunction(member) or isinstance(member, property)


def _load_old_pickles(kind: Any, renames: Mapping[str, str]) -> None:
    def set_state(self: Any, stored: dict[str, Any]) -> None:
        vars(self).update({renames.get(name, name): value for name, value in stored.items()})

    if renames and hasattr(kind, "__dataclass_fields__"):
        kind.__setstate__ = set_state


class Alias:
    """An attribute or a method that is now at a dotted path. `member` is what its class holds there, if anything."""

    def __init__(self, old: str, new: str, member: Any = None) -> None:
        self._old, self._new, self._member = old, new, member

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return getattr(owner, self._new, self)
        warn(self._old, self._new)
        if _is_method(self._member) and inspect.getattr_static(instance, self._old.partition(".")[2]) is not self:
            return self._member.__get__(instance, owner)  # by `super()`, and the new name leads back to the override
        return reduce(getattr, self._new.split("."), instance)

    def __set__(self, instance: object, value: object) -> None:
        warn(self._old, self._new)
        *outer, name = self._new.split(".")
        setattr(reduce(getattr, outer, instance), name, value)


def _with_old_parameters(function: Callable[..., Any], renames: Mapping[str, str]) -> Callable[..., Any]:
    """It takes both names. Its signature shows the old ones, for programs that bind their arguments by it."""
    taken = (signature := inspect.signature(function)).parameters
    if not (renames := {old: new for old, new in renames.items() if new in taken and old not in taken}):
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
