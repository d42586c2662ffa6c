import fcntl
import json
import os
import pty
import struct
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from support.command import cli, finish, start

from pydrmaa_slurm import DeniedByDrmException, DrmaaException
from pydrmaa_slurm.backends.base import Traits
from pydrmaa_slurm.backends.sim import SimBackend
from pydrmaa_slurm.cli import main
from pydrmaa_slurm.cli.command_file import read_commands

COMMANDS = "sleep 0.2; echo one | tr a-z A-Z\n\n# a comment\necho broken >&2; exit 3\necho 'two  words'\n"


def test_output_comes_in_order_and_failures_are_summed_up(contact):
    code, output, errors = cli("run", "--contact", contact, "--each", "-", "--max-running", "2", stdin=COMMANDS)
    assert (code, output, os.listdir()) == (1, "ONE\ntwo  words\n", [])
    summary = errors[errors.index("1 of 3 commands failed") :].splitlines()
    assert (summary[1], summary[3]) == ("  line 4: echo broken >&2; exit 3", "    broken")
    assert "FAILED, exit code 3" in summary[2]


def test_json_has_every_line():
    records = json.loads(cli("run", "--contact", "sim", "--json", "--each", "-", stdin=COMMANDS)[1])
    assert [(each["line"], each["exit_code"], each["stderr_tail"]) for each in records] == [
        (1, 0, None),
        (4, 3, "broken"),
        (5, 0, None),
    ]


def test_a_terminal_gets_a_bar_and_a_long_summary_is_cut_short():
    Path("commands").write_text("false\n" * 23 + "sleep 0.5\nfalse\n")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    process = start("run", "--contact", "sim", "--each", "commands", stderr=theirs)
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while True:
            screen += terminal.read(4096)
    assert finish(process)[0] == 1
    assert b"/25 [" in screen
    assert screen.endswith(b"and lines 21-23,25\r\n")


def test_after_a_refusal_what_was_submitted_is_seen_through(mocker, capfd):
    real, refusals = SimBackend.submit, iter([None, DeniedByDrmException("too many")])

    def submit(*arguments):
        if refusal := next(refusals):
            raise refusal
        return real(*arguments)

    mocker.patch("signal.signal")
    mocker.patch.object(SimBackend, "traits", return_value=Traits(task_limit=2))
    mocker.patch.object(SimBackend, "submit", submit)
    Path("commands").write_text("echo a\necho b\n\necho c\n")
    assert main(["run", "--contact", "sim", "--each", "commands"]) == 125
    output, errors = capfd.readouterr()
    assert (output, "nothing from line 4 on will run" in errors, "too many" in errors) == ("a\nb\n", True, True)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_files_as_people_save_them(start, end):
    lines = [b"#!/bin/sh", b"echo a # b", b" \t", b"  # c", b"echo \xc3\xa9 \xff\x0c\x85 \\\\"]
    Path("commands").write_bytes(start + end.join(lines))
    assert [(number, os.fsencode(text)) for number, text in read_commands("commands")] == [(2, lines[1]), (5, lines[4])]


@pytest.mark.parametrize(
    ("content", "words"),
    [("true".encode("utf-16"), "UTF-16"), (b"true\necho \\\n a", ":2 ends with a backslash"), (b"x" * 2**17, ":1 has")],
    ids=["UTF-16", "continued", "long"],
)
def test_files_that_cannot_be_meant(content, words):
    Path("commands").write_bytes(content)
    with pytest.raises(DrmaaException, match=words):
        read_commands("commands")
