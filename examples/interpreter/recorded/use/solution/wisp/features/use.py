"""The `use` statement."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code, Value
from wisp.parser import Parser


@statement("use")
def use(parser: Parser) -> Code:
    name = parser.name()
    return lambda scope: scope.names.update(exports(name))


def exports(name: str) -> Value:
    try:
        return __import__(f"wisp.library.{name}", fromlist=["EXPORTS"]).EXPORTS
    except (ModuleNotFoundError, AttributeError):
        raise WispError(f"no library '{name}'") from None
