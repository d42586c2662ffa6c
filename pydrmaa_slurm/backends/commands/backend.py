"""The `slurm` backend."""

import logging
import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress

from ...errors import (
    DrmaaException,
    DrmCommunicationException,
    DrmsInitException,
    InvalidContactStringException,
    ReplyLost,
)
from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.identity import CLOCK_SKEW
from ...model.job_id import JobId
from ...model.releases import Release
from ...model.site import Site
from ...model.status import JobStatus
from ...slurm import tags
from ...slurm.job_ids import FIRST_FEDERATED_NUMBER, canonical
from ..base import Backend, Statuses, Traits
from ..config import read_traits
from . import sacct, sbatch, squeue
from .control import control
from .process import CommandResult, on_cluster, run
from .site import read_site
from .tables import NO_SUCH_CLUSTER, settings

log = logging.getLogger(__name__)

_USE_SIM = "To run jobs on this machine instead, use the contact string sim, or set PYDRMAA_SLURM_CONTACT=sim"


def connect(argument: str) -> Backend:
    """Check that Slurm's commands work here, and return the backend."""
    if argument:
        raise InvalidContactStringException("the slurm backend takes no argument; SLURM_CONF chooses the cluster")
    missing = [name for name in ("sbatch", "squeue", "scontrol", "scancel") if not shutil.which(name)]
    if missing:
        raise DrmsInitException(f"Slurm's {', '.join(missing)} cannot be found on PATH. {_USE_SIM}")
    try:
        result = run(["scontrol", "--version"])
        if result.code:
            raise result.failure()
    except DrmaaException as error:
        raise DrmsInitException(f"Slurm is installed but not set up: {error.text}\n{_USE_SIM}") from None
    return SlurmBackend(Release.parse(result.output.strip().rpartition(" ")[2]))


