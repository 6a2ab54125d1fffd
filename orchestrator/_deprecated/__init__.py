"""Keeps the names of release ee9f93e working. Nothing else in swarm uses this package.

`table.py` lists what was renamed, and `imported.txt` what each module passed on from others. What changed its shape
has an adapter in `state.py`, `supervisor.py`, `gate.py` or `functions.py`.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from orchestrator._deprecated.table import MODULES

PREFIX = "orchestrator."


class _Finder:
    """Serves the modules that have moved, and adds the old names to the others as each is loaded."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        short = name.removeprefix(PREFIX)
        if short == name or name.startswith(__name__):
            return None
        from orchestrator._deprecated.loaders import MovedModuleLoader, PatchingLoader

        if short in MODULES:
            return ModuleSpec(name, MovedModuleLoader())
        if (
            (spec := PathFinder.find_spec(name, path, target))
            and spec.origin
            and isinstance(spec.loader, SourceFileLoader)
        ):
            spec.loader = PatchingLoader(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder)
