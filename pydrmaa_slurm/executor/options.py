"""Turn the arguments of `Executor.submit` and `submit_many` into a descriptor."""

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
    """The job keywords of `submit` and `submit_many`. None is the same as leaving a keyword out."""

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


# These keywords set a template's attributes.
_TEXT_ATTRIBUTES = {"name": "jobName", "category": "jobCategory", "directory": "workingDirectory"}
_STREAM_ATTRIBUTES = {"stdin": "inputPath", "stdout": "outputPath", "stderr": "errorPath"}
# The others become sbatch options: --KEYWORD=VALUE, unless they are listed here.
_OPTION_PREFIXES = {
    "cpus": "--cpus-per-task=",
    "tasks": "--ntasks=",
    "memory": "--mem=",
    "max_running": "--array=%",
}


def describe_one(argv: Argv, native: str, options: Options, config: Config) -> JobDescriptor:
    """Return the descriptor of a job that runs one command."""
    return _describe([_read_argv(argv, "the command")], native, options, config)


def describe_many(
    commands: Iterable[Argv], native: str, options: Options, max_running: int | None, config: Config
) -> JobDescriptor | None:
    """Return one descriptor that holds all the commands, or None if there are none."""
    if max_running is not None and not (isinstance(max_running, int) and max_running > 0):
        raise InvalidArgumentException(f"max_running must be a whole number above 0, not {max_running!r}")
    given = list(islice(commands, MAX_ARRAY_TASKS + 1))  # an iterator may never end
    if len(given) > MAX_ARRAY_TASKS:
        raise InvalidArgumentException(f"there are more than {MAX_ARRAY_TASKS:,} commands, which is the limit")
    if not given:
        return None
    checked = [_read_argv(argv, f"command {index}") for index, argv in enumerate(given)]
    job = _describe(checked, native, options, config, indices=range(len(checked)), max_running=max_running)
    return attrs.evolve(job, stdout=_task_log_pattern(job, job.stdout), stderr=_task_log_pattern(job, job.stderr))


def _describe(
    commands: list[list[str]],
    native: str,
    options: Options,
    config: Config,
    *,
    indices: range | None = None,
    max_running: int | None = None,
) -> JobDescriptor:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(
            f"there is no keyword {min(unknown)!r}; choose from after, {', '.join(Options.__annotations__)}"
        )
    if not isinstance(native, str):
        raise TypeError(f"native must be text such as '-c 4 --mem=8G', not {type(native).__name__}")
    variables = options.get("environment") or {}
    environment = {name: _checked_text(value, f"the variable {name}") for name, value in variables.items()}
    template = JobTemplate(nativeSpecification=native, jobEnvironment=environment)

    sbatch_options = []
    for keyword, value in {**options, "max_running": max_running}.items():
        if value is None or keyword == "environment":
            continue
        if keyword == "time" and isinstance(value, timedelta):
            value = _whole_minutes(value)
        text = _checked_text(value, keyword)
        if keyword in _TEXT_ATTRIBUTES:
            setattr(template, _TEXT_ATTRIBUTES[keyword], text)
        elif keyword in _STREAM_ATTRIBUTES:
            # Without this colon, whatever comes before a colon in the path would be taken for a host.
            setattr(template, _STREAM_ATTRIBUTES[keyword], f":{text}")
        else:
            prefix = _OPTION_PREFIXES.get(keyword, f"--{keyword}=")
            sbatch_options.append((keyword, shlex.quote(prefix + text)))
    return describe(template, config, indices, commands=commands, keywords=sbatch_options).descriptor


def _whole_minutes(limit: timedelta) -> int:
    if limit <= timedelta():  # Slurm would take it for no limit
        raise InvalidArgumentException(f"time must be longer than nothing, not {limit}")
    return math.ceil(limit / timedelta(minutes=1))


def _read_argv(argv: Argv, what: str) -> list[str]:
    """Return a command's words as text. Errors call the command `what`."""
    if isinstance(argv, str | bytes) or not isinstance(argv, Iterable):
        raise TypeError(f"{what} must be a list of words, such as ['echo', 'hi'] or ['sh', '-c', TEXT]")
    what_word = f"a word of {what}"
    words = [_checked_text(word, what_word) for word in argv]
    if not words or not words[0]:
        raise InvalidArgumentException(f"{what} names no program")
    return words


def _checked_text(value: object, what: str) -> str:
    if not isinstance(value, (str, bytes, os.PathLike, Number)):
        raise TypeError(f"{what} must be text, a path or a number, not {type(value).__name__}")
    return check_text(what, as_text(value))


def _task_log_pattern(job: JobDescriptor, pattern: str | None) -> str | None:
    """Adapt an output or error pattern to many commands, and check that each gets a file of its own."""
    if pattern is None or pattern == os.devnull:
        return pattern
    pattern = patterns.rewrite(pattern, patterns.escape, _task_field)
    differs_by_task = patterns.fields(pattern) & {"a", "i"}
    if len(job.commands) > 1 and job.open_mode != "append" and not differs_by_task:
        raise ConflictingAttributeValuesException(
            f"the commands would overwrite each other's output in {pattern}:"
            " put %a (the position) or %j (the id) in the name, or give a folder, as in logs/"
        )
    return pattern


def _task_field(letter: str, width: int) -> str:
    """Replace %j by the id that the future has, because nobody learns the job number that Slurm gives each task."""
    if letter in "jJ":
        return "%i"
    return f"%{width or ''}{letter}"
