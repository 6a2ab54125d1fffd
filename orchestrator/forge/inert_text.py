"""Makes an agent's or an outsider's text safe in a pull request's title or body."""

import re

from orchestrator.text import printable

_ZERO_WIDTH_SPACE = "\u200b"

# The places where the text is broken. Markdown's escapes would show in a title, and forges find references after
# undoing them.
_BREAKS = re.compile(
    r"""
      (?<=@)                                        # a mention
    | (?<=\#)(?=[^\s\#]) | (?<=!)(?=\d) | (?<=\bGH-)(?=\d)  # a reference, whichever keyword is set to close it
    | (?<=<)(?=\S)                                  # HTML
    | (?<=&)(?=\#|\w+;)                             # an entity, which could spell any of these
    | (?<=!)(?=\[)                                  # an image
    | (?<!\S)(?=/[a-z])                             # a quick action
    | (?<!`)(?=```) | (?<!~)(?=~~~) | (?<!\$)(?=\$\$) | (?<!>)(?=>>>)  # a block, which could swallow what follows
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A URL or a Jira key is left whole, to be of use. The keyword before it is broken instead.
_KEYWORD = re.compile(
    r"""(?<![a-z]) (?:clos|fix|resolv|implement|reopen) (?:e|es|ed|s|ing)?
    (?= [\W_]++ (?:issues?[\W_]++)? (?:https?:|www\.|\w{1,40}-\d) | :?\s*+(?:issues?\s++)?\[ )""",
    re.IGNORECASE | re.VERBOSE,
)


def inert(text: str) -> str:
    """The text reads the same, but mentions nobody, closes nothing, runs no quick action and has no HTML or image."""
    plain = printable(text).replace(_ZERO_WIDTH_SPACE, "")
    plain = _KEYWORD.sub(lambda word: word[0][0] + _ZERO_WIDTH_SPACE + word[0][1:], plain)
    return _BREAKS.sub(_ZERO_WIDTH_SPACE, plain)
