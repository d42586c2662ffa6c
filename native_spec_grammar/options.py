"""Every sbatch option from Slurm 22.05 to 26.05, and the few that slurm-drmaa adds."""

import attrs

from .values.arrays import ARRAY
from .values.base import Kind
from .values.binding import CPU_BIND, MEM_BIND
from .values.constraints import CONSTRAINT
from .values.dependencies import DEPENDENCY
from .values.exports import EXPORT
from .values.gres import GPUS, GRES
from .values.hosts import HOSTS
from .values.moments import MOMENT
from .values.nodes import DISTRIBUTION, HINT, NODES, TOPOLOGY
from .values.notices import MAIL_TYPES, SIGNAL
from .values.scalars import COUNT, INT32_MAX, MINUTES, NAME, SIZE, SMALL_COUNT, TEXT, VERBATIM, choice, integer

OLDEST_RELEASE = "22.05"


@attrs.frozen(eq=False)
class Option:
    """One of sbatch's options: its names, the type of its value and the field that it sets."""

    name: str
    short: str | None = None  # its letter
    kind: Kind | None = None  # None: it takes no value
    field: str | None = None  # the descriptor's; None: only Slurm needs to understand it
    bare: object = attrs.field(kw_only=True)  # its value when none is given; None: one is required
    aliases: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    dialect_names: tuple[str, ...] = attrs.field(default=(), kw_only=True)  # slurm-drmaa's
    replaces: tuple[str, ...] = attrs.field(default=(), kw_only=True)  # fields that it unsets
    accumulates: bool = attrs.field(default=False, kw_only=True)  # repeats add up; otherwise the last wins
    since: str = attrs.field(default=OLDEST_RELEASE, kw_only=True)  # the release that added it, as YY.MM
    for_srun: bool = attrs.field(default=False, kw_only=True)  # sbatch lacks it
    refusal: str | None = attrs.field(default=None, kw_only=True)  # why a specification may not hold it

    @bare.default
    def _flags_are_true(self) -> object:
        if self.kind is None:
            return True
        return None

    @property
    def names(self) -> tuple[str, ...]:
        """All its long names: its own, sbatch's aliases and slurm-drmaa's."""
        return (self.name, *self.aliases, *self.dialect_names)


_ONLY_PRINTS = "it makes sbatch print something instead of submitting the job"
_MEMORY_FIELDS = ("mem_per_node", "mem_per_cpu", "mem_per_gpu")
_NODE_SHAPE_FIELDS = ("sockets_per_node", "cores_per_socket", "threads_per_core")

