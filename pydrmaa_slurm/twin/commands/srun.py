"""What srun is to start: each task with its variables, mask and files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from native_spec_grammar import Binding, HostList

from ...model import patterns
from ..arithmetic import bits_of, members
from ..layout import repeats
from ..slurmctld.models import ClusterModel
from ..slurmctld.records import SimTask
from ..slurmd.launch import field_values
from ..slurmd.variables import GPU_VARIABLES, listed, prefixed
from .binding import TaskBindings, bind_cpus, bind_memory
from .steps import StepNode


def step_tasks(
    asked: Mapping[str, Any], parts: Sequence[StepNode], job: SimTask, step: int, model: ClusterModel
) -> Iterator[dict[str, object]]:
    """A variable whose value is None is to be unset."""
    total, layout = sum(len(part.tasks) for part in parts), repeats(len(part.tasks) for part in parts)
    shared = {
        **dict.fromkeys(("STEP_ID", "STEPID"), step),
        **dict.fromkeys(("NTASKS", "NPROCS", "STEP_NUM_TASKS"), total),
        **dict.fromkeys(("TASKS_PER_NODE", "STEP_TASKS_PER_NODE"), layout),
        **dict.fromkeys(("NNODES", "STEP_NUM_NODES"), len(parts)),
        "STEP_NODELIST": HostList.of(part.node.name for part in parts) if model.enforces else job.status.hosts,
        "CPUS_PER_TASK": asked.get("cpus_per_task"),
    }
    for node_id, part in enumerate(parts):
        cpus, memory = _bindings(asked, part, model)
        on_node = {
            "NODEID": node_id,
            "GTIDS": ",".join(map(str, part.tasks)),
            "CPUS_ON_NODE": min(part.node.cpus, part.cores.bit_count() * part.node.shape.threads),
        }
        for local_id, rank in enumerate(part.tasks):
            variables = prefixed({**shared, **on_node, "PROCID": rank, "LOCALID": local_id})
            values = field_values(job, part.node.name)
            values |= {"J": f"{job.number}.{step}", "s": step, "n": node_id, "t": rank}
            yield {
                "rank": rank,
                "node": part.node.name,
                "variables": {
                    **variables,
                    "SLURMD_NODENAME": part.node.name,
                    **cpus.variables,
                    **memory.variables,
                    **(_gpu_variables(asked, part, local_id) if model.enforces else {}),
                },
                "cpus": list(members(cpus.masks[local_id])),
                "reports": [_report(bound, part, local_id) for bound in (cpus, memory) if bound.label],
                **{stream: _path(asked.get(stream), values) for stream in ("stdin", "stdout", "stderr")},
            }


def _bindings(asked: Mapping[str, Any], part: StepNode, model: ClusterModel) -> tuple[TaskBindings, TaskBindings]:
    cpus = memory = TaskBindings([0] * len(part.tasks), {}, "")
    if binding := asked.get("cpu_bind") or (model.cluster.binds_tasks and Binding("", None, (), frozenset())):
        block = "core_default_dist_block" in model.cluster.select_flags
        cpus = bind_cpus(binding, asked, part, block=block, strict=model.enforces)
    return cpus, bind_memory(asked["mem_bind"], part, cpus.masks) if "mem_bind" in asked else memory


def _report(bound: TaskBindings, part: StepNode, local_id: int) -> tuple[str, str]:
    """The text before the process id, and after it."""
    before = f"{bound.label} - {part.node.name}, task {part.tasks[local_id]:2} {local_id:2} ["
    return before, f"]: mask 0x{bound.masks[local_id]:x}{'' if bound.label.endswith('NONE') else ' set'}\n"


def _gpu_variables(asked: Mapping[str, Any], part: StepNode, local_id: int) -> dict[str, str | None]:
    visible = part.gpus
    if each := asked.get("gpus_per_task") and asked["gpus_per_task"].count("gpu"):
        visible = bits_of(list(members(visible))[local_id * each : (local_id + 1) * each])
    on_node = str(part.gpus.bit_count()) if part.gpus else None
    return {
        **dict.fromkeys((*GPU_VARIABLES, "SLURM_STEP_GPUS"), listed(visible) or None),
        "SLURM_GPUS_ON_NODE": on_node,
    }


def _path(pattern: str | None, values: Mapping[str, int | str]) -> str | None:
    if not pattern or pattern.lower() == "all":
        return None
    return os.devnull if pattern.lower() == "none" else patterns.expand(patterns.from_slurm(pattern), values)
