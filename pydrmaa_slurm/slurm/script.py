"""Write the batch script, which is the same for every backend.

The script does what Slurm cannot be asked to do, and then replaces itself with the job's command. The "launcher" is
whatever starts the script: slurmstepd, or the simulator.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ..model import patterns
from ..model.descriptor import BulkPart, JobDescriptor
from .environment import RENAMED_PREFIX, TOKEN

# sh would drop exported functions such as `module`; -p keeps BASH_ENV and SHELLOPTS from acting here.
_SHEBANG = "#!/bin/bash -p"
_CONTROL_CHARACTER = re.compile(r"[\x01-\x1f\x7f]")

# Each field of a file name pattern, in bash. Slurm fills them in with _create_batch_fname.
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
_NUMERIC_FIELDS = "AabJjnrt"  # those that a width pads with zeros


def batch_script(job: JobDescriptor, renamed: list[str]) -> str:
    """Return a job's script. `carried` names the variables that it must rename back; see `environment`."""
    preparations = list(_preparations(job, renamed))
    if not job.commands:
        lines = [_SHEBANG, *preparations, exec_line(job.command)]
    else:
        # The commands follow the script as data, one to a line, so that bash parses only the task's own.
        body = [*preparations, 'eval "${pydrmaa_line:?}"', "exit"]
        read_own_line = f'mapfile -s $((LINENO + {len(body)} + SLURM_ARRAY_TASK_ID)) -n 1 -t pydrmaa_line <"$0"'
        lines = [_SHEBANG, read_own_line, *body, *map(exec_line, job.commands)]
    return "\n".join(lines) + "\n"


def exec_line(command: Sequence[str]) -> str:
    """Return the line of bash that replaces the script with a command."""
    return "exec -- " + " ".join(map(quote, command))


def quote(text: str) -> str:
    """Quote text as one word for bash, on one line.

    Line ends must be escaped: sbatch refuses CRLF (contains_dos_linebreak) and would obey a line that starts with
    #PBS (xlate_batch_script).
    """
    if not _CONTROL_CHARACTER.search(text):
        return shlex.quote(text)
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    escaped = _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", escaped)
    return f"$'{escaped}'"


def script_opens(job: JobDescriptor, pattern: str | None) -> bool:
    """Return whether the script must open a stream itself, because Slurm would open another file."""
    if pattern is None:
        return False
    if "\\" in pattern:  # Slurm's remove_path_slashes would drop it, and turn the fields off
        return True
    if job.bulk_part and job.bulk_part.renumbered:  # Slurm knows only its own numbering of the tasks
        return bool(patterns.fields(pattern) & {"a", "b"})
    return False


def launcher_streams(job: JobDescriptor) -> dict[str, str | None]:
    """Return the patterns that the launcher is to open as stdin, stdout and stderr before the script starts."""
    streams = {"stdin": job.stdin, "stdout": job.stdout, "stderr": job.stderr}
    for name, pattern in streams.items():
        if script_opens(job, pattern):
            streams[name] = os.devnull
    return streams


def launcher_directory(job: JobDescriptor) -> str:
    """Return the directory in which the launcher is to start the script: the part that all the tasks share."""
    before_index, index, _ = job.working_directory.partition(patterns.INDEX)
    if index:
        return os.path.dirname(before_index)
    return job.working_directory


def _preparations(job: JobDescriptor, renamed: list[str]) -> Iterator[str]:
    """Yield the lines that run before the command."""
    yield f"unset {TOKEN}"
    redirections = list(_redirections(job))
    # %i holds Slurm's own task number, so it is saved before the tasks are renumbered.
    if redirections and job.array:
        yield "pydrmaa_id=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    elif redirections:
        yield "pydrmaa_id=$SLURM_JOB_ID"
    if job.bulk_part:
        yield from _export_bulk_indices(job.bulk_part)
    if redirections:
        yield f"exec {' '.join(redirections)} || exit"

    directory = '"$SLURM_ARRAY_TASK_ID"'.join(map(quote, job.working_directory.split(patterns.INDEX)))
    yield f"cd -P {directory} || exit"  # where the directory is missing, Slurm would run the job in /tmp
    for position, name in enumerate(renamed):
        carrier = f"{RENAMED_PREFIX}{position}"
        yield f'export {name}="${{{carrier}?}}"; unset {carrier}'


def _export_bulk_indices(part: BulkPart) -> Iterator[str]:
    """Yield the lines that make SLURM_ARRAY_TASK_* describe the whole bulk, and not this one array."""
    yield f"export SLURM_ARRAY_TASK_ID=$(({part.offset} + {part.step} * SLURM_ARRAY_TASK_ID))"
    yield (
        f"export SLURM_ARRAY_TASK_MIN={part.whole[0]}"
        f" SLURM_ARRAY_TASK_MAX={part.whole[-1]}"
        f" SLURM_ARRAY_TASK_STEP={part.whole.step}"
        f" SLURM_ARRAY_TASK_COUNT={len(part.whole)}"
    )


def _redirections(job: JobDescriptor) -> Iterator[str]:
    """Yield a redirection for each stream that the script opens itself."""
    write = ">>" if job.open_mode == "append" else ">"
    if job.stdout and script_opens(job, job.stdout):
        yield f"{write}{_shell_path(job.stdout)}"
        if job.stderr is None:
            yield "2>&1"
    if job.stderr and script_opens(job, job.stderr):
        yield f"2{write}{_shell_path(job.stderr)}"
    if job.stdin and script_opens(job, job.stdin):
        yield f"<{_shell_path(job.stdin)}"


def _shell_path(pattern: str) -> str:
    return patterns.rewrite(pattern, quote, _shell_field)


def _shell_field(letter: str, width: int) -> str:
    value = _SHELL_FIELDS[letter]
    if width and letter in _NUMERIC_FIELDS:
        return f'"$(printf %0{width}d "{value}")"'
    return f'"{value}"'
