"""Lists what a swarm can import, one name a line, with its parameters. `python public_names.py` prints the list."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module

PACKAGES = ("orchestrator", "test_harness")


def parameters(value):
    """Each in order, with `=` after one that has a default and `*` before those that must be named."""
    words = []
    for parameter in inspect.signature(value).parameters.values():
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        if parameter.kind is parameter.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        words.append(stars + parameter.name + "=" * (parameter.default is not parameter.empty))
    return words


def members(kind):
    """Its public methods, properties and fields, those that it inherits from our own classes among them."""
    names = set()
    for base in (base for base in kind.__mro__ if base.__module__.startswith(PACKAGES)):
        names |= {*vars(base), *vars(base).get("__annotations__", ())}
        if init := inspect.unwrap(vars(base).get("__init__")):
            names |= {name for name in init.__code__.co_names if re.search(rf"self\.{name}\b", _source_of(init))}
    return sorted(name for name in names if not name.startswith(("_", "model_")) or name == "model_for")


def _source_of(function):
    return inspect.getsource(function) if function.__code__.co_filename.endswith(".py") else ""


def _defined_in(module):
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield from (n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def _imported_by(module):
    """From the project itself."""
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith(PACKAGES)):
            yield from (alias.asname or alias.name for alias in node.names)


def _line(name, value):
    is_plain_class = inspect.isclass(value) and inspect.isfunction(value.__init__)
    is_plain_class = is_plain_class and not (hasattr(value, "model_fields") or hasattr(value, "__members__"))
    if inspect.isfunction(value) or inspect.ismethod(value) or (is_plain_class and not _is_protocol(value)):
        return f"{name}({' '.join(parameters(value))})"
    return name


def _is_protocol(kind):
    return "no_init" in kind.__init__.__name__


def listing():
    for package in map(import_module, PACKAGES):
        found = [info.name for info in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
        for module in (package, *(import_module(name) for name in found if not name.endswith("__main__"))):
            yield module.__name__
            if imported := sorted(_imported_by(module)):
                yield "  imports " + " ".join(imported)
            for name in dict.fromkeys(name for name in _defined_in(module) if not name.startswith("_")):
                if not hasattr(module, name):
                    continue
                yield "  " + _line(name, value := getattr(module, name))
                for member in members(value) if inspect.isclass(value) else ():
                    yield "    " + _line(member, inspect.getattr_static(value, member, None))


if __name__ == "__main__":
    print("\n".join(listing()))
