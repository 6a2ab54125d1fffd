"""Type aliases. Importing `typing` would double the start-up time, so only checkers see their real meaning."""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, TypeAlias

    from wisp.runtime import Scope

    Value: TypeAlias = Any
    Code: TypeAlias = Callable[[Scope], Value]
    Action: TypeAlias = Callable[..., Any]
    Scopes: TypeAlias = Iterable[Scope]
else:
    Value = Code = Action = Scopes = object
