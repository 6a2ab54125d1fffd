"""What running code needs: scopes, assignable places, statement sequences, loops and operator dispatch."""

from wisp.errors import WispError
from wisp.hints import Action, Code, Scopes, Value
from wisp.values import type_name


class Scope:
    def __init__(self, parent: "Scope | None", names: dict[str, Value] | None = None) -> None:
        self.parent = parent
        self.names = names or {}

    def holder(self, name: str) -> dict[str, Value]:
        """The names of the nearest scope that defines this one."""
        scope: Scope | None = self
        while scope:
            if name in scope.names:
                return scope.names
            scope = scope.parent
        raise WispError(f"undefined name '{name}'")


PRELUDE = Scope(None)


class Place:
    """Code that can also be assigned to. `locate(scope)` returns a container and a key in it."""

    def __init__(self, locate: Code) -> None:
        self.locate = locate

    def __call__(self, scope: Scope) -> Value:
        return self.read(*self.locate(scope))

    @staticmethod
    def read(container: Value, key: Value) -> Value:
        try:
            return container[key]
        except KeyError:
            raise WispError(f"missing key '{key}'") from None

    @staticmethod
    def write(container: Value, key: Value, value: Value) -> Value:
        if isinstance(key, slice):
            raise WispError("cannot change a slice")
        if not isinstance(container, list | dict):
            raise WispError(f"cannot change a {type_name(container)}")
        container[key] = value
        return value


def sequence(statements: list[tuple[int, Code]]) -> Code:
    """Run statements in order, and give an error the line of the innermost one."""

    def run(scope: Scope) -> None:
        for line, code in statements:
            try:
                code(scope)
            except WispError as error:
                error.line = error.line or line
                raise
            except RecursionError:
                raise WispError("too much recursion", line) from None
            except OverflowError:
                raise WispError("number too large", line) from None

    return run


class Break(Exception):
    """Leaves the innermost loop."""


class Continue(Exception):
    """Starts the innermost loop's next round."""


def loop(body: Code, rounds: Scopes) -> None:
    for scope in rounds:
        try:
            body(scope)
        except Break:
            break
        except Continue:
            continue


OPERATIONS: dict[tuple[str, type, type], Action] = {}


def overload(symbol: str, lefts: tuple[type, ...], rights: tuple[type, ...], action: Action) -> None:
    """Give a binary operator its meaning for these types of operand."""
    for left in lefts:
        for right in rights:
            OPERATIONS[symbol, left, right] = action


def operate(symbol: str, a: Value, b: Value) -> Value:
    action = OPERATIONS.get((symbol, type(a), type(b)))
    if action is None:
        raise WispError(f"cannot apply {symbol} to {type_name(a)} and {type_name(b)}")
    return action(a, b)
