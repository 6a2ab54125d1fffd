"""Turns Python functions into Wisp functions, whose arguments are checked against the annotations."""

from wisp.hints import Action, Value
from wisp.values import Function, expect


def natives(*functions: Action) -> dict[str, Value]:
    """Map each function's name, less any trailing underscore, to its Wisp function."""
    return {function.name: function for function in map(_native, functions)}


def _native(function: Action) -> Function:
    name = function.__name__.rstrip("_")
    hints = [hint for parameter, hint in function.__annotations__.items() if parameter != "return"]

    def checked(*arguments: Value) -> Value:
        for position, (argument, hint) in enumerate(zip(arguments, hints, strict=True), 1):
            if hint is not Value:
                expect(argument, f"argument {position} of {name}", *_types(hint))
        return function(*arguments)

    return Function(name, len(hints), checked)


def _types(hint: Value) -> list[type]:
    if hasattr(hint, "__origin__"):  # list[Value]
        return [hint.__origin__]
    if hasattr(hint, "__args__"):  # int | float
        return [kind for member in hint.__args__ for kind in _types(member)]
    return [hint]
