"""The file of `run --each`: a bash command on each line."""

import codecs
import io
import os
import sys
from typing import NamedTuple

from native_spec_grammar.limits import MAX_ARRAY_TASKS

from ..client.describe.command import check_text
from ..errors import InvalidArgumentException

MAX_SIZE = 256 * 1024 * 1024  # bytes


class Line(NamedTuple):
    number: int
    text: str


def read_commands(path: str) -> list[Line]:
    """Blank lines and comments are passed over. Any of the three line ends will do."""
    name = "stdin" if path == "-" else path
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise InvalidArgumentException(f"cannot read {name}: {error.strerror}") from None
    if b"\0" in data:
        raise InvalidArgumentException(
            f"{name} is not plain text: it holds NUL bytes. If it is UTF-16, save it as UTF-8"
        )
    if len(data) > MAX_SIZE:
        raise InvalidArgumentException(f"{name} is larger than the limit of {MAX_SIZE:,} bytes")
    lines = []
    for number, raw in enumerate(io.TextIOWrapper(io.BytesIO(data), "latin-1"), 1):  # bytes, with any line end
        text = os.fsdecode(raw.encode("latin-1").removeprefix(codecs.BOM_UTF8).rstrip(b"\n"))
        if not text.strip() or text.lstrip().startswith("#"):
            continue
        if (len(text) - len(text.rstrip("\\"))) % 2:
            raise InvalidArgumentException(f"{name}:{number} ends with a backslash, but each command must be one line")
        lines.append(Line(number, check_text(f"{name}:{number}", text)))
        if len(lines) > MAX_ARRAY_TASKS:
            raise InvalidArgumentException(f"{name} has more than {MAX_ARRAY_TASKS:,} commands, which is the limit")
    return lines
