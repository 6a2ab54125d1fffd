"""Puts the table into effect, for modules and for the names in them."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from orchestrator._deprecated import PREFIX
from orchestrator._deprecated.imported import imported_by
from orchestrator._deprecated.members import add_old_members, warn
from orchestrator._deprecated.table import MEMBERS, MODULES, NAMES

if TYPE_CHECKING:
    from importlib.abc import Loader  # slow to import
else:
    Loader = object


_patched: set[tuple[str, str]] = set()  # set through an old module, and so no longer equal to its origin


class _MovedModule(ModuleType):
    """Reads and writes go to wherever each name is now, so that a patched constant still has its effect."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in dir(self) if not name.startswith("_")]
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(*_home_of(self.__name__, name))

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("__"):
            super().__setattr__(name, value)
        else:
            home, new = _home_of(self.__name__, name)
            if home is _successor(self.__name__):
                _patched.add((self.__name__, name))
            setattr(home, new, value)

    def __delattr__(self, name: str) -> None:
        delattr(*_home_of(self.__name__, name))

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return {name: getattr(self, name, None) for name in dir(self)}

    def __dir__(self) -> list[str]:
        return sorted({*dir(_successor(self.__name__)), *_old_names(self.__name__)})


class MovedModuleLoader(Loader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        warn(module.__name__, _successor(module.__name__).__name__)

    def get_code(self, name: str) -> CodeType:
        """For `python -m`, which deployed manifests and images use."""
        successor = PREFIX + MODULES[name.removeprefix(PREFIX)]
        return compile(f"import runpy; runpy.run_module({successor!r}, run_name='__main__')", name, "exec")


class PatchingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        short = self.name.removeprefix(PREFIX)
        vars(module).setdefault("__getattr__", partial(_old_name, self.name))
        if "__all__" in vars(module):
            module.__all__.extend(name for name in _old_names(self.name) if name not in module.__all__)
        for path, renames in MEMBERS.get(short, {}).items():
            add_old_members(module, path, renames)
        if short == "journal.state":
            import_module(f"{__package__}.state").add_old_fields(module.State)
        if short == "gate.gate":
            import_module(f"{__package__}.gate").accept_old_runners(module.Gate)


def _old_name(module: str, name: str) -> Any:
    if name == "__all__" and (old := _old_names(module)):  # for `import *`
        return [name for name in (*vars(sys.modules[module]), *old) if not name.startswith("_")]
    if name.startswith("__") or name not in _old_names(module):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, new = _home_of(module, name)
    warn(f"{module}.{name}", f"{home.__name__}.{new}")
    return getattr(home, new)


def _old_names(module: str) -> list[str]:
    return [*NAMES.get(module.removeprefix(PREFIX), ()), *imported_by(module)]


def _home_of(module: str, name: str) -> tuple[ModuleType, str]:
    """Where what the release called `module.name` is now."""
    if listed := NAMES.get(module.removeprefix(PREFIX), {}).get(name):
        home, _, new = listed.rpartition(".")
        return import_module(PREFIX + home) if home else _successor(module), new
    successor = _successor(module)
    if name not in imported_by(module):
        return successor, name
    source, original = imported_by(module)[name]
    if original not in _old_names(source):
        __import__(_successor(source).__name__, fromlist=[original])  # loads it, if it is a module
    origin = _home_of(source, original)
    is_still_there = name in vars(successor) and vars(successor)[name] is getattr(*origin, None)
    return (successor, name) if is_still_there or (module, name) in _patched else origin


def _successor(module: str) -> ModuleType:
    moved = MODULES.get(module.removeprefix(PREFIX))
    return import_module(PREFIX + moved if moved else module)