# Check this table against the slurm_opt_* definitions in Slurm's common/slurm_opt.c.
# Options are rendered in this order, so one that replaces others comes before them.
OPTIONS = (
    # Identity
    Option("job-name", "J", TEXT, "name", dialect_names=("job_name",)),
    Option("account", "A", NAME, "account"),
    Option("partition", "p", NAME, "partition"),
    Option("qos", "q", NAME, "qos"),
    Option("reservation", None, NAME, "reservation"),
    Option("clusters", "M", NAME, "clusters", aliases=("cluster",)),
    Option("comment", None, TEXT, "comment"),
    Option("wckey", None, NAME, "wckey"),
    # Tasks and CPUs
    Option("nodes", "N", NODES, "nodes"),
    Option("ntasks", "n", COUNT, "ntasks"),
    Option("cpus-per-task", "c", SMALL_COUNT, "cpus_per_task"),
    Option("mincpus", None, SMALL_COUNT, "min_cpus_per_node"),
    Option("ntasks-per-node", None, SMALL_COUNT, "ntasks_per_node", aliases=("tasks-per-node",)),
    Option("ntasks-per-socket", None, SMALL_COUNT, "ntasks_per_socket"),
    Option("ntasks-per-core", None, SMALL_COUNT, "ntasks_per_core"),
    Option("ntasks-per-gpu", None, SMALL_COUNT, "ntasks_per_gpu", aliases=("ntasks-per-tres",)),
    Option("extra-node-info", "B", TOPOLOGY, "topology", replaces=_NODE_SHAPE_FIELDS),
    Option("sockets-per-node", None, SMALL_COUNT, "sockets_per_node"),
    Option("cores-per-socket", None, SMALL_COUNT, "cores_per_socket"),
    Option("threads-per-core", None, SMALL_COUNT, "threads_per_core"),
    Option("hint", None, HINT, "hint"),
    Option("distribution", "m", DISTRIBUTION, "distribution"),
    Option("overcommit", "O", None, "overcommit"),
    Option("oversubscribe", "s", None, "oversubscribe", dialect_names=("share",), replaces=("exclusive",)),
    Option(
        "exclusive",
        None,
        choice("user", "mcs", "topo", "exclusive", "allocation", "oversubscribe"),
        "exclusive",
        bare=True,
        replaces=("oversubscribe",),
    ),
    Option("cpu-bind", None, CPU_BIND, "cpu_bind", for_srun=True),
    # Memory and disk
    Option("mem", None, SIZE, "mem_per_node", replaces=_MEMORY_FIELDS),
    Option("mem-per-cpu", None, SIZE, "mem_per_cpu", replaces=_MEMORY_FIELDS),
    Option("mem-per-gpu", None, SIZE, "mem_per_gpu", replaces=_MEMORY_FIELDS),
    Option("mem-bind", None, MEM_BIND, "mem_bind", accumulates=True),
    Option("tmp", None, SIZE, "tmp_disk"),
    # Generic resources
    Option("gres", None, GRES, "gres"),
    Option("gpus", "G", GPUS, "gpus"),
    Option("gpus-per-node", None, GPUS, "gpus_per_node"),
    Option("gpus-per-socket", None, GPUS, "gpus_per_socket"),
    Option("gpus-per-task", None, GPUS, "gpus_per_task"),
    Option("cpus-per-gpu", None, SMALL_COUNT, "cpus_per_gpu"),
    Option("licenses", "L", NAME, "licenses"),
    # Placement
    Option("nodelist", "w", HOSTS, "nodelist"),
    Option("nodefile", "F", TEXT, "nodefile"),
    Option("exclude", "x", HOSTS, "exclude"),
    Option("constraint", "C", CONSTRAINT, "constraint"),
    Option("prefer", None, CONSTRAINT, "prefer"),
    Option("contiguous", None, None, "contiguous"),
    # Time and order
    Option("time", "t", MINUTES, "time_limit", dialect_names=("time_limit",)),
    Option("time-min", None, MINUTES, "time_min"),
    Option("signal", None, SIGNAL, "signal"),
    Option("begin", "b", MOMENT, "begin"),
    Option("deadline", None, MOMENT, "deadline"),
    Option("dependency", "d", DEPENDENCY, "dependency"),
    Option("kill-on-invalid-dep", None, choice("yes", "no"), "kill_on_invalid_dep"),
    Option("array", "a", ARRAY, "array"),
    Option("hold", "H", None, "hold"),
    Option("nice", None, integer(-INT32_MAX + 1, INT32_MAX - 1), "nice", bare=100),
    Option("requeue", None, choice("expedite"), "requeue", bare=True),
    Option("no-requeue", None, None, "requeue", bare=False),
    # Files, environment and mail
    Option("chdir", "D", TEXT, "working_directory"),
    Option("input", "i", TEXT, "stdin"),
    Option("output", "o", TEXT, "stdout"),
    Option("error", "e", TEXT, "stderr"),
    Option("open-mode", None, choice("append", "truncate", abbreviated=True), "open_mode"),
    Option("export", None, EXPORT, "export"),
    Option("export-file", None, TEXT, "export_file"),
    Option("mail-type", None, MAIL_TYPES, "mail_types", accumulates=True),
    Option("mail-user", None, TEXT, "mail_user"),
    # Passed on as they are
    Option("acctg-freq", None, VERBATIM),
    Option("batch", None, VERBATIM),
    Option("bb", None, VERBATIM),
    Option("bbf", None, VERBATIM),
    Option("cluster-constraint", None, VERBATIM),
    Option("consolidate-segments", since="25.11"),
    Option("container", None, VERBATIM),
    Option("container-id", None, VERBATIM, since="23.02"),
    Option("container-type", None, VERBATIM, since="26.05"),
    Option("context", None, VERBATIM),
    Option("core-spec", "S", integer(0, 32767)),
    Option("cpu-freq", None, VERBATIM),
    Option("delay-boot", None, VERBATIM),
    Option("extra", None, VERBATIM, since="23.02"),
    Option("get-user-env", None, VERBATIM, bare=True),
    Option("gid", None, VERBATIM),
    Option("gpu-bind", None, VERBATIM),
    Option("gpu-freq", None, VERBATIM),
    Option("gres-flags", None, VERBATIM),
    Option("ignore-pbs"),
    Option("mcs-label", None, VERBATIM),
    Option("mem-update", None, VERBATIM, since="26.05"),
    Option("network", None, VERBATIM),
    Option("no-kill", "k", choice("set", "off", "no"), bare=True),
    Option("oom-kill-step", None, VERBATIM, bare=True, since="24.11"),
    Option("parsable"),
    Option("power", None, VERBATIM),
    Option("priority", None, VERBATIM),
    Option("profile", None, VERBATIM),
    Option("propagate", None, VERBATIM, bare=True),
    Option("reboot"),
    Option("resources", None, VERBATIM, since="25.11"),
    Option("resv-ports", None, VERBATIM, bare=True, since="24.05"),
    Option("segment", None, VERBATIM, since="24.05"),
    Option("spread-job"),
    Option("spread-segments", since="25.11"),
    Option("stepmgr", since="24.05"),
    Option("switches", None, VERBATIM),
    Option("thread-spec", None, VERBATIM),
    Option("tres-bind", None, VERBATIM, since="23.11"),
    Option("tres-per-task", None, VERBATIM, since="23.02"),
    Option("uid", None, VERBATIM),
    Option("use-min-nodes"),
    Option("verbose", "v"),
    Option("wait-all-nodes", None, VERBATIM),
    # Refused
    Option("autocomplete", None, VERBATIM, since="23.02", refusal=_ONLY_PRINTS),
    Option("external", since="25.05", refusal="an external job never runs the command"),
    Option("help", "h", refusal=_ONLY_PRINTS),
    Option("quiet", "Q", refusal="it hides the job's id"),
    Option("test-only", refusal=_ONLY_PRINTS),
    Option("usage", refusal=_ONLY_PRINTS),
    Option("version", "V", refusal=_ONLY_PRINTS),
    Option("wait", "W", refusal="submission must not block; wait for the job instead"),
    Option("wrap", None, VERBATIM, refusal="the command comes from remoteCommand and args"),
)


def _index_by_name() -> dict[str, Option]:
    by_name = {}
    for option in OPTIONS:
        for name in option.names:
            by_name[name] = option
    return by_name


BY_NAME = _index_by_name()
BY_LETTER = {option.short: option for option in OPTIONS if option.short}


def abbreviated_by(prefix: str) -> list[Option]:
    """Return the options that a prefix can mean, in the oldest release where it means any.

    So an abbreviation that once worked keeps its meaning when Slurm adds options.
    """
    matches = []
    for name, option in BY_NAME.items():
        if name.startswith(prefix):
            is_known_to_sbatch = not option.for_srun and name not in option.dialect_names
            if is_known_to_sbatch and option not in matches:
                matches.append(option)
    oldest = min((option.since for option in matches), default=None)
    return [option for option in matches if option.since == oldest]
