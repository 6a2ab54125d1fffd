"""What holds for every value: its type's name, its truth, equality and how it prints."""

from wisp.errors import WispError
from wisp.hints import Action, Value


class Function:
    def __init__(self, name: str, arity: int, body: Action) -> None:
        self.name = name
        self.arity = arity
        self.body = body

    def __call__(self, *arguments: Value) -> Value:
        if len(arguments) != self.arity:
            noun = "argument" if self.arity == 1 else "arguments"
            raise WispError(f"{self.name} takes {self.arity} {noun}, got {len(arguments)}")
        return self.body(*arguments)


NUMBERS = (int, float)
TYPE_NAMES = {
    type(None): "nil",
    bool: "bool",
    int: "int",
    float: "float",
    str: "string",
    list: "list",
    dict: "map",
    range: "range",
    Function: "function",
}


def type_name(value: Value) -> str:
    return TYPE_NAMES[type(value)]


def truthy(value: Value) -> bool:
    return value is not None and value is not False


def equal(a: Value, b: Value) -> bool:
    if type(a) is not type(b):
        return type(a) in NUMBERS and type(b) in NUMBERS and bool(a == b)
    if isinstance(a, list):
        return len(a) == len(b) and all(map(equal, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(equal(a[key], b[key]) for key in a)
    return bool(a == b)


def expect(value: Value, what: str, *types: type) -> Value:
    """Return the value if it has one of the types. A bool is not an int here."""
    if type(value) not in types:
        wanted = " or ".join(TYPE_NAMES[kind] for kind in types)
        raise WispError(f"{what} must be {wanted}, got {type_name(value)}")
    return value


def map_key(value: Value) -> Value:
    return expect(value, "map key", str, int)


def show(value: Value) -> str:
    match value:
        case None:
            return "nil"
        case bool():
            return "true" if value else "false"
        case list():
            return "[" + ", ".join(map(_show_item, value)) + "]"
        case dict():
            return "{" + ", ".join(f"{_show_item(key)}: {_show_item(item)}" for key, item in value.items()) + "}"
        case range():
            return f"{value.start}..{value.stop}"
        case Function():
            return f"<fn {value.name}>"
    return str(value)


def _show_item(value: Value) -> str:
    return f'"{value}"' if isinstance(value, str) else show(value)
