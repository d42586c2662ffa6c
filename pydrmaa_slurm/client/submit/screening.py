"""Put each job before the session's policy."""

import time

from ...errors import ConflictingAttributeValuesException, DrmCommunicationException
from ...model.descriptor import JobDescriptor
from ...model.site import Site
from ...policy import Policy, enforce
from .submitter import Submitter

SITE_LIFETIME = 60  # seconds
_SOONEST_REFRESH = 1  # for a job that names a partition or reservation which may be new


class Screen:
    def __init__(self, policy: Policy, submitter: Submitter) -> None:
        self._policy, self._submitter = policy, submitter
        self._sites: dict[str | None, tuple[Site, float]] = {}

    def admit(self, job: JobDescriptor, bulk: range | None) -> JobDescriptor:
        admitted = enforce(self._policy, job, lambda: self._submitter.patiently(lambda: self._site(job)))
        if bulk is not None and (admitted.array is None or admitted.array.ranges != (bulk,)):
            raise ConflictingAttributeValuesException(
                f"a policy may throttle a bulk but not change its indices, as from {job.array} to {admitted.array}"
            )
        return admitted

    def _site(self, job: JobDescriptor) -> Site:
        site, read_at = self._sites.get(job.cluster, (None, 0.0))
        if site and time.monotonic() - read_at < (SITE_LIFETIME if _knows(site, job) else _SOONEST_REFRESH):
            return site
        try:
            site = self._submitter.backend.site(job.cluster)
        except DrmCommunicationException:  # in an outage, what was last known will do
            if site is None:
                raise
        self._sites[job.cluster] = site, time.monotonic()
        return site


def _knows(site: Site, job: JobDescriptor) -> bool:
    named = ((job.partition, site.partitions), (job.reservation, site.reservations))
    return all(name in known for names, known in named if names for name in names.split(","))
