"""What all value types share."""

from collections.abc import Callable

import attrs

NUMBER = r"[0-9]{1,18}"  # ASCII only, and short enough for int() to be cheap
RANGE = rf"(?P<first>{NUMBER})(?:-(?P<last>{NUMBER})(?::(?P<step>{NUMBER}))?)?"  # FIRST[-LAST[:STEP]]


@attrs.frozen
class Kind:
    """A type of option value, with the function that reads it and a description of what that expects.

    `str(read(text))` is again valid text for sbatch.
    `read` raises ValueError, with a message only if it has more to say than `expects`.
    It returns None for a value that means "not set".
    """

    expects: str
    read: Callable[[str], object]


@attrs.frozen
class Spelled:
    """A structured value that keeps its spelling, so that Slurm receives what the user wrote."""

    text: str

    def __str__(self) -> str:
        return self.text
