"""The language's features, one to a module. Each registers itself when it is imported."""

from posix import listdir  # `os` has the same function, and would add a tenth to the start-up time.


def load() -> None:
    for file in sorted(listdir(__path__[0])):
        if file.endswith(".py") and not file.startswith(("_", ".")):
            __import__(f"{__name__}.{file.removesuffix('.py')}")
