"""Split a specification into words, with a shell's quoting and none of its expansions."""

import re

from .errors import SpecError
from .limits import MAX_LENGTH

Word = tuple[str, int, int]  # its text without quotes, and where it starts and ends

_PIECE = re.compile(
    r"""(?P<blank>[\s\ufeff]+)
      | (?P<plain>[^\s\ufeff'"\\]+)
      | (?P<continuation>\\\r?\n)
      | \\(?P<escaped>.)
      | '(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\]|\\.)*)"
      | (?P<unclosed>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\(?:\r?\n|([\\"$`]))')
_NEEDS_CARE = re.compile(r"""['"\\\ufeff]""")
_PLAIN_WORD = re.compile(r"\S+")


def split(text: str) -> list[Word]:
    if len(text) > MAX_LENGTH:
        problem = f"the specification has {len(text):,} characters; the limit is {MAX_LENGTH:,}"
        raise SpecError(problem, text[: MAX_LENGTH + 1], MAX_LENGTH, MAX_LENGTH + 1)
    if (nul := text.find("\0")) >= 0:
        raise SpecError("a NUL character cannot be passed to Slurm", text, nul, nul + 1)
    if _NEEDS_CARE.search(text):
        return _split_quoted(text)
    return [(found[0], found.start(), found.end()) for found in _PLAIN_WORD.finditer(text)]


def _split_quoted(text: str) -> list[Word]:
    words: list[Word] = []
    pieces: list[str] = []
    start = 0
    for found in _PIECE.finditer(text):
        kind = found.lastgroup or ""
        if kind == "unclosed":
            problem = "a backslash ends the text" if found[0] == "\\" else f"the quote {found[0]} is never closed"
            raise SpecError(problem, text, found.start(), len(text))
        if kind == "blank":
            if pieces:
                words.append(("".join(pieces), start, found.start()))
            pieces = []
        elif kind != "continuation":
            if not pieces:
                start = found.start()
            pieces.append(_ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", found[kind]) if kind == "double" else found[kind])
    if pieces:
        words.append(("".join(pieces), start, len(text)))
    return words
