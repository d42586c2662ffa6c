"""What a simulated job starts with: Slurm's variables and its three streams."""

import os
import socket

from ...errors import DeniedByDrmException
from ...model import patterns
from ...model.descriptor import JobDescriptor
from ..environment import Passage
from ..script import launcher_streams, quote
from .records import Task

HOST = socket.gethostname().partition(".")[0]
DEFAULT_PARTITION = "sim"
_LOGIN_VARIABLES = ("HOME", "LOGNAME", "PATH", "SHELL", "USER")


def current_umask() -> int:
    """os.umask can only read it by changing it, which other threads would notice."""
    with open("/proc/self/status", "rb") as status:
        return next((int(line.split()[1], 8) for line in status if line.startswith(b"Umask:")), 0o022)


def partition_of(job: JobDescriptor) -> str:
    return (job.partition or DEFAULT_PARTITION).partition(",")[0]


def exported(job: JobDescriptor, passage: Passage) -> dict[str, str]:
    """What --export and --export-file let through."""
    if job.export_file:
        try:
            with open(f"/dev/fd/{job.export_file}" if job.export_file.isdecimal() else job.export_file, "rb") as file:
                entries = os.fsdecode(file.read()).split("\0")
        except OSError as error:
            raise DeniedByDrmException(f"cannot read --export-file: {error}") from None
        return dict(entry.partition("=")[::2] for entry in entries if "=" in entry[1:])
    if job.export is None or job.export.everything:
        return passage.variables
    names = {*job.export.names, *passage.uncarried, *(() if job.export.text.upper() == "NIL" else _LOGIN_VARIABLES)}
    return {name: value for name, value in passage.variables.items() if name in names or name.startswith("SLURM_")}


def variables(task: Task) -> dict[str, str]:
    submission, job = task.submission, task.submission.job
    values = {
        **dict.fromkeys(("JOB_ID", "JOBID"), task.number),
        **dict.fromkeys(("JOB_NODELIST", "NODELIST", "SUBMIT_HOST"), HOST),
        **dict.fromkeys(("PROCID", "LOCALID", "NODEID", "GTIDS"), 0),
        "CLUSTER_NAME": submission.id.cluster or "sim",
        "JOB_NAME": job.name,
        "JOB_USER": patterns.user_name(os.getuid()),
        "JOB_UID": os.getuid(),
        "JOB_GID": os.getgid(),
        "JOB_PARTITION": partition_of(job),
        "JOB_ACCOUNT": job.account,
        "JOB_QOS": job.qos,
        "JOB_RESERVATION": job.reservation,
        "JOB_DEPENDENCY": job.dependency,
        "SUBMIT_DIR": submission.directory,
        **_resources(job),
    }
    if job.array:
        ranges = job.array.ranges
        values |= {
            "ARRAY_JOB_ID": submission.id.number,
            "ARRAY_TASK_ID": task.index,
            "ARRAY_TASK_COUNT": len(submission.tasks),
            "ARRAY_TASK_MIN": min(span[0] for span in ranges),
            "ARRAY_TASK_MAX": max(span[-1] for span in ranges),
            "ARRAY_TASK_STEP": ranges[0].step if len(ranges) == 1 else 1,
        }
    slurms = {f"SLURM_{name}": str(value) for name, value in values.items() if value is not None}
    return {"TMPDIR": "/tmp", **submission.environment, **slurms, "SLURMD_NODENAME": HOST, "ENVIRONMENT": "BATCH"}


def _resources(job: JobDescriptor) -> dict[str, object]:
    """The request, granted in full and spread evenly over the nodes asked for."""
    counts = job.counts
    tasks = counts.ntasks or (counts.min_nodes or 1) * (counts.ntasks_per_node or 1)
    nodes = max(counts.min_nodes or 1, -(-tasks // (counts.ntasks_per_node or tasks)))
    share, extra = divmod(tasks, nodes)
    layout = [(each, repeats) for each, repeats in ((share + 1, extra), (share, nodes - extra)) if repeats]

    def gpus(node_tasks: int) -> int:
        requests = ((job.gres, 1), (job.gpus_per_node, 1), (job.gpus_per_task, node_tasks))
        on_node = [request.count("gpu") * times for request, times in requests if request]
        return max([-(-job.gpus.count("gpu") // nodes) if job.gpus else 0, *on_node])

    def cpus(node_tasks: int) -> int:
        for_tasks = 1 if job.overcommit else node_tasks * (counts.cpus_per_task or 1)
        return max(for_tasks, counts.min_cpus_per_node or 1, gpus(node_tasks) * (job.cpus_per_gpu or 0))

    return {
        **dict.fromkeys(("JOB_NUM_NODES", "NNODES"), nodes),
        **dict.fromkeys(("NTASKS", "NPROCS"), counts.ntasks),
        "CPUS_ON_NODE": cpus(layout[0][0]),
        "JOB_CPUS_PER_NODE": ",".join(_repeated(cpus(each), repeats) for each, repeats in layout),
        "TASKS_PER_NODE": ",".join(_repeated(each, repeats) for each, repeats in layout),
        "CPUS_PER_TASK": job.cpus_per_task,
        "NTASKS_PER_NODE": job.ntasks_per_node,
        "MEM_PER_NODE": job.mem_per_node,
        "MEM_PER_CPU": job.mem_per_cpu,
        "MEM_PER_GPU": job.mem_per_gpu,
        "GPUS": job.gpus,
        "GPUS_PER_NODE": job.gpus_per_node,
        "GPUS_PER_TASK": job.gpus_per_task,
        "GPUS_ON_NODE": gpus(layout[0][0]) or None,
        "CPUS_PER_GPU": job.cpus_per_gpu,
    }


def _repeated(count: int, times: int) -> str:
    return f"{count}(x{times})" if times > 1 else str(count)


def prelude(task: Task) -> str:
    """The shell command that does what Slurm does before a script: set the umask and open the streams."""
    job, index = task.submission.job, patterns.NO_INDEX if task.index is None else task.index
    values: dict[str, int | str] = {
        **dict.fromkeys("JjS", task.number),
        **dict.fromkeys("nrt", 0),
        "A": task.submission.id.number,
        "a": index,
        "b": index % 10,
        "i": task.id.local,
        "N": HOST,
        "s": "batch",
        "u": patterns.user_name(os.getuid()),
        "x": job.name,
    }
    stdin, stdout, stderr = (pattern and patterns.expand(pattern, values) for pattern in launcher_streams(job).values())
    stdout = stdout or os.path.join(job.working_directory, f"slurm-{task.id.local}.out")
    write = ">>" if job.open_mode == "append" else ">"
    errors = f"2{write}{quote(stderr)}" if stderr and stderr != stdout else "2>&1"
    return f"umask {task.submission.umask:03o}; exec <{quote(stdin or os.devnull)} {write}{quote(stdout)} {errors}"
