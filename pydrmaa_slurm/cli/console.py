"""Data goes to stdout, and all that the command has to say goes to stderr, a line at a time."""

import io
import os
import re
import select
import sys
from contextlib import suppress
from typing import BinaryIO

FAILURE = 125  # our own, as env and timeout use it, so that it is not mistaken for a job's usual codes


def say(text: str) -> None:
    """Print a message on stderr."""
    with suppress(OSError):  # the terminal may be gone
        print(f"pydrmaa-slurm: {text}", file=sys.stderr, flush=True)


def complain(text: str) -> int:
    """Print an error on one line, and return the exit code for it."""
    say(one_line(text))
    return FAILURE


def one_line(text: str) -> str:
    """Join a message's lines. Where carets point into the line above, what they point at is quoted instead."""
    lines = text.strip().splitlines()
    carets = len(lines) > 2 and re.fullmatch(r" *(\^+)", lines[-1])
    if carets:
        *lines, message, source, _ = lines
        fault = source[carets.start(1) : carets.end(1)]
        if fault not in message:
            message += f" (at {fault})"
        lines.append(message)
    return "; ".join(filter(None, map(str.strip, lines)))


def write_all(stream: BinaryIO, data: bytes) -> None:
    """Write every byte. One write may take only some, as when a signal interrupts it or the pipe does not block."""
    stream.flush()
    try:
        descriptor = stream.fileno()
    except io.UnsupportedOperation:  # it is in memory, and takes all
        stream.write(data)
        return
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def show(text: str) -> None:
    """Print a line of data."""
    write_all(sys.stdout.buffer, os.fsencode(text + "\n"))


def show_json(data: object) -> None:
    """Print data as JSON."""
    import json

    show(json.dumps(data, indent=2))
