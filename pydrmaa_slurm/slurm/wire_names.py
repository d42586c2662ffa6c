"""What Slurm calls each field of a descriptor: in the controller's request, in slurmrestd's API and in a job.

The modules that build requests and environments read these tables, as does the Lua adapter. So an option whose value
is only copied needs a row here and no code. sbatch's own spellings are in native_spec_grammar.options.
"""

from enum import Enum, auto

import attrs


class Encoding(Enum):
    """How a value gets into job_desc."""

    TEXT = auto()  # as its text
    NUMBER = auto()  # as it is
    FLAG = auto()  # as 1, if it is set
    COUNT = auto()  # from the attribute of `Counts` with the same name, because sbatch may derive it
    PATTERN = auto()  # as a filename pattern
    CUSTOM = auto()  # by code of its own in job_desc.py, tres.py or passed_options.py, if it has a job_desc name


TEXT = Encoding.TEXT
NUMBER = Encoding.NUMBER
FLAG = Encoding.FLAG
COUNT = Encoding.COUNT
PATTERN = Encoding.PATTERN
CUSTOM = Encoding.CUSTOM


@attrs.frozen
class WireNames:
    """The names of one field or option. None means that it has no name of its own there."""

    encoding: Encoding
    job_desc: str | None = None  # the member of job_desc_msg_t, which job_submit.lua sees too
    rest: str | None = None  # the key from v0.0.40, which takes job_desc's value
    v38: str | None = None  # the key in v0.0.38, which takes the option's value
    variable: str | None = None  # the variable in which sbatch passes the option's value to the job


