"""From the arguments of `submit` and `submit_many` to a descriptor."""

import math
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from numbers import Number
from typing import TypedDict

import attrs

from native_spec_grammar.limits import MAX_ARRAY_TASKS

from ..client.describe.command import check_text
from ..client.describe.describe import describe
from ..config import Config
from ..errors import ConflictingAttributeValuesException, InvalidArgumentException
from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..template import JobTemplate, as_text

Path = str | bytes | os.PathLike[str]
Word = Path | int | float
Argv = Sequence[Word]


class Options(TypedDict, total=False):
    """None is the same as leaving a keyword out."""

    name: str | None
    category: str | None  # from slurm_drmaa.conf
    directory: Path | None
    environment: Mapping[str, Word] | None  # added to the inherited one
    stdin: Path | None
    stdout: Path | None
    stderr: Path | None
    cpus: int | None  # for each task
    tasks: int | None
    nodes: int | str | None
    memory: int | str | None  # for each node: MiB, or text such as "4G"
    gpus: int | str | None
    time: int | str | timedelta | None  # minutes, or text such as "1:30:00"
    partition: str | None
    account: str | None
    qos: str | None


_ATTRIBUTES = {"name": "jobName", "category": "jobCategory", "directory": "workingDirectory"}
_STREAMS = {"stdin": "inputPath", "stdout": "outputPath", "stderr": "errorPath"}
_RENAMED = {"cpus": "--cpus-per-task=", "tasks": "--ntasks=", "memory": "--mem=", "max_running": "--array=%"}


def describe_one(argv: Argv, native: str, options: Options, config: Config) -> JobDescriptor:
    return _describe([_words(argv, "the command")], native, options, config)


def describe_many(
    commands: Iterable[Argv], native: str, options: Options, max_running: int | None, config: Config
) -> JobDescriptor | None:
    """One descriptor that holds all the commands, or None if there are none."""
    if max_running is not None and not (isinstance(max_running, int) and max_running > 0):
        raise InvalidArgumentException(f"max_running must be a whole number above 0, not {max_running!r}")
    if len(given := list(islice(commands, MAX_ARRAY_TASKS + 1))) > MAX_ARRAY_TASKS:
        raise InvalidArgumentException(f"there are more than {MAX_ARRAY_TASKS:,} commands, which is the limit")
    if not given:
        return None
    words = [_words(argv, f"command {index}") for index, argv in enumerate(given)]
    job = _describe(words, native, options, config, range(len(words)), max_running)
    return attrs.evolve(job, stdout=_for_each(job, job.stdout), stderr=_for_each(job, job.stderr))


def _describe(
    commands: list[list[str]],
    native: str,
    options: Options,
    config: Config,
    indices: range | None = None,
    max_running: int | None = None,
) -> JobDescriptor:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(
            f"there is no keyword {min(unknown)!r}; choose from after, {', '.join(Options.__annotations__)}"
        )
    if not isinstance(native, str):
        raise TypeError(f"native must be text such as '-c 4 --mem=8G', not {type(native).__name__}")
    variables = (options.get("environment") or {}).items()
    environment = {name: _text(value, f"the variable {name}") for name, value in variables}
    template, keywords = JobTemplate(nativeSpecification=native, jobEnvironment=environment), []
    for key, value in {**options, "environment": None, "max_running": max_running}.items():
        if value is None:
            continue
        text = _text(_minutes(value) if key == "time" and isinstance(value, timedelta) else value, key)
        if key in _ATTRIBUTES:
            setattr(template, _ATTRIBUTES[key], text)
        elif key in _STREAMS:
            setattr(template, _STREAMS[key], f":{text}")  # or what comes before a colon would be taken for a host
        else:
            keywords.append((key, shlex.quote(_RENAMED.get(key, f"--{key}=") + text)))
    return describe(template, config, indices, commands=commands, keywords=keywords).descriptor


def _minutes(limit: timedelta) -> int:
    if limit <= timedelta():  # Slurm would take it for no limit
        raise InvalidArgumentException(f"time must be longer than nothing, not {limit}")
    return math.ceil(limit / timedelta(minutes=1))


def _words(argv: Argv, what: str) -> list[str]:
    if isinstance(argv, str | bytes) or not isinstance(argv, Iterable):
        raise TypeError(f"{what} must be a list of words, such as ['echo', 'hi'] or ['sh', '-c', TEXT]")
    what_word = f"a word of {what}"
    words = [_text(word, what_word) for word in argv]
    if not words or not words[0]:
        raise InvalidArgumentException(f"{what} names no program")
    return words


def _text(value: object, what: str) -> str:
    if not isinstance(value, (str, bytes, os.PathLike, Number)):
        raise TypeError(f"{what} must be text, a path or a number, not {type(value).__name__}")
    return check_text(what, as_text(value))


def _for_each(job: JobDescriptor, pattern: str | None) -> str | None:
    """%j becomes the id that the future has: nobody learns the number that Slurm gives a task on the side."""
    if pattern is None or pattern == os.devnull:
        return pattern
    pattern = patterns.rewrite(
        pattern, patterns.escape, lambda letter, width: "%i" if letter in "jJ" else f"%{width or ''}{letter}"
    )
    if len(job.commands) > 1 and job.open_mode != "append" and not patterns.fields(pattern) & {"a", "i"}:
        raise ConflictingAttributeValuesException(
            f"the commands would overwrite each other's output in {pattern}:"
            " put %a (the position) or %j (the id) in the name, or give a folder, as in logs/"
        )
    return pattern
