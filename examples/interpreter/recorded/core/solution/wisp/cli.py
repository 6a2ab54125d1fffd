"""The command line: run one file and report its error."""

import sys

from wisp import features
from wisp.errors import WispError
from wisp.parser import Parser
from wisp.runtime import PRELUDE, Scope
from wisp.values import show


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print("usage: python3 -m wisp FILE", file=sys.stderr)
        return 2
    try:
        with open(arguments[0], encoding="utf-8-sig") as file:
            source = file.read()
    except (OSError, UnicodeDecodeError) as error:
        print(f"error: cannot read {arguments[0]}: {error}", file=sys.stderr)
        return 2

    features.load()
    sys.setrecursionlimit(5000)
    try:
        Parser(source).program()(Scope(PRELUDE))
    except WispError as error:
        sys.stdout.flush()
        print(f"error: line {error.line}: {show(error.value)}", file=sys.stderr)
        return 1
    return 0
