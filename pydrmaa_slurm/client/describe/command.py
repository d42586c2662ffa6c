"""The command, its arguments and its environment."""

import functools
import os
import re
from collections.abc import Iterable, Sequence

from native_spec_grammar import SpecError
from native_spec_grammar.words import split

from ...errors import InvalidAttributeValueException
from ...template import JobTemplate

MAX_WORD = 128 * 1024 - 1  # bytes; Linux starts no program with a longer argument or variable

_PLAIN = re.compile(r"[\w./+-]+", re.ASCII)
_INERT = re.compile(r"""'[^']*'|\\.|"((?:[^"\\]|\\.)*)\"""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[\n]|\{[^{}]*(?:,|\.\.)|(?<!\S)[~#]|\A\w+=")


class NeedsShell(InvalidAttributeValueException):
    """A command holds a shell's syntax."""


def command_line(command: str, args: Sequence[str], directory: str) -> tuple[str, ...]:
    def fill(text: str) -> str:
        if "$drmaa_" not in text:
            return text
        text = text.replace(JobTemplate.HOME_DIRECTORY, os.path.expanduser("~"))
        return text.replace(JobTemplate.WORKING_DIRECTORY, directory)

    if not command.strip():
        raise InvalidAttributeValueException("remoteCommand is not set")
    check_text("remoteCommand", command)
    is_whole = _PLAIN.fullmatch(command) or os.path.isfile(os.path.join(directory, fill(command)))
    words = [command] if is_whole else _split(command.strip())
    program, *arguments = (check_text("an argument", fill(word)) for word in (*words, *args))
    return (_located(program, directory), *arguments)


def exact_commands(commands: Iterable[Sequence[str]], directory: str) -> tuple[tuple[str, ...], ...]:
    """Commands that are already lists of words: nothing is split or filled in."""
    locate = functools.cache(lambda program: _located(program, directory))
    return tuple((locate(program), *arguments) for program, *arguments in commands)


def _located(program: str, directory: str) -> str:
    if "/" not in program and os.path.isfile(os.path.join(directory, program)):
        import shutil

        return program if shutil.which(program) else f"./{program}"
    return program


def _split(command: str) -> list[str]:
    bare = command.replace(JobTemplate.HOME_DIRECTORY, "/").replace(JobTemplate.WORKING_DIRECTORY, "/")
    if syntax := _SHELL_SYNTAX.search(_INERT.sub(_still_active, bare)):
        raise NeedsShell(
            f"remoteCommand names no file and holds shell syntax ({syntax[0]!r}), but no shell is involved:"
            " set it to /bin/sh with args ['-c', TEXT], as in /bin/sh -c"
        )
    try:
        words = [word for word, _, _ in split(command)]
    except SpecError as error:
        raise InvalidAttributeValueException(f"remoteCommand names no file, and {error.problem}") from None
    if not words or not words[0]:
        raise InvalidAttributeValueException("remoteCommand names no program")
    return words


def _still_active(quoted: re.Match[str]) -> str:
    """A shell would still expand $ and ` between double quotes."""
    return "'" + "".join(re.findall(r"\\.|([$`])", quoted[1] or ""))


def variables(entries: Iterable[str]) -> dict[str, str]:
    result = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not name or not equals:
            raise InvalidAttributeValueException("jobEnvironment has an entry that is not NAME=value")
        check_text(f"the variable {name[:60]!r}", entry)
        result[name] = value
    return result


def check_text(what: str, text: str) -> str:
    """Text that can be handed to another program."""
    try:
        encoded = os.fsencode(text)
    except UnicodeError:
        raise InvalidAttributeValueException(f"{what} holds a character that this locale cannot encode") from None
    if b"\0" in encoded:
        raise InvalidAttributeValueException(f"{what} holds a NUL character")
    if len(encoded) > MAX_WORD:
        raise InvalidAttributeValueException(f"{what} has {len(encoded):,} bytes; the limit is {MAX_WORD:,}")
    return text
