"""The `unpack` statement."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import Scope
from wisp.values import expect


@statement("unpack")
def unpack(parser: Parser) -> Code:
    parser.require("[")
    names = parser.items(parser.name, "]")
    parser.require("=")
    source = parser.expression()

    def run(scope: Scope) -> None:
        items = expect(source(scope), "unpacked value", list)
        if len(items) != len(names):
            raise WispError(f"cannot unpack {len(items)} items into {len(names)} names")
        scope.names.update(zip(names, items, strict=True))

    return run
