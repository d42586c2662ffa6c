"""Resolve the paths in a job: its working directory, its three streams and its host files."""

import os
import re

from native_spec_grammar import HostList
from native_spec_grammar.limits import MAX_HOSTS
from native_spec_grammar.values.hosts import read_hosts

from ...errors import InvalidAttributeValueException
from ...model import patterns
from ...template import JobTemplate

_MAX_PATH_CHARACTERS = 4095
_MAX_LOG_NAME_BYTES = 200  # leaves room for the id in a file name of 255
_MAX_HOST_FILE_CHARACTERS = 10_000_000


def working_directory(path: str) -> str:
    """Return a working directory as an absolute path. An empty one is the current directory."""
    if path.startswith(JobTemplate.HOME_DIRECTORY):
        return _join(os.path.expanduser("~"), path.removeprefix(JobTemplate.HOME_DIRECTORY))
    if os.path.isabs(path):
        return path
    try:
        current = os.getcwd()
    except FileNotFoundError:
        raise InvalidAttributeValueException("the current directory no longer exists") from None
    if path in ("", "."):
        return current
    return _join(current, path)


def stream_pattern(path: str, directory: str, *, from_attribute: bool) -> str:
    """Return a stream's path as an absolute pattern. A percent sign in `directory` or the home directory is text.

    In an attribute, so is a percent sign in the part of `path` that exists. In an sbatch option, a backslash turns
    all the fields off, as in Slurm's remove_path_slashes.
    """
    if len(path) > _MAX_PATH_CHARACTERS:
        raise InvalidAttributeValueException(
            f"a stream's path is longer than the limit of {_MAX_PATH_CHARACTERS:,} characters"
        )
    base, rest = _split_base(path, directory)
    if from_attribute and "%" in rest:
        base, rest = _move_existing_to_base(base, rest)
    if from_attribute or "\\" not in rest:
        pattern = patterns.from_slurm(rest)
    else:
        without_backslashes = re.sub(r"\\(.?)", r"\1", rest)
        pattern = patterns.escape(without_backslashes)
    return _join(patterns.escape(base), pattern).replace(patterns.INDEX, "%a")


def log_pattern(pattern: str, job_name: str, letter: str) -> str:
    """Add the file name `<job_name>.<letter><id>` to a pattern that names a directory, and leave others alone."""
    if not _names_directory(pattern):
        return pattern
    name = re.sub(r"[/\\]", "_", job_name)
    name = os.fsdecode(os.fsencode(name)[:_MAX_LOG_NAME_BYTES])
    return _join(pattern, f"{patterns.escape(name)}.{letter}%i")


def read_host_file(path: str) -> HostList:
    """Return the hosts that a file lists, as Slurm's slurm_read_hostfile does. `host*3` repeats a host.

    sbatch would read the file on this machine too. Reading it first lets the job's counts be derived.
    """
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_MAX_HOST_FILE_CHARACTERS + 1)
        return _parse_host_file(text)
    except (OSError, ValueError) as error:
        cause = str(error) or "it is not a list of hosts"
        raise InvalidAttributeValueException(f"cannot use the host file {path!r}: {cause}") from None


def _parse_host_file(text: str) -> HostList:
    too_many = f"it names more than {MAX_HOSTS:,} hosts, which is the limit"
    if len(text) > _MAX_HOST_FILE_CHARACTERS:
        raise ValueError(too_many)
    entries = []
    for word in re.sub(r"#.*", "", text).split():
        host, _, repeats = word.partition("*")
        entries.append((host, int(repeats or 1)))
    if sum(abs(count) for _, count in entries) > MAX_HOSTS:
        raise ValueError(too_many)
    names = []
    for host, count in entries:
        names += [host] * count
    hosts = read_hosts(",".join(names))
    if hosts is None or hosts.is_file:
        raise ValueError
    return hosts


def _split_base(path: str, directory: str) -> tuple[str, str]:
    """Return the directory at which a stream's path starts, and the rest of the path."""
    if path.startswith(JobTemplate.HOME_DIRECTORY):
        return os.path.expanduser("~"), path.removeprefix(JobTemplate.HOME_DIRECTORY)
    if path.startswith(JobTemplate.WORKING_DIRECTORY):
        return directory, path.removeprefix(JobTemplate.WORKING_DIRECTORY)
    if os.path.isabs(path):
        return "/", path
    return directory, path


def _move_existing_to_base(base: str, path: str) -> tuple[str, str]:
    """Move the directories of `path` that exist to `base`, and escape the file's name if that exists too."""
    parts = path.lstrip("/").split("/")
    while len(parts) > 1 and os.path.isdir(_join(base, parts[0])):
        base = _join(base, parts.pop(0))
    if len(parts) == 1 and os.path.exists(_join(base, parts[0])):
        return base, patterns.escape(parts[0])
    return base, "/".join(parts)


def _names_directory(pattern: str) -> bool:
    if pattern.endswith("/"):
        return True
    return not patterns.fields(pattern) and os.path.isdir(patterns.expand(pattern, {}))


def _join(base: str, path: str) -> str:
    """Put `path` under `base`. Unlike os.path.join, this does so even if `path` starts with a slash."""
    return f"{base.rstrip('/')}/{path.lstrip('/')}"
