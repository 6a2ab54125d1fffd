"""Reads diagnostics that are printed as text."""

import re

from test_harness.diagnostics.reading import Message, Reading

_SEVERITY = r"(?:fatal )?(?:error|warning|note)\b"
#: Each gives a path, a line, a column and the text.
_ONE_LINE = re.compile(
    "|".join(
        (
            r"(?:vet: )?(\S[^:]*):(\d{1,9})(?::(\d{1,9}))?(?::\d+:\d+)?:(?: |(?=[A-Za-z]))(.*)",  # gcc, mypy, go
            r" *(\S[^:]*):(\d{1,9}):(\d{1,9}) - (.*)",  # pyright, tsc --pretty
            rf"(\S[^:]*)\((\d{{1,9}})(?:,(\d{{1,9}}))?(?:,\d+,\d+)?\): ({_SEVERITY}.*)",  # tsc, MSBuild
            r"\[(?:ERROR|WARNING)\] (\S[^:]*):\[(\d{1,9})(?:,(\d{1,9}))?\] (.*)",  # Maven
            rf"(\S[^:]*)()(): ({_SEVERITY}.*)",  # about a whole file
        )
    )
)
_ARROW = re.compile(r" *--> (\S[^:]*):(\d{1,9}):(\d{1,9})")  # below the text: rustc, ruff
_UNDER_A_PATH = re.compile(r" +(\d{1,9}):(\d{1,9}) +(error|warning) +(.*)")  # ESLint
_FOLDER = re.compile(r"\w*(?:make|ninja)(?:\[\d+\])?: (Entering|Leaving) directory [`'\u2018](.*)['\u2019]")
#: A note belongs to the message before it, and may point into a file that is without fault.
_NOTE = re.compile(r"(?:note|help|info|information|remark)\b|\s")
_STOP = re.compile(
    r"Traceback \(most recent call last\):|panic: |thread '.*' panicked at |fatal error: |Killed$|Segmentation fault"
    r"|vet: |error: could not compile |g?make(?:\[\d+\])?: \*\*\* .*Stop\.$|ninja: build stopped"
    r"|\S.*(?:errors prevented further checking|INTERNAL ERROR|internal compiler error|Skipping most remaining errors"
    r"|only showing the first \d+|\berror TS1[01]\d\d:)"
)
#: Code that is quoted beside a gutter. It can hold any text, and is most of some tools' output.
_QUOTED = re.compile(r"\n *\d* [|+-](?: .*)?(?=\n)")
_LONGEST = 2000


def read_text(text: str, reading: Reading) -> None:
    """Anything that looks like a diagnostic is taken. Only those whose path is a file of the project will count."""
    above, heading, folders = "", "", [""]
    for line in filter(None, _QUOTED.sub("", text).split("\n")):
        line = line[:_LONGEST].rstrip()
        if not reading.stop and _STOP.match(line):
            reading.stop = line
        if found := _ARROW.fullmatch(line):
            path, number, column, said = *found.groups(), above
        elif found := _UNDER_A_PATH.fullmatch(line):
            path, number, column, said = heading, found[1], found[2], f"{found[3]}: {found[4]}"
        elif found := _ONE_LINE.fullmatch(line):
            end = found.lastindex or 0
            path, number, column, said = found.groups()[end - 4 : end]
            said = f"warning: {said}" if line.startswith("[WARNING]") else said
        else:
            said = ""
            if found := _FOLDER.fullmatch(line):
                folders = [*folders, found[2]] if found[1] == "Entering" else folders[:-1] or [""]
        if said and not _NOTE.match(said):
            reading.messages.append(Message(path, int(number or 0), int(column or 0), said, folders[-1]))
        above, heading = line, line if line[:1].strip() else heading
