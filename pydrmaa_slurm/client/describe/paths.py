"""The working directory, the three streams and host files."""

import os
import re

from native_spec_grammar import HostList
from native_spec_grammar.limits import MAX_HOSTS
from native_spec_grammar.values.hosts import read_hosts

from ...errors import InvalidAttributeValueException
from ...model import patterns
from ...template import JobTemplate

HOME, WORKING = JobTemplate.HOME_DIRECTORY, JobTemplate.WORKING_DIRECTORY
MAX_PATH = 4095
_LONGEST_LOG_NAME = 200  # bytes; leaves room for the id in a file name of 255
_LARGEST_HOST_FILE = 10_000_000


def working_directory(path: str) -> str:
    if path.startswith(HOME):
        return _under(os.path.expanduser("~"), path.removeprefix(HOME))
    if os.path.isabs(path):
        return path
    try:
        current = os.getcwd()
    except FileNotFoundError:
        raise InvalidAttributeValueException("the current directory no longer exists") from None
    return current if path in ("", ".") else _under(current, path)


def stream_pattern(path: str, directory: str, *, from_template: bool) -> str:
    """An absolute pattern, in which only `path` can contribute fields."""
    if len(path) > MAX_PATH:
        raise InvalidAttributeValueException(f"a stream's path is longer than the limit of {MAX_PATH:,} characters")
    if path.startswith(HOME):
        base, path = os.path.expanduser("~"), path.removeprefix(HOME)
    elif path.startswith(WORKING):
        base, path = directory, path.removeprefix(WORKING)
    else:
        base = "/" if os.path.isabs(path) else directory
    if from_template and "%" in path:
        base, path = _past_existing(base, path)
    if from_template or "\\" not in path:
        pattern = patterns.from_slurm(path)
    else:  # sbatch's way of turning the fields off
        pattern = patterns.escape(re.sub(r"\\(.?)", r"\1", path))
    return _under(patterns.escape(base), pattern).replace(patterns.INDEX, "%a")


def log_pattern(pattern: str, name: str, letter: str) -> str:
    """A directory gets `<name>.o<id>` or `<name>.e<id>`."""
    if not pattern.endswith("/") and (patterns.fields(pattern) or not os.path.isdir(patterns.expand(pattern, {}))):
        return pattern
    file_name = os.fsencode(re.sub(r"[/\\]", "_", name))[:_LONGEST_LOG_NAME]
    return _under(pattern, f"{patterns.escape(os.fsdecode(file_name))}.{letter}%i")


def _past_existing(base: str, path: str) -> tuple[str, str]:
    """Move the part of `path` that exists to `base`: a percent sign in a real name is text."""
    parts = path.lstrip("/").split("/")
    while len(parts) > 1 and os.path.isdir(_under(base, parts[0])):
        base = _under(base, parts.pop(0))
    if len(parts) == 1 and os.path.exists(_under(base, parts[0])):
        return base, patterns.escape(parts[0])
    return base, "/".join(parts)


def _under(base: str, path: str) -> str:
    return f"{base.rstrip('/')}/{path.lstrip('/')}"


def read_host_file(path: str) -> HostList:
    """sbatch would read it here too; doing so now lets the counts be derived."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_HOST_FILE + 1)
        entries = [entry.partition("*") for entry in re.sub(r"#.*", "", text).split()]
        if len(text) > _LARGEST_HOST_FILE or sum(abs(int(count or 1)) for _, _, count in entries) > MAX_HOSTS:
            raise ValueError(f"it names more than {MAX_HOSTS:,} hosts, which is the limit")
        hosts = read_hosts(",".join(host for host, _, count in entries for _ in range(int(count or 1))))
        if hosts is None or hosts.is_file:
            raise ValueError
    except (OSError, ValueError) as error:
        cause = str(error) or "it is not a list of hosts"
        raise InvalidAttributeValueException(f"cannot use the host file {path!r}: {cause}") from None
    return hosts