class SlurmBackend(Backend):
    """Reaches Slurm through its commands."""

    def __init__(self, release: Release) -> None:
        self.name = f"SLURM {release}"
        self._release = release
        self._has_sacct = bool(shutil.which("sacct"))
        self._configs: dict[str | None, dict[str, str]] = {}
        self._of_other_users: dict[str | None, set[int]] = {}
        self._redirected_to: set[str | None] = set()  # clusters to which the site has sent our jobs

    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        began = time.time()
        result = sbatch.submit(job, tag)
        printed = sbatch.printed_ids(result)
        if printed and sbatch.is_clear(result):
            job_id = printed[-1]
        elif result.output.strip():
            job_id = self._decide_by_tag(job, tag, result, began)
        else:
            raise sbatch.failure(result, job)
        if result.messages:
            log.warning("job %s: %s", job_id.number, result.messages)
        if job_id.cluster and not job.clusters:
            return self._redirected(job_id)
        return job_id

    def _redirected(self, job_id: JobId) -> JobId:
        """Return the id of a job for which the site chose the cluster, which may be the local one."""
        with suppress(DrmaaException):
            if job_id.cluster == self._config(None).get("ClusterName"):
                return JobId.of(job_id.number)
        self._redirected_to.add(job_id.cluster)
        return job_id

    def _decide_by_tag(self, job: JobDescriptor, tag: str, result: CommandResult, began: float) -> JobId:
        """Return the job that sbatch submitted, when a site's wrapper has printed more, or other, than its id."""
        doubt = f"the output of sbatch does not show which job it submitted: {result.output.strip()[-200:]!r}"
        try:
            for job_id in reversed(sbatch.printed_ids(result)):
                found = {each: status for each, status in self.query([job_id]).items() if each.number == job_id.number}
                if job_id in self._tagged(found, tag, since=0):
                    return job_id
            tagged = self.find(job, tag, began)
        except DrmaaException as error:
            raise ReplyLost(f"{doubt}\n{error.text}") from error
        if tagged:
            return tagged[0]
        if result.code > 0 or result.complained:
            raise sbatch.failure(result, job)
        raise ReplyLost(doubt)

    def control(self, action: str, ids: Collection[JobId]) -> None:
        control(self, action, ids)

    def query(self, ids: Collection[JobId]) -> Statuses:
        cluster = next(iter(ids)).cluster
        numbers = _numbers(ids)
        scope = ["--local"]  # which saves an RPC
        if max(numbers) >= FIRST_FEDERATED_NUMBER:
            scope = ["--sibling"]  # or the origin's placeholder hides the record of the cluster that has the job
        # squeue can ask the controller for one job, for one user's jobs, or for everything.
        if len(numbers) == 1:
            scope.append(f"--jobs={min(numbers)}")
        narrowed = scope
        if len(numbers) > 1 and numbers.isdisjoint(self._of_other_users.get(cluster, ())):
            narrowed = [*scope, squeue.mine()]
        first = squeue.listing(narrowed, cluster, ids)
        if first.says_no_such_job or _has_all(first, ids):
            return first.statuses
        found = squeue.listing(scope, cluster, ids, expand_arrays=False).statuses | first.statuses
        if len(numbers) > 1:
            self._of_other_users[cluster] = numbers & _numbers(_of_other_users(found))
        return found

    def site(self, cluster: str | None) -> Site:
        return read_site(cluster)

    def survey(self, cluster: str | None) -> Statuses:
        return squeue.listing(["--local", squeue.mine()], cluster).statuses

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        return sacct.statuses(ids, self._release, timeout)

    def find(self, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        clusters = _clusters_named(job)
        if not job.clusters:
            clusters += self._redirected_to
        found = [job_id for cluster in clusters for job_id in self._find_on(cluster, job, tag, since)]
        if not found and not job.clusters and self.traits(None).has_accounting:
            found = self._find_elsewhere(job, tag, since)
        return _without_siblings(found)

    def _find_elsewhere(self, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        """Search the other clusters, to which the site may have sent the job. One that is down does not stop us."""
        searched = {self._config(None)["ClusterName"], *self._redirected_to}
        found = []
        for cluster in _all_clusters():
            if cluster not in searched:
                with suppress(DrmaaException):
                    found += self._find_on(cluster, job, tag, since)
        return found

    def _find_on(self, cluster: str | None, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        for_another_user = any(option.startswith("--uid=") for option in job.other_options)
        selection = []
        if not for_another_user:
            selection.append(squeue.mine())
        queue = squeue.listing(selection, cluster, expand_arrays=False).statuses
        found = self._tagged(queue, tag, since)
        if found or not self.traits(cluster).has_accounting:
            return found
        recorded = sacct.recent(since, cluster, self._release, all_users=for_another_user)
        tagged = {each for each, status in recorded.items() if status.identity and status.identity.tag == tag}
        return list({job_id.with_task(None) for job_id in tagged})

    def _tagged(self, queue: Statuses, tag: str, since: float) -> list[JobId]:
        """Return the bare ids of the jobs that have the tag, in their records or else in their scripts."""
        found = set()
        untagged = set()
        for job_id, status in queue.items():
            identity = status.identity
            if identity is None:
                continue
            if identity.tag == tag:
                found.add(job_id.with_task(None))
            elif not identity.tag and status.submit_time >= since - CLOCK_SKEW:
                untagged.add(job_id.with_task(None))
        return list(found) or [job_id for job_id in untagged if self.tag_of(job_id) == tag]

    def tag_of(self, job_id: JobId) -> str | None:
        result = run(["scontrol", *on_cluster(job_id.cluster), "write", "batch_script", str(job_id.number), "-"])
        if result.output:
            return tags.tag_in_script(result.output)
        error = result.failure()
        if isinstance(error, DrmCommunicationException):
            raise DrmCommunicationException(error.text)
        return ""  # it is another user's, or no batch job

    def error_file(self, job_id: JobId) -> str | None:
        return squeue.error_file(job_id)

    def traits(self, cluster: str | None) -> Traits:
        config = self._config(cluster)
        if not config:
            return Traits()  # there is no such cluster, and whatever comes next will be refused in Slurm's words
        traits = read_traits(config)
        return traits._replace(has_accounting=traits.has_accounting and self._has_sacct)

    def _config(self, cluster: str | None) -> dict[str, str]:
        if cluster not in self._configs:
            self._configs[cluster] = _read_config(cluster)
        return self._configs[cluster]


def _numbers(ids: Collection[JobId]) -> set[int]:
    texts = {job_id.partition("_")[0].partition(".")[0] for job_id in ids}  # an array's tasks are many
    return set(map(int, texts))


def _has_all(listing: squeue.Listing, ids: Collection[JobId]) -> bool:
    """Tell whether the listing has every job, and surely every task of an array that was named by its bare id."""
    absent = [job_id for job_id in ids if job_id not in listing.statuses]
    if not absent:
        return True
    started_arrays = _numbers(listing.statuses) - listing.waiting_arrays
    return all(job_id.task is None and job_id.number in started_arrays for job_id in absent)


def _of_other_users(found: Statuses) -> dict[JobId, JobStatus]:
    user = patterns.user_name(os.getuid())
    return {job_id: status for job_id, status in found.items() if status.identity and status.identity.owner != user}


def _clusters_named(job: JobDescriptor) -> list[str | None]:
    if not job.clusters:
        return [None]
    if job.clusters == "all":
        return [*_all_clusters()]
    return [*job.clusters.split(",")]


def _all_clusters() -> list[str]:
    result = run(["sacctmgr", "--noheader", "--parsable2", "list", "clusters", "format=cluster"])
    if result.code:
        raise DrmCommunicationException(result.failure().text)
    return result.output.split()


def _without_siblings(ids: list[JobId]) -> list[JobId]:
    """Sort the ids, and keep one for each job of a federation, whose members all list it."""
    unique: dict[JobId, JobId] = {}
    for job_id in ids:
        unique.setdefault(canonical(job_id), job_id)
    return sorted(unique.values(), key=lambda job_id: job_id.number)


def _read_config(cluster: str | None) -> dict[str, str]:
    result = run(["scontrol", *on_cluster(cluster), "show", "config"])
    if NO_SUCH_CLUSTER in result.messages:
        return {}
    config = settings(result.output)
    if "MaxArraySize" not in config:
        raise DrmCommunicationException(result.failure().text)
    return config
