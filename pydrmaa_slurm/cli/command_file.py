"""Read the file of `run --each`, which has a bash command on each line."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from native_spec_grammar.limits import MAX_ARRAY_TASKS

from ..client.describe.command import check_text
from ..errors import InvalidArgumentException

_MAX_FILE_BYTES = 256 * 1024 * 1024


class Line(NamedTuple):
    """A command, and its line number from 1."""

    number: int
    text: str


def read_commands(path: str) -> list[Line]:
    """Return the commands in a file, or in stdin if `path` is "-", without blank lines and comments."""
    name = "stdin" if path == "-" else path
    lines = []
    for number, text in enumerate(_split_lines(_read_file(path, name)), start=1):
        if not text.strip() or text.lstrip().startswith("#"):
            continue
        if _is_continued(text):
            raise InvalidArgumentException(f"{name}:{number} ends with a backslash, but each command must be one line")
        lines.append(Line(number, check_text(f"{name}:{number}", text)))
        if len(lines) > MAX_ARRAY_TASKS:
            raise InvalidArgumentException(f"{name} has more than {MAX_ARRAY_TASKS:,} commands, which is the limit")
    return lines


def _read_file(path: str, name: str) -> bytes:
    is_stdin = path == "-"
    try:
        source = sys.stdin.fileno() if is_stdin else path
        with open(source, "rb", closefd=not is_stdin) as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidArgumentException(f"cannot read {name}: {error.strerror}") from None
    if b"\0" in data:
        raise InvalidArgumentException(
            f"{name} is not plain text: it holds NUL bytes. If it is UTF-16, save it as UTF-8"
        )
    if len(data) > _MAX_FILE_BYTES:
        raise InvalidArgumentException(f"{name} is larger than the limit of {_MAX_FILE_BYTES:,} bytes")
    return data


def _split_lines(data: bytes) -> Iterator[str]:
    """Yield the lines, whether they end in LF, CRLF or CR, decoded as command-line arguments are."""
    # Latin-1 keeps every byte. Unlike bytes.splitlines, this builds no list, which could take gigabytes.
    for line in io.TextIOWrapper(io.BytesIO(data), encoding="latin-1"):
        raw = line.encode("latin-1").rstrip(b"\n")
        yield os.fsdecode(raw.removeprefix(codecs.BOM_UTF8))  # files that were joined have a mark each


def _is_continued(line: str) -> bool:
    """Return whether a shell would join the next line to this one."""
    trailing_backslashes = len(line) - len(line.rstrip("\\"))
    return trailing_backslashes % 2 == 1
