"""`map.name`, for reading and for assignment."""

from wisp.grammar import Power, infix
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import Place
from wisp.values import expect


@infix(".", Power.POSTFIX)
def field(parser: Parser, owner: Code) -> Code:
    name = parser.name()
    return Place(lambda scope: (expect(owner(scope), f"owner of .{name}", dict), name))
