"""Keeps the names of release ee9f93e working. Nothing else in swarm uses this package.

`table.py` lists what was renamed. What changed its shape has an adapter in `state.py`, `supervisor.py` or
`functions.py`.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from orchestrator._deprecated.table import MEMBERS, MODULES, NAMES

PREFIX = "orchestrator."


class _Finder:
    """Serves the modules that have moved, and adds the old names to the others as each is loaded."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        short = name.removeprefix(PREFIX)
        if short == name or not (short in MODULES or short in NAMES or short in MEMBERS):
            return None
        from orchestrator._deprecated.loaders import MovedModuleLoader, PatchingLoader

        if short in MODULES:
            return ModuleSpec(name, MovedModuleLoader())
        if (spec := PathFinder.find_spec(name, path, target)) and spec.origin:
            spec.loader = PatchingLoader(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder)
