"""The fields of a job descriptor, apart from what is derived from them."""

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


@attrs.frozen
class BulkPart:
    """One of several arrays that make up a bulk: Slurm's task `n` has the index `offset + step * n`."""

    whole: range
    offset: int = 0
    step: int = 1

    @property
    def renumbered(self) -> bool:
        """Whether the bulk's indices differ from Slurm's task numbers."""
        return self.offset != 0 or self.step != 1


@attrs.frozen(kw_only=True)
class JobFields:
    """What a job asks for. This is the base of `JobDescriptor`, which adds the counts that are derived from it.

    None means "not asked for". Sizes are MiB; times are minutes, with 0 for no limit.
    native_spec_grammar.options says which option sets each field, and slurm.wire_names what Slurm calls it.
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
