"""The batch script, the same for every backend."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ..model import patterns
from ..model.descriptor import JobDescriptor
from .environment import CARRIER, TOKEN

_CONTROL = re.compile(r"[\x01-\x1f\x7f]")
_SHELL_FIELDS = {
    "A": "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}",
    "a": f"${{SLURM_ARRAY_TASK_ID:-{patterns.NO_INDEX}}}",
    "b": "$((SLURM_ARRAY_TASK_ID % 10))",
    "i": "$pydrmaa_id",
    "J": "$SLURM_JOB_ID",
    "j": "$SLURM_JOB_ID",
    "N": "$SLURMD_NODENAME",
    "n": "0",
    "r": "${SLURM_RESTART_COUNT:-0}",
    "S": "$SLURM_JOB_SLUID",
    "s": "batch",
    "t": "0",
    "u": "$SLURM_JOB_USER",
    "x": "$SLURM_JOB_NAME",
}


def quote(text: str) -> str:
    """One word on one line: sbatch refuses CRLF and would obey a line that starts with #PBS."""
    if not _CONTROL.search(text):
        return shlex.quote(text)
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "$'" + _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", escaped) + "'"


def script_opens(job: JobDescriptor, pattern: str | None) -> bool:
    """Slurm cannot be given a backslash, and it knows only its own numbering of tasks."""
    if pattern is None:
        return False
    return "\\" in pattern or bool(job.bulk_part and job.bulk_part.renumbered and patterns.fields(pattern) & {"a", "b"})


def launcher_streams(job: JobDescriptor) -> dict[str, str | None]:
    """The patterns that Slurm, or the simulator, is to open before the script starts."""
    streams = {"stdin": job.stdin, "stdout": job.stdout, "stderr": job.stderr}
    return {name: os.devnull if script_opens(job, pattern) else pattern for name, pattern in streams.items()}


def launcher_directory(job: JobDescriptor) -> str:
    before, indexed, _ = job.working_directory.partition(patterns.INDEX)
    return os.path.dirname(before) if indexed else before


def batch_script(job: JobDescriptor, carried: list[str]) -> str:
    # sh would drop exported functions such as `module`; -p keeps BASH_ENV and SHELLOPTS from acting here.
    lines = ["#!/bin/bash -p"]
    if job.commands:
        # They follow the script as data, one to a line, so that bash parses only the task's own.
        body = [*_preparations(job, carried), 'eval "${pydrmaa_line:?}"', "exit"]
        lines.append(f'mapfile -s $((LINENO + {len(body)} + SLURM_ARRAY_TASK_ID)) -n 1 -t pydrmaa_line <"$0"')
        lines += [*body, *map(exec_line, job.commands)]
    else:
        lines += [*_preparations(job, carried), exec_line(job.command)]
    return "\n".join(lines) + "\n"


def exec_line(command: Sequence[str]) -> str:
    return "exec -- " + " ".join(map(quote, command))


def _preparations(job: JobDescriptor, carried: list[str]) -> Iterator[str]:
    yield f"unset {TOKEN}"
    redirections = list(_redirections(job))
    if redirections:
        yield "pydrmaa_id=" + ("${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if job.array else "$SLURM_JOB_ID")
    if part := job.bulk_part:
        whole = {"MIN": part.whole[0], "MAX": part.whole[-1], "STEP": part.whole.step, "COUNT": len(part.whole)}
        yield f"export SLURM_ARRAY_TASK_ID=$(({part.offset} + {part.step} * SLURM_ARRAY_TASK_ID))"
        yield "export " + " ".join(f"SLURM_ARRAY_TASK_{name}={value}" for name, value in whole.items())
    if redirections:
        yield f"exec {' '.join(redirections)} || exit"
    # Where the directory is missing, Slurm would run the job in /tmp.
    yield "cd -P " + '"$SLURM_ARRAY_TASK_ID"'.join(map(quote, job.working_directory.split(patterns.INDEX))) + " || exit"
    for index, name in enumerate(carried):
        yield f'export {name}="${{{CARRIER}{index}?}}"; unset {CARRIER}{index}'


def _redirections(job: JobDescriptor) -> Iterator[str]:
    write = ">>" if job.open_mode == "append" else ">"
    for operator, pattern in ((write, job.stdout), (f"2{write}", job.stderr), ("<", job.stdin)):
        if pattern and script_opens(job, pattern):
            yield operator + patterns.rewrite(pattern, quote, _shell_field)
            if operator == write and job.stderr is None:
                yield "2>&1"


def _shell_field(letter: str, width: int) -> str:
    value = _SHELL_FIELDS[letter]
    return f'"$(printf %0{width}d "{value}")"' if width and letter in "AabJjnrt" else f'"{value}"'
