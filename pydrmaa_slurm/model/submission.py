"""A job that Slurm has accepted from us."""

import attrs

from .descriptor import JobDescriptor
from .identity import ExpectedIdentity
from .job_id import JobId


@attrs.frozen(kw_only=True, weakref_slot=False)
class Submission:
    """One job or array. The two times are monotonic, and an outage can put them far apart."""

    job_id: JobId
    descriptor: JobDescriptor
    identity: ExpectedIdentity
    sent_at: float  # the job did not exist before this
    answered_at: float  # when Slurm told us its id
