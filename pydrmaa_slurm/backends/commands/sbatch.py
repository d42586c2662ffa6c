"""Submit with sbatch."""

import logging
import os
import re
import tempfile
from typing import NamedTuple

import attrs

import native_spec_grammar as grammar

from ...errors import DeniedByDrmException, DrmCommunicationException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...slurm.environment import passage
from ...slurm.job_desc import slurm_pattern
from ...slurm.script import batch_script, launcher_directory, launcher_streams
from ..controller import spelling_hints
from .process import run

log = logging.getLogger(__name__)

_SRUN_FIELDS = [option.field for option in grammar.OPTIONS if option.for_srun]
_ID = re.compile(r"^(?:Submitted batch job )?([0-9]+)(?:(?:;| on cluster )(\S+))?[ \r]*$", re.MULTILINE)
_SCRIPT_NAME = re.compile(r"/pydrmaa-slurm-([0-9a-f]+-[0-9]+)\.")


class Invocation(NamedTuple):
    command: list[str]  # to be followed by the script's path
    script: str
    environment: dict[str, str]


def invocation(job: JobDescriptor) -> Invocation:
    variables, carried, uncarried = passage(job)
    fields = {**job.fields(), **dict.fromkeys(filter(None, _SRUN_FIELDS)), "working_directory": launcher_directory(job)}
    for name, pattern in launcher_streams(job).items():
        fields[name] = pattern and slurm_pattern(pattern, job)
    if job.export_file and not job.export:
        fields["export"] = "ALL"  # the default, but 26.05 ignores the file unless it is spelt out
    if job.export and not job.export.everything and uncarried:
        fields["export"] = attrs.evolve(job.export, text=",".join([*job.export.names, *uncarried]))
    return Invocation(["sbatch", "--parsable", *grammar.render(fields)], batch_script(job, carried), variables)


def submit(job: JobDescriptor, tag: str) -> JobId:
    command, script, environment = invocation(job)
    # The script's name carries the tag: Slurm records it, and it uses up no field that users may want.
    try:
        descriptor, path = tempfile.mkstemp(prefix=f"pydrmaa-slurm-{tag}.")
        with open(descriptor, "wb") as file:
            file.write(os.fsencode(script))
    except OSError as error:
        raise DrmCommunicationException(f"cannot write the job's script for sbatch: {error}") from error
    try:
        reply = run([*command, path], environment)
    finally:
        os.unlink(path)
    if answers := _ID.findall(reply.output):
        number, cluster = answers[-1]
        if reply.messages:
            log.warning("job %s: %s", number, reply.messages)
        return JobId.of(number, cluster=cluster if job.clusters else None)
    failure = reply.failure()
    if isinstance(failure, DeniedByDrmException):
        raise DeniedByDrmException(failure.text + spelling_hints(job))
    raise failure


def tag_in(command: str) -> str | None:
    """The tag in a job's command or submit line."""
    tags = _SCRIPT_NAME.findall(command)
    return tags[-1] if tags else None
