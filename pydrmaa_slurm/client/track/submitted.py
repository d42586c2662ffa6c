"""The first record of a job that we have submitted."""

from ...model.job_id import JobId
from ...model.outcome import drmaa_state
from ...model.status import USER_HOLD, JobStatus
from ...model.submission import Submission
from .job import Job, handle_of
from .ledger import Ledger


def submitted_job(submission: Submission, ledger: Ledger) -> Job:
    """Make the record of a job that was just submitted, with the status that it must have had at first."""
    held = submission.descriptor.hold
    reason = USER_HOLD if held else ""
    status = JobStatus("PENDING", reason=reason, held=held, submit_time=submission.identity.sent_at)
    state = drmaa_state(status)

    task_ids = []
    if submission.descriptor.array:
        number = submission.job_id.number
        cluster = submission.job_id.cluster
        task_ids = [JobId.of(number, index, cluster) for index in submission.descriptor.array.indices()]
    prefix = ledger.handle_prefix([submission.job_id, *task_ids], submission.identity.tag)

    def record(job_id: JobId) -> Job:
        return Job(
            id=job_id,
            handle=handle_of(job_id, prefix),
            status=status,
            state=state,
            identity=submission.identity,
            known_at=submission.sent_at,
            verified_at=submission.answered_at,
        )

    job = record(submission.job_id)
    job.tasks = [record(task_id) for task_id in task_ids] or None
    return job
