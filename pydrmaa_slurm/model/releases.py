"""Slurm's releases, and the named differences between them and between slurmrestd's API versions.

No other module compares versions. It asks for a difference by name: `release.has(Difference.GRES_SLASH)`.
"""

import functools
import re
from enum import Enum

import attrs

# Each release that we know, with the API version that it introduced (N in v0.0.N).
RELEASES = {
    "22.05": 38,
    "23.02": 39,
    "23.11": 40,
    "24.05": 41,
    "24.11": 42,
    "25.05": 43,
    "25.11": 44,
    "26.05": 45,
}
_UNSUPPORTED_API_VERSIONS = {39}
# The API versions that the rest backend speaks, best first.
API_VERSIONS = tuple(sorted(set(RELEASES.values()) - _UNSUPPORTED_API_VERSIONS, reverse=True))


@attrs.frozen(order=True)
class Release:
    """A release of Slurm, such as 24.11.5. Releases are ordered by their numbers, and print as they were written."""

    numbers: tuple[int, int, int]  # year, month and patch level
    text: str = attrs.field(eq=False)

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def parse(text: str) -> "Release":
        """Read text such as "24.11" or "24.11.5-1". A missing number counts as 0."""
        numbers = [int(digits) for digits in re.findall("[0-9]+", text)]
        year, month, patch, *_ = [*numbers, 0, 0, 0]
        return Release((year, month, patch), text)

    def has(self, difference: "Difference") -> bool:
        """Whether this release is the one that brought the difference, or a later one."""
        return self.numbers >= difference.since.numbers

    def __str__(self) -> str:
        return self.text


OLDEST = Release.parse(min(RELEASES))


class Difference(Enum):
    """A way in which Slurm changed, with the first release that behaves so."""

    # What sbatch sends
    TRES_PER_TASK_OPTION = "23.02", "sbatch has --tres-per-task"
    NODELIST_MAY_EXCEED_NODES = "23.02", "--nodelist may name more hosts than the job needs, and all are sent"
    NTASKS_PER_NODE_LEAVES_NTASKS = "23.02", "--ntasks-per-node alone no longer sets the number of tasks"
    NODES_FROM_NTASKS_PER_NODE = "23.11", "--ntasks with --ntasks-per-node sets the least number of nodes"
    ARBITRARY_KEEPS_HOST_ORDER = "23.11", "--distribution=arbitrary sends --nodelist unsorted, with its repeats"
    GRES_SLASH = "23.11", "generic resources are spelt gres/gpu, not gres:gpu"
    CPUS_IN_TRES_PER_TASK = "23.11", "--cpus-per-task is also sent in tres_per_task"
    TRES_BIND = "23.11", "sbatch has --tres-bind, and binds each task to the generic resources that it asked for"
    CPUS_PER_GPU_EXCLUDES_CPUS_PER_TASK = "23.11", "sbatch refuses --cpus-per-gpu with --cpus-per-task"
    TRES_PER_TASK_EQUALS = "24.05", "counts in tres_per_task follow = instead of a colon"
    CPUS_PER_GPU_RAISES_MIN_CPUS = "24.05", "min_cpus is at least GPUs x --cpus-per-gpu"
    GRES_TASKS_RAISE_MIN_CPUS = "25.05", "min_cpus covers the tasks that were derived from generic resources"
    GPU_TYPES_ADD_UP_IN_BINDING = "25.05", "the implied binding counts a task's GPUs of all types"
    NODE_SHAPE_CANCELS_HINT = "25.11", "--sockets-per-node and --cores-per-socket cancel --hint"
    GPUS_PER_NODE_EXCLUDES_GRES = "26.05", "sbatch refuses --gpus-per-node with --gres=gpu"

    # The variables that sbatch sets
    TRES_VARIABLES = "23.11", "SLURM_TRES_PER_TASK and SLURM_TRES_BIND replace SLURM_GPUS_PER_TASK and SLURM_GPU_BIND"
    EXTERNAL_LAUNCHER = "23.11", "MPI's launchers are told to start their daemons with srun --external-launcher"

    # What job_submit.lua sees
    LUA_NAMES_EVERY_ERROR = "23.02", "the table `slurm` has all of Slurm's error codes"
    LUA_5_4_IS_LIKELY = "23.02", "Slurm is probably built with Lua 5.3 or 5.4, where Debian's 22.05 has 5.1"
    LUA_MAX_CPUS_PER_SOCKET = "23.02", "partitions have max_cpus_per_socket"
    LUA_MCS_LABEL = "23.11", "job_desc has mcs_label"
    LUA_GRES_SHARING_FLAGS = "23.11", "the table `slurm` has the GRES_*_SHARING flags"
    LUA_STEPMGR_FLAG = "24.05", "the table `slurm` has STEPMGR_ENABLED"
    LUA_LACKS_POWER_FLAGS = "24.05", "job_desc no longer has power_flags"
    LUA_ASSOC_QOS = "24.11", "job_desc has assoc_qos"
    LUA_SEGMENTS = "25.11", "job_desc has segment_size, and the table `slurm` has the flags for segments"
    LUA_EXPEDITED_REQUEUE_FLAG = "25.11", "the table `slurm` has EXPEDITED_REQUEUE"
    LUA_CORE_SPEC = "26.05", "job_desc has core_spec and thread_spec"

    # Accounting
    EXACT_EXIT_CODES = "25.11", "sacct no longer subtracts 128 from larger exit codes"

    # slurmrestd
    REST_JOB_STATES = "23.11.5", "slurmrestd can be asked for jobs' states alone"
    REST_SIGNALS_MANY_JOBS = "23.11.6", "slurmrestd can signal a list of jobs in one request"
    REST_SIGNAL_HIDES_BAD_TOKEN = "24.05", "not even the reply to a signal shows that the token was refused"
    REST_REPORTS_BAD_TOKEN = "24.11", "the controller says that it refuses a token, instead of hanging up"

    def __init__(self, since: str, summary: str) -> None:
        self.since = Release.parse(since)
        self.summary = summary


