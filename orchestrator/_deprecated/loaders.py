"""Puts the table into effect, for modules and for the names in them."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from orchestrator._deprecated import PREFIX
from orchestrator._deprecated.members import add_old_members, warn
from orchestrator._deprecated.table import MEMBERS, MODULES, NAMES

if TYPE_CHECKING:
    from importlib.abc import Loader  # slow to import
else:
    Loader = object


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
            setattr(*_home_of(self.__name__, name), value)

    def __delattr__(self, name: str) -> None:
        delattr(*_home_of(self.__name__, name))

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return {name: getattr(self, name, None) for name in dir(self)}

    def __dir__(self) -> list[str]:
        return sorted({*dir(_successor(self.__name__)), *NAMES.get(self.__name__.removeprefix(PREFIX), ())})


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
        if short in NAMES:
            vars(module).update(__getattr__=partial(_old_name, self.name))
        for path, renames in MEMBERS.get(short, {}).items():
            add_old_members(module, path, renames)
        if short == "journal.state":
            import_module(f"{__package__}.state").add_old_fields(module.State)


def _old_name(module: str, name: str) -> Any:
    names = NAMES[module.removeprefix(PREFIX)]
    if name == "__all__":  # for `import *`
        return [name for name in (*vars(sys.modules[module]), *names) if not name.startswith("_")]
    if name not in names:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, new = _home_of(module, name)
    warn(f"{module}.{name}", f"{home.__name__}.{new}")
    return getattr(home, new)


def _home_of(module: str, name: str) -> tuple[ModuleType, str]:
    home, _, new = NAMES.get(module.removeprefix(PREFIX), {}).get(name, name).rpartition(".")
    return import_module(PREFIX + home) if home else _successor(module), new


def _successor(module: str) -> ModuleType:
    short = module.removeprefix(PREFIX)
    return import_module(PREFIX + MODULES.get(short, short))
