"""One submission, complete and checked, in no wire format."""

from collections.abc import Mapping
from typing import Any

import attrs

from .context import SubmitterContext
from .counts import Counts, derive_counts
from .job_fields import BulkPart, JobFields
from .patterns import NO_INDEX

__all__ = ["BulkPart", "JobDescriptor"]

_DEFAULTS = {field.name: field.default for field in attrs.fields(JobFields)}


@attrs.frozen(kw_only=True)
class JobDescriptor(JobFields):
    """A job as a policy sees it and a backend submits it. `JobFields` lists its fields.

    None means "not asked for". Sizes are MiB; times are minutes, with 0 for no limit.
    A descriptor is frozen: `attrs.evolve(job, time_limit=60)` makes a changed copy.
    """

    context: SubmitterContext = attrs.field(factory=SubmitterContext, eq=False, repr=False)

    def fields(self) -> Mapping[str, Any]:
        """Return what the job asks for: the fields that are set, by name, without `context`."""
        fields = {}
        for name, default in _DEFAULTS.items():
            value = getattr(self, name)
            if value is not default:
                fields[name] = value
        return fields

    def index_of(self, task: int | None) -> int:
        """Return the index, as %a gives it, of the task that Slurm numbers `task`."""
        if task is None:
            return NO_INDEX
        if self.bulk_part is None:
            return task
        return self.bulk_part.offset + self.bulk_part.step * task

    @property
    def counts(self) -> Counts:
        """The numbers of nodes, tasks and CPUs that Slurm 22.05's sbatch would derive."""
        return derive_counts(self)

    @property
    def min_cpus(self) -> int:
        """The CPUs for the whole job: ntasks x cpus-per-task, with sbatch's defaults and derived counts."""
        return self.counts.min_cpus

    @property
    def cluster(self) -> str | None:
        """The first cluster asked for; None is the local one."""
        first = (self.clusters or "").partition(",")[0]
        if first in ("", "all"):
            return None
        return first
