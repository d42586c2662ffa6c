"""Put each job before the session's policy."""

from ...backends.base import Backend
from ...errors import ConflictingAttributeValuesException, DrmCommunicationException
from ...model.descriptor import JobDescriptor
from ...model.site import Site
from ...policy import Policy, enforce
from ...retrying import Retrier

SITE_LIFETIME = 60  # seconds
_SOONEST_REFRESH = 1  # seconds, for a job that names a partition or reservation which may be new


class PolicyCheck:
    """Runs a policy, and keeps what the policy may know of each cluster."""

    def __init__(self, policy: Policy, backend: Backend, retrier: Retrier) -> None:
        self._policy = policy
        self._backend = backend
        self._retrier = retrier
        self._sites: dict[str | None, tuple[Site, float]] = {}  # each with the time at which it was read

    def admit(self, job: JobDescriptor, bulk: range | None) -> JobDescriptor:
        """Return the job as the policy leaves it. Raises DeniedByDrmException if the policy refuses it."""

        def read_site() -> Site:
            return self._retrier.call(lambda: self._site(job))

        admitted = enforce(self._policy, job, read_site)
        if bulk is not None and (admitted.array is None or admitted.array.ranges != (bulk,)):
            raise ConflictingAttributeValuesException(
                f"a policy may throttle a bulk but not change its indices, as from {job.array} to {admitted.array}"
            )
        return admitted

    def _site(self, job: JobDescriptor) -> Site:
        clock = self._retrier.clock
        site, read_at = self._sites.get(job.cluster, (None, 0.0))
        if site and clock.monotonic() - read_at < _lifetime(site, job):
            return site
        try:
            site = self._backend.site(job.cluster)
        except DrmCommunicationException:  # in an outage, what was last known will do
            if site is None:
                raise
        self._sites[job.cluster] = site, clock.monotonic()
        return site


def _lifetime(site: Site, job: JobDescriptor) -> float:
    for names, known in ((job.partition, site.partitions), (job.reservation, site.reservations)):
        if names and not all(name in known for name in names.split(",")):
            return _SOONEST_REFRESH
    return SITE_LIFETIME
