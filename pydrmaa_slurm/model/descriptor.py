"""One submission, complete and checked, in no wire format."""

from collections.abc import Mapping
from typing import Any

import attrs

from native_spec_grammar import (
    Array,
    Binding,
    Constraint,
    Dependency,
    Export,
    GresList,
    HostList,
    MailTypes,
    Moment,
    NodeRange,
    Topology,
    WarningSignal,
)

from .counts import Counts, derive_counts
from .patterns import NO_INDEX


@attrs.frozen
class BulkPart:
    """One of several arrays that make up a bulk: Slurm's task `n` has the index `offset + step * n`."""

    whole: range
    offset: int = 0
    step: int = 1

    @property
    def renumbered(self) -> bool:
        return (self.offset, self.step) != (0, 1)


@attrs.frozen(kw_only=True)
class JobDescriptor:
    """None means "not asked for". Sizes are MiB; times are minutes, with 0 for no limit.

    The option table in native_spec_grammar says which option sets which field.
    """

    command: tuple[str, ...]
    commands: tuple[tuple[str, ...], ...] = attrs.field(default=(), repr=False)  # if set, task n runs the nth
    environment: tuple[tuple[str, str], ...] = attrs.field(default=(), repr=False)  # added to the inherited one
    working_directory: str  # absolute; in an array it may hold the index placeholder
    stdin: str | None = None  # absolute patterns: see model.patterns
    stdout: str | None = None
    stderr: str | None = None
    open_mode: str | None = None
    export: Export | None = None
    export_file: str | None = None

    name: str
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    reservation: str | None = None
    clusters: str | None = None
    comment: str | None = None
    wckey: str | None = None

    nodes: NodeRange | None = None
    ntasks: int | None = None
    cpus_per_task: int | None = None
    min_cpus_per_node: int | None = None
    ntasks_per_node: int | None = None
    ntasks_per_socket: int | None = None
    ntasks_per_core: int | None = None
    ntasks_per_gpu: int | None = None
    topology: Topology | None = None
    sockets_per_node: int | None = None
    cores_per_socket: int | None = None
    threads_per_core: int | None = None
    hint: str | None = None
    distribution: str | None = None
    overcommit: bool = False
    oversubscribe: bool = False
    exclusive: bool | str = False
    cpu_bind: Binding | None = None

    mem_per_node: int | None = None
    mem_per_cpu: int | None = None
    mem_per_gpu: int | None = None
    mem_bind: Binding | None = None
    tmp_disk: int | None = None

    gres: GresList | None = None
    gpus: GresList | None = None
    gpus_per_node: GresList | None = None
    gpus_per_socket: GresList | None = None
    gpus_per_task: GresList | None = None
    cpus_per_gpu: int | None = None
    licenses: str | None = None

    nodelist: HostList | None = None
    exclude: HostList | None = None
    constraint: Constraint | None = None
    prefer: Constraint | None = None
    contiguous: bool = False

    time_limit: int | None = None
    time_min: int | None = None
    signal: WarningSignal | None = None
    begin: Moment | None = None
    deadline: Moment | None = None
    dependency: Dependency | None = None
    kill_on_invalid_dep: str | None = None
    array: Array | None = None
    bulk_part: BulkPart | None = None
    hold: bool = False
    nice: int | None = None
    requeue: bool | str | None = None

    mail_types: MailTypes | None = None
    mail_user: str | None = None

    other_options: tuple[str, ...] = ()  # sbatch options that only Slurm needs to understand
    unknown_options: tuple[str, ...] = ()  # from a newer release or a plugin, or misspelt

    def fields(self) -> Mapping[str, Any]:
        """The fields that are set."""
        return {name: value for name, default in _DEFAULTS if (value := getattr(self, name)) is not default}

    def index_of(self, task: int | None) -> int:
        """What %a gives in the task that Slurm numbers so."""
        if task is None:
            return NO_INDEX
        return self.bulk_part.offset + self.bulk_part.step * task if self.bulk_part else task

    @property
    def counts(self) -> Counts:
        return derive_counts(self)

    @property
    def min_cpus(self) -> int:
        """CPUs for the whole job: ntasks x cpus-per-task, with sbatch's defaults and derived counts."""
        return self.counts.min_cpus

    @property
    def cluster(self) -> str | None:
        """The first cluster asked for; None is the local one."""
        first = (self.clusters or "").partition(",")[0]
        return first if first not in ("", "all") else None


_DEFAULTS = [(field.name, field.default) for field in attrs.fields(JobDescriptor)]
