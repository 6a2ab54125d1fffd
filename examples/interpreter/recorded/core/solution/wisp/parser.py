"""A Pratt parser that compiles straight to closures: each piece of `Code` takes a scope and returns a value."""

from wisp.errors import WispError
from wisp.grammar import INFIXES, POWERS, PREFIXES, STATEMENTS
from wisp.hints import Action, Code, Value
from wisp.lexer import Token, reserve, tokenize
from wisp.runtime import sequence

reserve("{", "}", ",", ";")


class Parser:
    def __init__(self, source: str, line: int = 1) -> None:
        self._ahead = tokenize(source, line)[::-1]
        self.last = self.next  # The token most recently taken.
        self.enclosing: list[str] = []  # "loop" and "function", outermost first.

    @property
    def next(self) -> Token:
        return self._ahead[-1]

    def take(self) -> Token:
        self.last = self._ahead.pop() if len(self._ahead) > 1 else self.next
        return self.last

    def accept(self, kind: str) -> Token | None:
        return self.take() if self.next.kind == kind else None

    def require(self, kind: str) -> Token:
        if self.next.kind != kind:
            raise self.expected("a name" if kind == "NAME" else f"'{kind}'")
        return self.take()

    def expected(self, what: str) -> WispError:
        return WispError(f"expected {what}, got {self.next}", self.next.line)

    def name(self) -> str:
        return self.require("NAME").text

    def skip_newlines(self) -> None:
        while self.accept("NEWLINE"):
            pass

    def at_statement_end(self) -> bool:
        return self.next.kind in ("NEWLINE", ";", "}", "END")

    def expression(self, power: int = 0) -> Code:
        """Parse an expression whose operators all bind tighter than `power`."""
        self.skip_newlines()
        if self.next.kind not in PREFIXES:
            raise self.expected("an expression")
        code: Code = PREFIXES[self.take().kind](self)
        while POWERS.get(self.next.kind, 0) > power:
            code = INFIXES[self.take().kind](self, code)
        return code

    def items(self, item: Action, closer: str) -> list[Value]:
        """Parse `item, item, ...` and the closing bracket."""
        found = []
        self.skip_newlines()
        while self.next.kind != closer:
            found.append(item())
            self.skip_newlines()
            if not self.accept(","):
                break
            self.skip_newlines()
        self.require(closer)
        return found

    def block(self, body_of: str | None = None) -> Code:
        """Parse `{ statements }`. The code runs in the scope it is given, so callers make a new one."""
        outer = self.enclosing
        self.enclosing = [*outer, body_of] if body_of else outer
        self.require("{")
        code = self._statements("}")
        self.require("}")
        self.enclosing = outer
        return code

    def program(self) -> Code:
        return self._statements("END")

    def _statements(self, closer: str) -> Code:
        statements = []
        while self.next.kind not in (closer, "END"):
            if self.accept("NEWLINE") or self.accept(";"):
                continue
            line = self.next.line
            code = STATEMENTS[self.take().kind](self) if self.next.kind in STATEMENTS else self.expression()
            statements.append((line, code))
            if not self.at_statement_end():
                raise self.expected("end of statement")
        return sequence(statements)
