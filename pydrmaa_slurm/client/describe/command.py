"""Read and check a job's command, its arguments and its environment variables."""

import os
import re
from collections.abc import Iterable, Sequence

from native_spec_grammar import SpecError
from native_spec_grammar.words import split

from ...errors import InvalidAttributeValueException
from ...template import JobTemplate

_MAX_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux starts no program with a longer argument or variable

_PLAIN_WORD = re.compile(r"[\w./+-]+", re.ASCII)
_QUOTED = re.compile(
    r"""
      '[^']*'
    | \\.
    | "(?P<double_quoted>(?:[^"\\]|\\.)*)"
    """,
    re.DOTALL | re.VERBOSE,
)
_SHELL_SYNTAX = re.compile(
    r"""
      [|&;<>()$`*?\[\n]     # operators, expansions and wildcards
    | \{[^{}]*(?:,|\.\.)    # {a,b} or {1..9}
    | (?<!\S)[~\#]          # a word that starts with a home directory or a comment
    | \A\w+=                # NAME=value before the program
    """,
    re.VERBOSE,
)


class NeedsShell(InvalidAttributeValueException):
    """The command holds syntax that only a shell could act on."""


def template_command(remote_command: str, args: Sequence[str], directory: str, path: str | None) -> tuple[str, ...]:
    """Return the program and arguments that a template asks for, with DRMAA's placeholders filled in.

    A `remote_command` that names no file is split into words, because engines put whole command lines there.
    """
    if not remote_command.strip():
        raise InvalidAttributeValueException("remoteCommand is not set")
    check_text("remoteCommand", remote_command)
    if _is_one_word(remote_command, directory):
        words = [remote_command, *args]
    else:
        words = [*_split_command(remote_command.strip()), *args]
    program, *arguments = [check_text("an argument", _fill_placeholders(word, directory)) for word in words]
    return (_program_path(program, directory, path), *arguments)


def literal_commands(
    commands: Iterable[Sequence[str]], directory: str, path: str | None
) -> tuple[tuple[str, ...], ...]:
    """Return commands that are already lists of words, ready to run. Nothing is split or filled in."""
    paths: dict[str, str] = {}  # a million commands may share one program
    result = []
    for program, *arguments in commands:
        if program not in paths:
            paths[program] = _program_path(program, directory, path)
        result.append((paths[program], *arguments))
    return tuple(result)


def read_variables(entries: Iterable[str]) -> dict[str, str]:
    """Return jobEnvironment's NAME=value entries as a dictionary."""
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not name or not equals:
            raise InvalidAttributeValueException("jobEnvironment has an entry that is not NAME=value")
        check_text(f"the variable {name[:60]!r}", entry)
        variables[name] = value
    return variables


def check_text(what: str, text: str) -> str:
    """Return `text` if it can be handed to another program. Otherwise raise an error that calls it `what`."""
    try:
        encoded = os.fsencode(text)
    except UnicodeError:
        raise InvalidAttributeValueException(f"{what} holds a character that this locale cannot encode") from None
    if b"\0" in encoded:
        raise InvalidAttributeValueException(f"{what} holds a NUL character")
    if len(encoded) > _MAX_ARGUMENT_BYTES:
        raise InvalidAttributeValueException(f"{what} has {len(encoded):,} bytes; the limit is {_MAX_ARGUMENT_BYTES:,}")
    return text


def _fill_placeholders(text: str, directory: str) -> str:
    if "$drmaa_" not in text:
        return text
    text = text.replace(JobTemplate.HOME_DIRECTORY, os.path.expanduser("~"))
    return text.replace(JobTemplate.WORKING_DIRECTORY, directory)


def _is_one_word(remote_command: str, directory: str) -> bool:
    if _PLAIN_WORD.fullmatch(remote_command):
        return True
    return os.path.isfile(os.path.join(directory, _fill_placeholders(remote_command, directory)))


def _program_path(program: str, directory: str, path: str | None) -> str:
    """Put ./ before a bare name that is a file in the working directory and is not on the job's PATH.

    `path` is the PATH that the job sets for itself, or None if it inherits ours.
    """
    if "/" in program or not os.path.isfile(os.path.join(directory, program)):
        return program
    import shutil

    if shutil.which(program, path=path):
        return program
    return f"./{program}"


def _split_command(command: str) -> list[str]:
    """Split a command line at blanks, with a shell's quotes but none of its other syntax."""
    without_placeholders = command.replace(JobTemplate.HOME_DIRECTORY, "/").replace(JobTemplate.WORKING_DIRECTORY, "/")
    unquoted = _QUOTED.sub(_mask_quoted, without_placeholders)
    if syntax := _SHELL_SYNTAX.search(unquoted):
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


def _mask_quoted(quoted: re.Match[str]) -> str:
    """Replace quoted text by a harmless mark, and by each $ and ` that a shell would expand in double quotes."""
    expansions = re.findall(r"\\.|([$`])", quoted["double_quoted"] or "")
    return "'" + "".join(expansions)
