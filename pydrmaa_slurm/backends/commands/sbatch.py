"""Submit with sbatch."""

import os
import re
import tempfile
from typing import NamedTuple

import attrs

import native_spec_grammar as grammar

from ...errors import DeniedByDrmException, DrmaaException, DrmCommunicationException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...slurm import tags
from ...slurm.environment import job_environment
from ...slurm.job_desc import slurm_pattern
from ...slurm.messages import spelling_hints
from ...slurm.script import batch_script, launcher_directory, launcher_streams
from .process import CommandResult, run

_SRUN_FIELDS = [option.field for option in grammar.OPTIONS if option.for_srun and option.field]
_ID_LINE = re.compile(r"^(?:Submitted batch job )?([0-9]{1,10})(?:(?:;| on cluster )([\w.-]+))?[ \r]*$", re.MULTILINE)


class Invocation(NamedTuple):
    """How sbatch is run for one job."""

    command: list[str]  # to be followed by the script's path
    script: str
    environment: dict[str, str]


def invocation(job: JobDescriptor) -> Invocation:
    """Work out sbatch's options, script and environment."""
    variables, renamed, unrenamed = job_environment(job)
    fields = dict(job.fields())
    fields.update(dict.fromkeys(_SRUN_FIELDS))
    fields["working_directory"] = launcher_directory(job)
    for name, pattern in launcher_streams(job).items():
        fields[name] = pattern and slurm_pattern(pattern, job)
    if job.export_file and not job.export:
        fields["export"] = "ALL"  # the default, but 26.05 ignores the file unless it is spelt out
    if job.export and not job.export.everything and unrenamed:
        fields["export"] = attrs.evolve(job.export, text=",".join([*job.export.names, *unrenamed]))
    return Invocation(["sbatch", "--parsable", *grammar.render(fields)], batch_script(job, renamed), variables)


def submit(job: JobDescriptor, tag: str) -> CommandResult:
    """Run sbatch once, and return what it printed."""
    command, script, environment = invocation(job)
    try:
        descriptor, path = tempfile.mkstemp(prefix=tags.script_prefix(tag))
        with open(descriptor, "wb") as file:
            file.write(os.fsencode(tags.tagged_script(script, tag)))
    except OSError as error:
        raise DrmCommunicationException(f"cannot write the job's script for sbatch: {error}") from error
    try:
        return run([*command, path], environment, context=job.context)
    finally:
        os.unlink(path)


def printed_ids(result: CommandResult) -> list[JobId]:
    """Return the id on each line that looks like sbatch's answer. A site's wrapper may print more of them."""
    ids = [JobId.of(int(number), cluster=cluster) for number, cluster in _ID_LINE.findall(result.output)]
    return [job_id for job_id in ids if job_id.is_possible]


def is_clear(result: CommandResult) -> bool:
    """Tell whether sbatch succeeded and printed one id, and no other number that could be the real one."""
    rest, id_lines = _ID_LINE.subn("", result.output)
    return result.code == 0 and id_lines == 1 and not re.search("[0-9]", rest) and not result.complained


def failure(result: CommandResult, job: JobDescriptor) -> DrmaaException:
    """Return the error for a submission that gave no job. A site's wrapper may give its reason on stdout."""
    if result.code > 0:
        result = result._replace(messages=f"{result.output.strip()}\n{result.messages}".strip())
    error = result.failure()
    if isinstance(error, DeniedByDrmException):
        return DeniedByDrmException(error.text + spelling_hints(job))
    return error
