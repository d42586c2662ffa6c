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
from ...model.releases import ApiDifference
from ...slurm.messages import spelling_hints
from ...slurm.script import batch_script, launcher_directory, launcher_streams
from ...slurm.tags import tagged_input
from ..base import ReplyLost
from .api import Api, Json, RestReply
from .control import send_signal
from .job_v38 import job_v38, unset_ntasks_line
from .job_v40 import job_v40
from .queue import JobQueue
from .refusals import Inexpressible, check_consistency
from .variables import job_variables

log = logging.getLogger(__name__)

_PASSED_OVER = re.compile("Ignoring|being treated as")  # in warnings about a job that was submitted all the same
_VERSION_WITH_MORE_FIELDS = ApiDifference.CORES_PER_SOCKET_KEY.since  # some later versions lack that one


def submit(api: Api, queue: JobQueue, job: JobDescriptor, tag: str) -> JobId:
    """Submit the job once. If slurmrestd submits only part of it, cancel that and raise DeniedByDrmException."""
    version, body = _request(api, job, tag)
    if version == api.version:
        reply = api.call("POST", "job/submit", body)  # which finds the new version after an upgrade of Slurm
    else:
        reply = api.call("POST", "job/submit", body, version=version)
    number = reply.body.get("job_id")
    if not isinstance(number, int) or not number:
        if reply.complaint:
            raise reply.failure()
        raise ReplyLost("slurmrestd's reply holds no job id")
    job_id = JobId.of(number)
    queue.forget([number])
    faults = _faults(reply)
    if faults:
        fate = "could not be cancelled"
        with suppress(DrmaaException):
            send_signal(api, queue, SIGKILL, [job_id])
            fate = "was cancelled"
        raise DeniedByDrmException(f"slurmrestd left out part of job {job_id}, which {fate}: {'; '.join(faults)}")
    message = reply.body.get("job_submit_user_msg")
    if message:
        log.warning("job %s: %s", job_id, message.strip())
    return job_id


def _faults(reply: RestReply) -> list[str]:
    """Return what a reply with a job id says was not done as asked.

    An error from the controller's own answer only says why the job must wait, and sbatch accepts such a job too
    (_job_submit_rc). Any other error is about a field that slurmrestd could not read.
    """
    warnings = [each.get("description", "") for each in reply.body.get("warnings") or ()]
    errors = [each for each in reply.body["errors"] if not _is_from_controller(each)]
    unread = [each.get("description") or each.get("error") or "" for each in errors]
    return [*filter(None, unread), *filter(_PASSED_OVER.search, warnings)]


def _is_from_controller(error: Json) -> bool:
    return "error_code" in error or error.get("source") == "slurm_submit_batch_job()"  # v0.0.38, and later versions


def _request(api: Api, job: JobDescriptor, tag: str) -> tuple[int, Json]:
    """Return the API version to use, and the body of the request."""
    check_consistency(job, api.release)
    variables, renamed = job_variables(job, api.release, api.tokens.current())
    streams = launcher_streams(job)
    launched = attrs.evolve(
        job,
        working_directory=launcher_directory(job),
        stdin=tagged_input(streams["stdin"] or os.devnull, tag),
        stdout=streams["stdout"],
        stderr=streams["stderr"],
    )
    try:
        version, fields = _job_fields(api, launched, variables)
    except Inexpressible as error:
        options = ", ".join(map(_shortened, error.args))
        raise DeniedByDrmException(
            f"{options} cannot be given to slurmrestd (Slurm {api.release}, API v0.0.{api.version})"
            + spelling_hints(job)
        ) from None
    script = batch_script(job, renamed)
    if not ApiDifference.JOB_DESC_FIELDS.is_in(version):
        prelude = unset_ntasks_line(job, api.release)
        if prelude:
            script = script.replace("\n", f"\n{prelude}\n", 1)
    return version, {"script": script, "job": fields}


def _shortened(option: str) -> str:
    if len(option) > 60:
        return option.partition("=")[0]
    return option


def _job_fields(api: Api, job: JobDescriptor, variables: dict[str, str]) -> tuple[int, Json]:
    if job.clusters:  # sbatch would talk to another controller
        raise Inexpressible("--clusters")
    if not api.has(ApiDifference.JOB_DESC_FIELDS):
        return api.version, job_v38(job, api.release, variables)
    try:
        return api.version, job_v40(job, api.release, variables, api.version)
    except Inexpressible:
        with suppress(Inexpressible):
            fields = job_v40(job, api.release, variables, _VERSION_WITH_MORE_FIELDS)
            if api.serves(_VERSION_WITH_MORE_FIELDS):
                return _VERSION_WITH_MORE_FIELDS, fields
        raise
