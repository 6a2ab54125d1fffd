"""Line and block comments."""

from wisp.errors import WispError
from wisp.lexer import Lexeme, reader


@reader("#")
def read_comment(source: str, start: int) -> Lexeme:
    if source.startswith("#[", start):
        end = source.find("]#", start + 2)
        if end < 0:
            raise WispError("unterminated comment")
        return "SPACE", None, end + 2
    end = source.find("\n", start)
    return "SPACE", None, len(source) if end < 0 else end