# By the field of JobDescriptor.
FIELDS = {
    # What runs, and where. The batch script and the job's environment carry those without names.
    "command": WireNames(CUSTOM),
    "commands": WireNames(CUSTOM),
    "environment": WireNames(CUSTOM),
    "working_directory": WireNames(
        TEXT, job_desc="work_dir", rest="current_working_directory", v38="current_working_directory"
    ),
    "stdin": WireNames(PATTERN, job_desc="std_in", rest="standard_input", v38="standard_input"),
    "stdout": WireNames(PATTERN, job_desc="std_out", rest="standard_output", v38="standard_output"),
    "stderr": WireNames(PATTERN, job_desc="std_err", rest="standard_error", v38="standard_error"),
    "open_mode": WireNames(CUSTOM, job_desc="open_mode", rest="open_mode", v38="open_mode"),
    "export": WireNames(CUSTOM),
    "export_file": WireNames(CUSTOM),
    # Identity
    "name": WireNames(TEXT, job_desc="name", rest="name", v38="name", variable="SLURM_JOB_NAME"),
    "account": WireNames(TEXT, job_desc="account", rest="account", v38="account"),
    "partition": WireNames(TEXT, job_desc="partition", rest="partition", v38="partition"),
    "qos": WireNames(TEXT, job_desc="qos", rest="qos", v38="qos"),
    "reservation": WireNames(TEXT, job_desc="reservation", rest="reservation", v38="reservation"),
    "clusters": WireNames(TEXT, job_desc="clusters"),
    "comment": WireNames(TEXT, job_desc="comment", rest="comment", v38="comment"),
    "wckey": WireNames(TEXT, job_desc="wckey", rest="wckey", v38="wckey"),
    # Tasks and CPUs. Those without names count through model.counts, or through the environment.
    "nodes": WireNames(CUSTOM),
    "ntasks": WireNames(COUNT, job_desc="num_tasks", rest="tasks", v38="ntasks", variable="SLURM_NTASKS"),
    "cpus_per_task": WireNames(
        COUNT, job_desc="cpus_per_task", rest="cpus_per_task", v38="cpus_per_task", variable="SLURM_CPUS_PER_TASK"
    ),
    "min_cpus_per_node": WireNames(
        COUNT, job_desc="pn_min_cpus", rest="minimum_cpus_per_node", v38="minimum_cpus_per_node"
    ),
    "ntasks_per_node": WireNames(
        COUNT,
        job_desc="ntasks_per_node",
        rest="tasks_per_node",
        v38="ntasks_per_node",
        variable="SLURM_NTASKS_PER_NODE",
    ),
    "ntasks_per_socket": WireNames(
        COUNT,
        job_desc="ntasks_per_socket",
        rest="tasks_per_socket",
        v38="ntasks_per_socket",
        variable="SLURM_NTASKS_PER_SOCKET",
    ),
    "ntasks_per_core": WireNames(
        NUMBER,
        job_desc="ntasks_per_core",
        rest="tasks_per_core",
        v38="ntasks_per_core",
        variable="SLURM_NTASKS_PER_CORE",
    ),
    "ntasks_per_gpu": WireNames(
        NUMBER,
        job_desc="ntasks_per_tres",
        rest="ntasks_per_tres",
        v38="ntasks_per_gpu",
        variable="SLURM_NTASKS_PER_GPU",
    ),
    "topology": WireNames(CUSTOM),
    "sockets_per_node": WireNames(COUNT, job_desc="sockets_per_node", rest="sockets_per_node", v38="sockets_per_node"),
    "cores_per_socket": WireNames(COUNT, job_desc="cores_per_socket", rest="cores_per_socket", v38="cores_per_socket"),
    "threads_per_core": WireNames(
        COUNT,
        job_desc="threads_per_core",
        rest="threads_per_core",
        v38="threads_per_core",
        variable="SLURM_THREADS_PER_CORE",
    ),
    "hint": WireNames(CUSTOM, variable="SLURM_HINT"),
    "distribution": WireNames(CUSTOM, rest="distribution", variable="SLURM_DISTRIBUTION"),
    "overcommit": WireNames(FLAG, job_desc="overcommit", rest="overcommit"),
    "oversubscribe": WireNames(CUSTOM, job_desc="shared", rest="shared", v38="oversubscribe"),
    "exclusive": WireNames(CUSTOM, job_desc="shared", rest="shared", v38="exclusive"),
    "cpu_bind": WireNames(CUSTOM),
    # Memory and disk
    "mem_per_node": WireNames(CUSTOM, job_desc="pn_min_memory", rest="memory_per_node", v38="memory_per_node"),
    "mem_per_cpu": WireNames(CUSTOM, job_desc="pn_min_memory", rest="memory_per_cpu", v38="memory_per_cpu"),
    "mem_per_gpu": WireNames(
        CUSTOM, job_desc="mem_per_tres", rest="memory_per_tres", v38="memory_per_gpu", variable="SLURM_MEM_PER_GPU"
    ),
    "mem_bind": WireNames(CUSTOM, rest="memory_binding", v38="memory_binding", variable="SLURM_MEM_BIND"),
    "tmp_disk": WireNames(
        NUMBER, job_desc="pn_min_tmp_disk", rest="temporary_disk_per_node", v38="temporary_disk_per_node"
    ),
    # Generic resources
    "gres": WireNames(CUSTOM, job_desc="tres_per_node", rest="tres_per_node", v38="gres"),
    "gpus": WireNames(CUSTOM, job_desc="tres_per_job", rest="tres_per_job", v38="gpus", variable="SLURM_GPUS"),
    "gpus_per_node": WireNames(
        CUSTOM, job_desc="tres_per_node", rest="tres_per_node", v38="gpus_per_node", variable="SLURM_GPUS_PER_NODE"
    ),
    "gpus_per_socket": WireNames(
        CUSTOM,
        job_desc="tres_per_socket",
        rest="tres_per_socket",
        v38="gpus_per_socket",
        variable="SLURM_GPUS_PER_SOCKET",
    ),
    "gpus_per_task": WireNames(
        CUSTOM, job_desc="tres_per_task", rest="tres_per_task", v38="gpus_per_task", variable="SLURM_GPUS_PER_TASK"
    ),
    "cpus_per_gpu": WireNames(
        CUSTOM, job_desc="cpus_per_tres", rest="cpus_per_tres", v38="cpus_per_gpu", variable="SLURM_CPUS_PER_GPU"
    ),
    "licenses": WireNames(TEXT, job_desc="licenses", rest="licenses", v38="licenses"),
    # Placement
    "nodelist": WireNames(CUSTOM, job_desc="req_nodes", rest="required_nodes"),
    "exclude": WireNames(TEXT, job_desc="exc_nodes", rest="excluded_nodes", v38="exclude_nodes"),
    "constraint": WireNames(TEXT, job_desc="features", rest="constraints", v38="constraint"),
    "prefer": WireNames(TEXT, job_desc="prefer", rest="prefer", v38="prefer"),
    "contiguous": WireNames(FLAG, job_desc="contiguous", rest="contiguous"),
    # Time and order
    "time_limit": WireNames(CUSTOM, job_desc="time_limit", rest="time_limit", v38="time_limit"),
    "time_min": WireNames(CUSTOM, job_desc="time_min", rest="time_minimum", v38="time_minimum"),
    "signal": WireNames(CUSTOM, job_desc="warn_signal", rest="kill_warning_signal", v38="signal"),
    "begin": WireNames(CUSTOM, job_desc="begin_time", rest="begin_time", v38="begin_time"),
    "deadline": WireNames(CUSTOM, job_desc="deadline", rest="deadline", v38="deadline"),
    "dependency": WireNames(
        TEXT, job_desc="dependency", rest="dependency", v38="dependency", variable="SLURM_JOB_DEPENDENCY"
    ),
    "kill_on_invalid_dep": WireNames(CUSTOM, job_desc="bitflags", rest="flags", v38="kill_on_invalid_dependency"),
    "array": WireNames(TEXT, job_desc="array_inx", rest="array", v38="array"),
    "bulk_part": WireNames(CUSTOM),
    "hold": WireNames(CUSTOM, job_desc="priority", rest="hold", v38="hold"),
    "nice": WireNames(CUSTOM, job_desc="nice", rest="nice", v38="nice"),
    "requeue": WireNames(CUSTOM, job_desc="requeue", rest="requeue", v38="requeue"),
    # Mail
    "mail_types": WireNames(CUSTOM, job_desc="mail_type", rest="mail_type", v38="mail_type"),
    "mail_user": WireNames(TEXT, job_desc="mail_user", rest="mail_user", v38="mail_user"),
    # Options without a field: see PASSED_OPTIONS.
    "other_options": WireNames(CUSTOM),
    "unknown_options": WireNames(CUSTOM),
}

