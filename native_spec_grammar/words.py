"""Split a specification into words, with a shell's quoting and none of its expansions."""

import re
from typing import NamedTuple

from .errors import SpecError
from .limits import MAX_LENGTH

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
_QUOTING = re.compile(r"""['"\\\ufeff]""")
_PLAIN_WORD = re.compile(r"\S+")


class Word(NamedTuple):
    """A word without its quotes, and where it starts and ends in the specification."""

    text: str
    start: int
    end: int


def split(text: str) -> list[Word]:
    """Split text into words. Raises SpecError if it is too long, holds a NUL or leaves a quote open."""
    if len(text) > MAX_LENGTH:
        problem = f"the specification has {len(text):,} characters; the limit is {MAX_LENGTH:,}"
        raise SpecError(problem, text[: MAX_LENGTH + 1], MAX_LENGTH, MAX_LENGTH + 1)
    if "\0" in text:
        position = text.index("\0")
        raise SpecError("a NUL character cannot be passed to Slurm", text, position, position + 1)
    if _QUOTING.search(text):
        return _split_quoted(text)
    return [Word(found[0], *found.span()) for found in _PLAIN_WORD.finditer(text)]


def _split_quoted(text: str) -> list[Word]:
    words = []
    pieces: list[str] = []  # of the word being read
    start = 0
    for found in _PIECE.finditer(text):
        kind = found.lastgroup or ""
        if kind == "unclosed":
            raise SpecError(_unclosed_problem(found[0]), text, found.start(), len(text))
        if kind == "blank":
            if pieces:
                words.append(Word("".join(pieces), start, found.start()))
            pieces = []
        elif kind != "continuation":
            if not pieces:
                start = found.start()
            piece = found[kind]
            if kind == "double":
                piece = _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", piece)
            pieces.append(piece)
    if pieces:
        words.append(Word("".join(pieces), start, len(text)))
    return words


def _unclosed_problem(character: str) -> str:
    if character == "\\":
        return "a backslash ends the text"
    return f"the quote {character} is never closed"
