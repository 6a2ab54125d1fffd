"""`break` and `continue`."""

from wisp.errors import WispError
from wisp.grammar import statement
from wisp.hints import Code
from wisp.parser import Parser
from wisp.runtime import Break, Continue, Scope


@statement("break")
@statement("continue")
def jump(parser: Parser) -> Code:
    keyword = parser.last
    if parser.enclosing[-1:] != ["loop"]:
        raise WispError(f"{keyword.text} outside a loop", keyword.line)
    signal = Break if keyword.text == "break" else Continue

    def run(scope: Scope) -> None:
        raise signal

    return run