# By the name of an option that has no field. Only sbatch can be given those that are missing here.
PASSED_OPTIONS = {
    "acctg-freq": WireNames(
        TEXT,
        job_desc="acctg_freq",
        rest="account_gather_frequency",
        v38="account_gather_frequency",
        variable="SLURM_ACCTG_FREQ",
    ),
    "batch": WireNames(TEXT, job_desc="batch_features", rest="batch_features"),
    "bb": WireNames(TEXT, job_desc="burst_buffer", rest="burst_buffer", v38="burst_buffer"),
    "cluster-constraint": WireNames(
        TEXT, job_desc="cluster_features", rest="cluster_constraint", v38="cluster_constraint"
    ),
    "consolidate-segments": WireNames(CUSTOM, job_desc="bitflags", rest="flags"),
    "container": WireNames(TEXT, job_desc="container", rest="container", v38="container", variable="SLURM_CONTAINER"),
    "container-id": WireNames(TEXT, job_desc="container_id", rest="container_id", variable="SLURM_CONTAINER_ID"),
    "container-type": WireNames(
        TEXT, job_desc="container_type", rest="container_type", variable="SLURM_CONTAINER_TYPE"
    ),
    "context": WireNames(TEXT, job_desc="req_context", rest="selinux_context"),
    "core-spec": WireNames(NUMBER, job_desc="core_spec", rest="core_specification", v38="core_specification"),
    "cpu-freq": WireNames(CUSTOM, rest="cpu_frequency", v38="cpu_frequency", variable="SLURM_CPU_FREQ_REQ"),
    "delay-boot": WireNames(CUSTOM, job_desc="delay_boot", rest="delay_boot", v38="delay_boot"),
    "extra": WireNames(TEXT, job_desc="extra", rest="extra"),
    "gid": WireNames(CUSTOM, job_desc="group_id", rest="group_id"),
    "gpu-bind": WireNames(CUSTOM, job_desc="tres_bind", rest="tres_bind", v38="gpu_binding", variable="SLURM_GPU_BIND"),
    "gpu-freq": WireNames(
        CUSTOM, job_desc="tres_freq", rest="tres_freq", v38="gpu_frequency", variable="SLURM_GPU_FREQ"
    ),
    "gres-flags": WireNames(CUSTOM, job_desc="bitflags", rest="flags", v38="gres_flags"),
    "mcs-label": WireNames(TEXT, job_desc="mcs_label", rest="mcs_label", v38="mcs_label"),
    "network": WireNames(TEXT, job_desc="network", rest="network"),
    "no-kill": WireNames(CUSTOM, job_desc="kill_on_node_fail", rest="kill_on_node_fail", v38="no_kill"),
    "oom-kill-step": WireNames(NUMBER, job_desc="oom_kill_step", rest="oom_kill_step"),
    "priority": WireNames(CUSTOM, job_desc="priority", rest="priority", v38="priority"),
    "profile": WireNames(CUSTOM, rest="profile", variable="SLURM_PROFILE"),
    "reboot": WireNames(FLAG, job_desc="reboot", rest="reboot"),
    "resources": WireNames(CUSTOM, job_desc="licenses", rest="licenses"),
    "segment": WireNames(NUMBER, job_desc="segment_size", rest="segment_size"),
    "spread-job": WireNames(CUSTOM, job_desc="bitflags", rest="flags", v38="spread_job"),
    "spread-segments": WireNames(CUSTOM, job_desc="bitflags", rest="flags"),
    "stepmgr": WireNames(CUSTOM, job_desc="bitflags", rest="flags"),
    "switches": WireNames(CUSTOM, job_desc="req_switch", rest="required_switches"),
    "thread-spec": WireNames(CUSTOM, job_desc="core_spec", rest="thread_specification", v38="thread_specification"),
    "tres-bind": WireNames(CUSTOM, job_desc="tres_bind", rest="tres_bind"),
    "tres-per-task": WireNames(CUSTOM, job_desc="tres_per_task", rest="tres_per_task"),
    "uid": WireNames(CUSTOM, job_desc="user_id", rest="user_id"),
    "use-min-nodes": WireNames(CUSTOM, job_desc="bitflags", rest="flags", v38="minimum_nodes"),
    "wait-all-nodes": WireNames(NUMBER, job_desc="wait_all_nodes", rest="wait_all_nodes", v38="wait_all_nodes"),
}

# Passed options that change nothing but sbatch's own behaviour.
SBATCH_ONLY_OPTIONS = frozenset({"ignore-pbs", "parsable", "verbose"})

# The keys from v0.0.40 for the members of job_desc that are derived, or that hold a further part of an option's value.
DERIVED_REST_KEYS = {
    "job_size_str": "nodes",
    "max_nodes": "maximum_nodes",
    "min_cpus": "minimum_cpus",
    "min_nodes": "minimum_nodes",
    "wait4switch": "wait_for_switch",
    "warn_flags": "kill_warning_flags",
    "warn_time": "kill_warning_delay",
}


def job_desc_names(table: dict[str, WireNames], encoding: Encoding) -> dict[str, str]:
    """Return the job_desc name of each row of the table that has this encoding."""
    return {name: row.job_desc for name, row in table.items() if row.job_desc and row.encoding is encoding}
