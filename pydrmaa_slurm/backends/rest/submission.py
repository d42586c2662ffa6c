"""Submit through slurmrestd, with everything that was asked for or not at all."""

import logging
import os
import re
from contextlib import suppress
from signal import SIGKILL

import attrs

from ...errors import DeniedByDrmException, DrmaaException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...slurm.script import batch_script, launcher_directory, launcher_streams
from ..base import ReplyLost
from ..controller import spelling_hints
from .api import Api, Json
from .as_fields import as_fields
from .as_options import as_options, unsay_tasks
from .control import send_signal
from .marks import marked
from .queue import Queue
from .refusals import Inexpressible, check_consistency
from .variables import job_variables

log = logging.getLogger(__name__)

_PASSED_OVER = re.compile("Ignoring|being treated as")  # in warnings about a job that was submitted all the same
_HAS_MORE_FIELDS = 40  # than the versions that follow it


def submit(api: Api, queue: Queue, job: JobDescriptor, tag: str) -> JobId:
    version, body = _request(api, job, tag)
    reply = api.call("POST", "job/submit", body, version=None if version == api.version else version)
    if not isinstance(number := reply.body.get("job_id"), int) or not number:
        raise reply.failure() if reply.complaint else ReplyLost("slurmrestd's reply holds no job id")
    job_id = JobId.of(number)
    warnings = [each.get("description", "") for each in reply.body.get("warnings") or ()]
    if dropped := "; ".join(filter(_PASSED_OVER.search, warnings)):
        fate = "could not be cancelled"
        with suppress(DrmaaException):
            send_signal(api, queue, SIGKILL, [job_id])
            fate = "was cancelled"
        raise DeniedByDrmException(f"slurmrestd left out part of job {job_id}, which {fate}: {dropped}")
    if message := reply.body.get("job_submit_user_msg"):
        log.warning("job %s: %s", job_id, message.strip())
    return job_id


def _request(api: Api, job: JobDescriptor, tag: str) -> tuple[int, Json]:
    check_consistency(job, api.release)
    variables, carried = job_variables(job, api.release, api.tokens.current())
    streams = launcher_streams(job)
    streams["stdin"] = marked(streams["stdin"] or os.devnull, tag)
    launched = attrs.evolve(job, working_directory=launcher_directory(job), **streams)  # type: ignore[arg-type]
    try:
        version, fields = _described(api, launched, variables)
    except Inexpressible as error:
        options = ", ".join(option.partition("=")[0] if len(option) > 60 else option for option in error.args)
        raise DeniedByDrmException(
            f"{options} cannot be given to slurmrestd (Slurm {api.release}, API v0.0.{api.version})"
            + spelling_hints(job)
        ) from None
    script = batch_script(job, carried)
    if version == 38 and (amends := unsay_tasks(job, api.release)):
        script = script.replace("\n", f"\n{amends}\n", 1)
    return version, {"script": script, "job": fields}


def _described(api: Api, job: JobDescriptor, variables: dict[str, str]) -> tuple[int, Json]:
    if job.clusters:  # sbatch would talk to another controller
        raise Inexpressible("--clusters")
    if api.version == 38:
        return 38, as_options(job, api.release, variables)
    try:
        return api.version, as_fields(job, api.release, variables, api.version)
    except Inexpressible:
        with suppress(Inexpressible):
            fields = as_fields(job, api.release, variables, _HAS_MORE_FIELDS)
            if api.serves(_HAS_MORE_FIELDS):
                return _HAS_MORE_FIELDS, fields
        raise
