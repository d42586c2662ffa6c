"""How a simulated job's command is started, and with which files."""

import os
from typing import NamedTuple

import attrs

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.file_names import known_fields
from ...slurm.script import batch_script, launcher_streams, quote, script_opens
from ..slurmctld.records import InheritedState, SimTask
from .stepd import Direct


class Launch(NamedTuple):
    script: bytes  # its first line does what Slurm does before a script: set the umask and open the streams
    direct: Direct | None  # the same without a shell, where that is possible


def field_values(task: SimTask, node: str) -> dict[str, int | str]:
    """For the patterns in file names."""
    own: dict[str, int | str] = {"J": task.number, "j": task.number, "S": task.number, "r": task.restarts, "N": node}
    return known_fields(task.id, task.submission.job) | own


def _alone(task: SimTask) -> JobDescriptor:
    """Without what a script needs to find a task's own index and command, which are known here."""
    job = task.submission.job
    if not (job.commands or job.bulk_part):
        return job
    command = job.commands[task.index or 0] if job.commands else job.command
    return attrs.evolve(job, command=command, commands=(), bulk_part=None)


def streams(task: SimTask, node: str, job: JobDescriptor | None = None) -> tuple[str, str, str]:
    """The input, output and error files. No error file means the output's."""
    job, values = job or _alone(task), field_values(task, node)
    stdin, stdout, stderr = (pattern and patterns.expand(pattern, values) for pattern in launcher_streams(job).values())
    stdout = stdout or os.path.join(job.working_directory, f"slurm-{task.id.local}.out")
    return stdin or os.devnull, stdout, stderr if stderr and stderr != stdout else ""


def launching(task: SimTask, origin: InheritedState, node: str) -> Launch:
    stdin, stdout, stderr = streams(task, node, job := _alone(task))
    append = job.open_mode == "append"
    write = ">>" if append else ">"
    errors = f"2{write}{quote(stderr)}" if stderr else "2>&1"
    prelude = f"umask {origin.umask:03o}; exec <{quote(stdin)} {write}{quote(stdout)} {errors}"
    script = os.fsencode(f"{prelude}\n{batch_script(job, [])}")
    if _needs_a_shell(job):
        return Launch(script, None)
    directory, *paths = map(os.fsencode, (job.working_directory, stdin, stdout, stderr))
    return Launch(script, (list(map(os.fsencode, job.command)), directory, origin.umask, paths, append))


def _needs_a_shell(job: JobDescriptor) -> bool:
    return patterns.INDEX in job.working_directory or any(
        script_opens(job, pattern) for pattern in (job.stdin, job.stdout, job.stderr)
    )