class ApiDifference(Enum):
    """A way in which slurmrestd's API changed, with the first version that has it and any later ones that lack it."""

    JOB_DESC_FIELDS = 40, "a job is submitted as the controller's fields, not as sbatch's options"
    NESTED_PARTITIONS = 40, "a partition's settings are grouped, as in maximums/time"
    JOB_STATES_PATH = 40, "there is a path for jobs' states alone"
    SIGNAL_JOBS_PATH = 40, "there is a path that signals a list of jobs"
    PATH_NAMES_WHOLE_RECORD = 40, "job/ID takes one record's id, not an expression for tasks"
    ACCOUNTING_REPEATS_STEP = 40, "an accounting query repeats `step` for each job, instead of joining ids by commas"
    ACCOUNTING_FILTERS_USERS = 40, "an accounting query can be limited to `users`"
    ACCOUNTING_HIDES_DUPLICATES = 40, "an accounting query shows a job's earlier runs only with `show_duplicates`"
    CORES_PER_SOCKET_KEY = 40, "a job has cores_per_socket", range(41, 45)
    ACCOUNTING_HAS_STDIN = 41, "accounting shows a job's standard input"
    DISTRIBUTION_KEY = 41, "a job's distribution can be set"
    SEGMENT_SIZE_KEY = 41, "a job has segment_size"
    OOM_KILL_STEP_KEY = 42, "a job has oom_kill_step"
    CONTAINER_TYPE_KEY = 45, "a job has container_type"
    CONF_PATH = 45, "slurm.conf is served"

    def __init__(self, since: int, summary: str, missing_from: range = range(0)) -> None:
        self.since = since
        self.summary = summary
        self.missing_from = missing_from

    def is_in(self, version: int) -> bool:
        """Whether the API has this difference in v0.0.`version`."""
        return version >= self.since and version not in self.missing_from
