"""The one error that the grammar raises."""

import re

_CONTEXT_CHARACTERS = 60  # shown on each side of the fault
_EXPORT = re.compile(r"""(--export[=\s][^=]{0,200}=)((?:"[^"]*"|'[^']*'|\S)*)""")


class SpecError(ValueError):
    """What is wrong with a specification, and where: `text[start:end]` is at fault."""

    def __init__(self, problem: str, text: str, start: int, end: int) -> None:
        super().__init__(problem, text, start, end)
        self.problem = problem
        self.text = text
        self.start = start
        self.end = end

    def __str__(self) -> str:
        # Errors end up in logs, and exported values may be secrets.
        text = _EXPORT.sub(_mask_values, self.text)
        marked_end = min(self.end, self.start + _CONTEXT_CHARACTERS)
        shown_start = max(0, self.start - _CONTEXT_CHARACTERS)
        shown_end = marked_end + _CONTEXT_CHARACTERS
        excerpt = "".join(char if char.isprintable() else " " for char in text[shown_start:shown_end])
        indent = " " * (self.start - shown_start)
        marks = "^" * max(1, marked_end - self.start)
        return f"{self.problem}\n  {excerpt}\n  {indent}{marks}"


def _mask_values(export: re.Match[str]) -> str:
    up_to_first_value, rest = export.groups()
    return up_to_first_value + "*" * len(rest)


def quoted(text: str) -> str:
    """Quote a user's text, cut short enough for a message."""
    if len(text) > _CONTEXT_CHARACTERS:
        text = text[:_CONTEXT_CHARACTERS] + "..."
    return repr(text)
