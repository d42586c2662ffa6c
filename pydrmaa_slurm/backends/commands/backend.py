"""The `slurm` backend."""

import shutil
from collections.abc import Collection

from ...errors import DrmaaException, DrmCommunicationException, DrmsInitException, InvalidContactStringException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.site import Site
from ..base import Backend, Statuses, Traits
from ..controller import read_traits
from . import sacct, sbatch, squeue
from .control import control
from .process import on_cluster, run
from .site import read_site
from .tables import NO_SUCH_CLUSTER, settings

_FIRST_FEDERATED_ID = 2**26
_USE_SIM = "To run jobs on this machine instead, use the contact string sim, or set PYDRMAA_SLURM_CONTACT=sim"


def connect(argument: str) -> Backend:
    if argument:
        raise InvalidContactStringException("the slurm backend takes no argument; SLURM_CONF chooses the cluster")
    if missing := [name for name in ("sbatch", "squeue", "scontrol", "scancel") if not shutil.which(name)]:
        raise DrmsInitException(f"Slurm's {', '.join(missing)} cannot be found on PATH. {_USE_SIM}")
    try:
        reply = run(["scontrol", "--version"])
        if reply.code:
            raise reply.failure()
    except DrmaaException as error:
        raise DrmsInitException(f"Slurm is installed but not set up: {error.text}\n{_USE_SIM}") from None
    return SlurmBackend(reply.output.strip().rpartition(" ")[2])


class SlurmBackend(Backend):
    def __init__(self, release: str) -> None:
        self.name = f"SLURM {release}"
        self._release = release
        self._traits: dict[str | None, Traits] = {}
        self._of_other_users: dict[str | None, set[int]] = {}

    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        return sbatch.submit(job, tag)

    def control(self, action: str, ids: Collection[JobId]) -> None:
        control(self, action, ids)

    def query(self, ids: Collection[JobId]) -> Statuses:
        """squeue can ask the controller for one job, one user's jobs, or everything; take the least."""
        cluster = next(iter(ids)).cluster
        numbers = _numbers(ids)
        scope = ["--local" if max(numbers) < _FIRST_FEDERATED_ID else "--federation"]  # --local saves an RPC
        bare = frozenset(job.local for job in ids if "_" not in job.local)
        if len(numbers) == 1:
            return squeue.statuses([*scope, f"--jobs={min(numbers)}"], cluster, bare)
        foreign = numbers & self._of_other_users.get(cluster, set())
        if not foreign:
            found = squeue.statuses([*scope, squeue.mine()], cluster, bare)
            if all(job in found for job in ids) or not (foreign := numbers - _numbers(found)):
                return found
        found = squeue.statuses(scope, cluster, bare)
        self._of_other_users[cluster] = foreign & _numbers(found)
        return found

    def site(self, cluster: str | None) -> Site:
        return read_site(cluster)

    def survey(self, cluster: str | None) -> Statuses:
        return squeue.statuses(["--local", squeue.mine()], cluster)

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        return sacct.statuses(ids, self._release, timeout)

    def find(self, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        for_another_user = any(option.startswith("--uid=") for option in job.other_options)
        found = set()
        for cluster in self._clusters(job):
            scripts = list(squeue.commands([] if for_another_user else [squeue.mine()], cluster))
            tagged = {job_id for job_id, script in scripts if sbatch.tag_in(script) == tag}
            if not tagged and self.traits(cluster).has_accounting:
                lines = sacct.submit_lines(sacct.recent(since, for_another_user), cluster)
                tagged = {job_id for job_id, line in lines if sbatch.tag_in(line) == tag}
            found |= tagged
        return sorted(found, key=lambda job_id: job_id.number)

    def tag_of(self, job_id: JobId) -> str | None:
        selection = [f"--jobs={job_id.number}"]
        scripts = list(squeue.commands(selection, job_id.cluster)) or sacct.submit_lines(selection, job_id.cluster)
        return next((sbatch.tag_in(script) for _, script in scripts), None)

    def error_file(self, job_id: JobId) -> str | None:
        return squeue.error_file(job_id)

    def traits(self, cluster: str | None) -> Traits:
        if cluster not in self._traits:
            self._traits[cluster] = _read_traits(cluster)
        return self._traits[cluster]

    @staticmethod
    def _clusters(job: JobDescriptor) -> list[str | None]:
        if job.clusters != "all":
            return [*job.clusters.split(",")] if job.clusters else [None]
        reply = run(["sacctmgr", "--noheader", "--parsable2", "list", "clusters", "format=cluster"])
        if reply.code:
            raise DrmCommunicationException(reply.failure().text)
        return [*reply.output.split()]


def _numbers(ids: Collection[JobId]) -> set[int]:
    return set(map(int, {job.partition("_")[0].partition(".")[0] for job in ids}))


def _read_traits(cluster: str | None) -> Traits:
    reply = run(["scontrol", *on_cluster(cluster), "show", "config"])
    if NO_SUCH_CLUSTER in reply.messages:
        return Traits()  # whatever comes next will be refused in Slurm's words
    config = settings(reply.output)
    if "MaxArraySize" not in config:
        raise DrmCommunicationException(reply.failure().text)
    traits = read_traits(config)
    return traits if shutil.which("sacct") else traits._replace(has_accounting=False)
