"""The one error that the grammar raises."""

import re

_CONTEXT = 60  # characters shown on each side of the fault
_EXPORT = re.compile(r"""(--export[=\s][^=]{0,200}=)((?:"[^"]*"|'[^']*'|\S)*)""")


class SpecError(ValueError):
    """What is wrong with a specification, and where: `text[start:end]` is at fault."""

    def __init__(self, problem: str, text: str, start: int, end: int) -> None:
        super().__init__(problem, text, start, end)
        self.problem, self.text, self.start, self.end = problem, text, start, end

    def __str__(self) -> str:
        # Errors end up in logs, and exported values may be secrets.
        text = _EXPORT.sub(lambda found: found[1] + "*" * len(found[2]), self.text)
        first, end = max(0, self.start - _CONTEXT), min(self.end, self.start + _CONTEXT)
        excerpt = "".join(char if char.isprintable() else " " for char in text[first : end + _CONTEXT])
        pointer = " " * (self.start - first) + "^" * max(1, end - self.start)
        return f"{self.problem}\n  {excerpt}\n  {pointer}"


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= _CONTEXT else text[:_CONTEXT] + "...")
