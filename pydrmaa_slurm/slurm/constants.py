"""The special values and flags in a job's request, as slurm.h defines them."""

# "Not set" and "no limit", in fields of each width.
NO_VAL8 = 2**8 - 2
NO_VAL16 = 2**16 - 2
NO_VAL = 2**32 - 2
NO_VAL64 = 2**64 - 2
INFINITE16 = 2**16 - 1
INFINITE = 2**32 - 1
INFINITE64 = 2**64 - 1

MEM_PER_CPU = 2**63  # marks pn_min_memory as a figure for each CPU
CORE_SPEC_THREAD = 0x8000  # marks core_spec as a number of threads
NICE_OFFSET = 2**31  # added to nice, which is unsigned
TOP_PRIORITY = NO_VAL - 1  # --priority=TOP

# The values of the field `shared`, by the value of --exclusive.
SHARED: dict[bool | str, int] = {True: 0, "oversubscribe": 1, "user": 2, "mcs": 3, "topo": 4}

# The values of the field open_mode.
OPEN_MODE_APPEND = 1
OPEN_MODE_TRUNCATE = 2

# The bits of the field warn_flags.
KILL_JOB_BATCH = 1 << 0
KILL_JOB_RESV = 1 << 8

# The bits of the field bitflags that options set.
JOB_FLAGS = {
    "KILL_INV_DEP": 1 << 0,
    "NO_KILL_INV_DEP": 1 << 1,
    "GRES_ENFORCE_BIND": 1 << 4,
    "SPREAD_JOB": 1 << 8,
    "USE_MIN_NODES": 1 << 9,
    "JOB_NTASKS_SET": 1 << 14,
    "JOB_CPUS_SET": 1 << 15,
    "GRES_DISABLE_BIND": 1 << 19,
    "GRES_ONE_TASK_PER_SHARING": 1 << 38,
    "GRES_MULT_TASKS_PER_SHARING": 1 << 39,
    "GRES_ALLOW_TASK_SHARING": 1 << 40,
    "STEPMGR_ENABLED": 1 << 41,
    "SPREAD_SEGMENTS": 1 << 43,
    "CONSOLIDATE_SEGMENTS": 1 << 44,
    "EXPEDITED_REQUEUE": 1 << 45,
}

# The bits of the field mail_type, by the words of --mail-type.
MAIL_FLAGS = {
    "BEGIN": 1 << 0,
    "END": 1 << 1,
    "FAIL": 1 << 2,
    "REQUEUE": 1 << 3,
    "TIME_LIMIT": 1 << 4,
    "TIME_LIMIT_90": 1 << 5,
    "TIME_LIMIT_80": 1 << 6,
    "TIME_LIMIT_50": 1 << 7,
    "STAGE_OUT": 1 << 8,
    "ARRAY_TASKS": 1 << 9,
    "INVALID_DEPEND": 1 << 10,
}
