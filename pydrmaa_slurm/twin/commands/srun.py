"""What srun is to start: each task with its variables, mask and files."""

import os
from collections.abc import Iterator, Mapping, Sequence

from native_spec_grammar import Binding, HostList

from ...model import patterns
from ..arithmetic import bits_of, members
from ..layout import compress_counts
from ..slurmctld.models import ClusterModel
from ..slurmctld.records import SimTask
from ..slurmd.launch import pattern_values
from ..slurmd.variables import GPU_VARIABLES, gpu_list, slurm_variables
from .binding import TaskBindings, bind_cpus, bind_memory
from .options import StepOptions
from .steps import StepNode

_DEFAULT_BINDING = Binding("", None, (), frozenset())


def step_plan(
    options: StepOptions, command: list[str], nodes: Sequence[StepNode], job: SimTask, step_id: int, model: ClusterModel
) -> dict[str, object]:
    """Return all that the client needs to run a step, as values for JSON."""
    export_names = None  # which means all
    export_values = {}
    if export := options.get("export"):
        export_values = dict(export.assignments)
        if not export.everything:
            export_names = export.names
    return {
        "command": command,
        "tasks": list(_tasks(options, nodes, job, step_id, model)),
        "directory": options.get("working_directory"),
        "append": options.get("open_mode") == "append",
        "label": bool(options.get("label")),
        "kill_on_bad_exit": options.get("kill_on_bad_exit", "0") != "0",
        "export_names": export_names,
        "export_values": export_values,
    }


def _tasks(
    options: StepOptions, nodes: Sequence[StepNode], job: SimTask, step_id: int, model: ClusterModel
) -> Iterator[dict[str, object]]:
    """Yield the plan of each task. A variable whose value is None is to be unset."""
    step_values = _step_values(options, nodes, job, step_id, model)
    for node_id, step in enumerate(nodes):
        node = step.node
        cpu_bindings, memory_bindings = _bindings(options, step, model)
        node_values = {
            "NODEID": node_id,
            "GTIDS": ",".join(map(str, step.ranks)),
            "CPUS_ON_NODE": min(node.cpus, step.cores.bit_count() * node.shape.threads),
        }
        for local_id, rank in enumerate(step.ranks):
            variables: dict[str, str | None] = {
                **slurm_variables({**step_values, **node_values, "PROCID": rank, "LOCALID": local_id}),
                "SLURMD_NODENAME": node.name,
                **cpu_bindings.variables,
                **memory_bindings.variables,
            }
            if model.is_twin:
                variables.update(_gpu_variables(options, step, local_id))
            letters = pattern_values(job, node.name)
            letters.update(J=f"{job.number}.{step_id}", s=step_id, n=node_id, t=rank)
            yield {
                "rank": rank,
                "node": node.name,
                "variables": variables,
                "cpus": list(members(cpu_bindings.masks[local_id])),
                "reports": [_report(each, step, local_id) for each in (cpu_bindings, memory_bindings) if each.label],
                "stdin": _path(options.get("stdin"), letters),
                "stdout": _path(options.get("stdout"), letters),
                "stderr": _path(options.get("stderr"), letters),
            }


def _step_values(
    options: StepOptions, nodes: Sequence[StepNode], job: SimTask, step_id: int, model: ClusterModel
) -> dict[str, object]:
    """Return the variables that all tasks share, without SLURM_. Check against Slurm's `env_array_for_step`."""
    counts = [len(step.ranks) for step in nodes]
    ntasks = sum(counts)
    tasks_per_node = compress_counts(counts)
    hosts = job.status.hosts
    if model.is_twin:
        hosts = str(HostList.of(step.node.name for step in nodes))
    return {
        "STEP_ID": step_id,
        "STEPID": step_id,
        "NTASKS": ntasks,
        "NPROCS": ntasks,
        "STEP_NUM_TASKS": ntasks,
        "TASKS_PER_NODE": tasks_per_node,
        "STEP_TASKS_PER_NODE": tasks_per_node,
        "NNODES": len(nodes),
        "STEP_NUM_NODES": len(nodes),
        "STEP_NODELIST": hosts,
        "CPUS_PER_TASK": options.get("cpus_per_task"),
    }


def _bindings(options: StepOptions, step: StepNode, model: ClusterModel) -> tuple[TaskBindings, TaskBindings]:
    """Return the bindings to CPUs and to memory."""
    unbound = TaskBindings(masks=[0] * len(step.ranks), variables={}, label="")
    cpus = unbound
    if options.get("cpu_bind") or model.cluster.binds_tasks:
        block = "core_default_dist_block" in model.cluster.select_flags
        cpus = bind_cpus(options.get("cpu_bind") or _DEFAULT_BINDING, options, step, block=block, strict=model.is_twin)
    if "mem_bind" not in options:
        return cpus, unbound
    return cpus, bind_memory(options["mem_bind"], step, cpus.masks)


def _report(bindings: TaskBindings, step: StepNode, local_id: int) -> tuple[str, str]:
    """Return a verbose binding's text before the process id, and after it. Check against `task_slurm_chkaffinity`."""
    before = f"{bindings.label} - {step.node.name}, task {step.ranks[local_id]:2} {local_id:2} ["
    after = f"]: mask 0x{bindings.masks[local_id]:x}"
    if not bindings.label.endswith("NONE"):
        after += " set"
    return before, after + "\n"


def _gpu_variables(options: StepOptions, step: StepNode, local_id: int) -> dict[str, str | None]:
    visible = step.gpus
    per_task = 0
    if request := options.get("gpus_per_task"):
        per_task = request.count("gpu")
    if per_task:
        first = local_id * per_task
        visible = bits_of(list(members(step.gpus))[first : first + per_task])
    variables: dict[str, str | None] = dict.fromkeys((*GPU_VARIABLES, "SLURM_STEP_GPUS"), gpu_list(visible) or None)
    variables["SLURM_GPUS_ON_NODE"] = str(step.gpus.bit_count()) if step.gpus else None
    return variables


def _path(pattern: str | None, letters: Mapping[str, int | str]) -> str | None:
    """Return a task's file for -i, -o or -e, or None if it shares srun's."""
    if not pattern or pattern.lower() == "all":
        return None
    if pattern.lower() == "none":
        return os.devnull
    return patterns.expand(patterns.from_slurm(pattern), letters)
