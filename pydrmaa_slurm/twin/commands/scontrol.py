"""`scontrol show job` and `scontrol show hostnames`."""

import grp
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from native_spec_grammar.values.hosts import ranges_of, read_hosts

from ...errors import InvalidJobException
from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ..arithmetic import UNLIMITED, members
from ..cluster import NodeGres
from ..simulator import Simulator
from ..slurmctld.controller import Slurmctld
from ..slurmctld.models import JobResources, NodeResources
from ..slurmctld.records import SimTask
from ..slurmd.launch import stream_paths
from .options import CommandError

_DETAILS_OPTIONS = {"-d", "-dd", "--details"}
_ONE_LINE_OPTIONS = {"-o", "--oneliner"}
_LAST_EPOCH = 2**37  # a later time is shown as unknown


def scontrol(argv: Sequence[str], environment: Mapping[str, str], simulator: Simulator) -> str:
    """Return what scontrol prints, or raise CommandError. The caller holds the simulator's lock."""
    request = " ".join(word for word in argv if not word.startswith("-"))
    words = request.replace("=", " ", 1).split()  # "show job=12" is "show job 12"
    subject = " ".join(words[:2]).lower()
    name = words[2] if len(words) > 2 else ""
    if subject in ("show hostname", "show hostnames"):
        return _show_hostnames(name, environment)
    if subject not in ("show job", "show jobs", "show jobid"):
        raise CommandError("the simulator has only `scontrol show job` and `scontrol show hostnames`")
    details = not _DETAILS_OPTIONS.isdisjoint(argv)
    one_line = not _ONE_LINE_OPTIONS.isdisjoint(argv)
    records = []
    for task in _find_tasks(name, simulator.controller):
        lines = _JobReport(task, simulator).lines(details)
        if one_line:
            records.append(" ".join(lines) + "\n")
        else:
            records.append("\n   ".join(lines) + "\n\n")
    return "".join(records)


def _show_hostnames(host_list: str, environment: Mapping[str, str]) -> str:
    try:
        hosts = read_hosts(host_list or environment.get("SLURM_JOB_NODELIST", ""))
    except ValueError:
        raise CommandError(f"Invalid hostlist: {host_list}") from None
    if not hosts:
        return ""
    return "".join(f"{host}\n" for host in hosts.names())


def _find_tasks(name: str, controller: Slurmctld) -> list[SimTask]:
    """Return the tasks that an id names, or without one all of them."""
    if not name:
        tasks: list[SimTask] = []
        for job in controller.table.jobs.values():
            tasks += job.tasks.values()
        return tasks
    with suppress(InvalidJobException):
        job_id = JobId.parse(name)
        if job_id.task is None and job_id.number in controller.active:  # it may be the own number of an array's task
            return [controller.active[job_id.number]]
        if tasks := controller.table.tasks(job_id):
            return tasks
    raise CommandError("Invalid job id specified")


class _JobReport:
    """One record of `scontrol show job`. Check against Slurm's `slurm_sprint_job_info`."""

    def __init__(self, task: SimTask, simulator: Simulator) -> None:
        self._task = task
        self._job = task.job.descriptor
        self._status = simulator.controller.status(task)
        self._model = simulator.model
        self._now = int(simulator.clock.now())
        if task.run:
            self._candidate = task.run.candidate
            self._resources = simulator.model.resources(self._job, task.run)
            self._batch_host = self._resources.nodes[0].name
        else:
            self._candidate = task.job.candidates[0]
            self._resources = JobResources([], self._job.counts.cpus_per_task or 1, self._candidate.demand.tasks.memory)
            self._batch_host = ""

    def lines(self, details: bool) -> Iterator[str]:
        """Yield the record's lines, with `details` also one for each node."""
        yield from self._identity_and_state()
        yield from self._times()
        yield from self._nodes()
        yield from self._counts()
        if details:
            yield from map(_node_details, self._resources.nodes)
        yield from self._constraints()
        yield from self._command_and_files()
        yield from _tres_lines(self._job)

    def _identity_and_state(self) -> Iterator[str]:
        task = self._task
        job = self._job
        status = self._status
        in_array = ""
        if job.array:
            in_array = f" ArrayJobId={task.job.number} ArrayTaskId={task.index}"
        yield f"JobId={task.number or task.job.number}{in_array} JobName={job.name}"
        user = f"{patterns.user_name(job.context.uid)}({job.context.uid})"
        yield f"UserId={user} GroupId={_group_name(job.context.gid)}({job.context.gid}) MCS_label=N/A"
        yield f"Priority={int(not status.held)} Nice={job.nice or 0} Account={_text(job.account)} QOS={_text(job.qos)}"
        dependency = None
        if status.reason.startswith("Dependency"):
            dependency = job.dependency
        reason = status.reason.replace(" ", "_") or "None"
        yield f"JobState={status.state} Reason={reason} Dependency={_text(dependency)}"
        requeue = self._model.may_requeue(job)
        exit_code = f"{status.exit_code}:{status.signal}"
        yield f"Requeue={requeue:d} Restarts={task.restarts} BatchFlag=1 Reboot=0 ExitCode={exit_code}"

    def _times(self) -> Iterator[str]:
        status = self._status
        run_seconds = status.walltime
        end_time: float = status.end_time
        if run := self._task.run:
            run_seconds = run_seconds or self._now - status.start_time
            end_time = run.limit_at
        limit = "UNLIMITED"
        if self._candidate.minutes < UNLIMITED:
            limit = _duration(self._candidate.minutes * 60)
        time_min = "N/A"
        if self._job.time_min:
            time_min = _duration(self._job.time_min * 60)
        yield f"RunTime={_duration(run_seconds)} TimeLimit={limit} TimeMin={time_min}"
        eligible_time = max(status.submit_time, self._task.job.begin)
        yield f"SubmitTime={_timestamp(status.submit_time)} EligibleTime={_timestamp(eligible_time)}"
        deadline = _timestamp(self._task.job.deadline or 0, unknown="N/A")
        yield f"StartTime={_timestamp(status.start_time)} EndTime={_timestamp(end_time)} Deadline={deadline}"

    def _nodes(self) -> Iterator[str]:
        yield f"Partition={self._status.partition}"
        yield f"ReqNodeList={_text(self._job.nodelist)} ExcNodeList={_text(self._job.exclude)}"
        yield f"NodeList={_text(self._status.hosts)}"
        if self._task.run:
            yield f"BatchHost={self._batch_host}"

    def _counts(self) -> Iterator[str]:
        job = self._job
        counts = job.counts
        allocated = self._resources.nodes
        nodes = len(allocated) or counts.min_nodes or 1
        cpus = sum(node.charged_cpus for node in allocated) or counts.min_cpus
        if counts.ntasks:
            ntasks = counts.ntasks
        elif self._task.run and self._model.is_twin and not job.nodes:
            ntasks = 1
        else:
            ntasks = nodes
        topology = f"0:0:{counts.cores_per_socket or '*'}:{counts.threads_per_core or '*'}"
        per_task = self._resources.cpus_per_task
        yield f"NumNodes={nodes} NumCPUs={cpus} NumTasks={ntasks} CPUs/Task={per_task} ReqB:S:C:T={topology}"
        tres = f"cpu={cpus}"
        if memory := sum(node.memory for node in allocated):
            tres += f",mem={_size(memory)}"
        yield f"TRES={tres},node={nodes},billing={cpus}"
        tasks_per = f"{counts.ntasks_per_node or 0}:0:{counts.ntasks_per_socket or '*'}:{job.ntasks_per_core or '*'}"
        yield f"Socks/Node={counts.sockets_per_node or '*'} NtasksPerN:B:S:C={tasks_per} CoreSpec=*"

    def _constraints(self) -> Iterator[str]:
        job = self._job
        tasks = self._candidate.demand.tasks
        memory = self._resources.memory
        memory_key = "MinMemoryCPU" if memory.per_cpu else "MinMemoryNode"
        min_cpus = max(tasks.min_cpus, job.counts.min_cpus_per_node or 1)
        yield f"MinCPUsNode={min_cpus} {memory_key}={_size(memory.size)} MinTmpDiskNode={_size(job.tmp_disk or 0)}"
        yield f"Features={_text(job.constraint)} DelayBoot=00:00:00"
        if job.reservation:
            yield f"Reservation={job.reservation}"
        if tasks.whole_node or job.exclusive is True:
            sharing = "NO"
        elif job.oversubscribe:
            sharing = "YES"
        else:
            sharing = "OK"
        yield f"OverSubscribe={sharing} Contiguous={job.contiguous:d} Licenses={_text(job.licenses)} Network=(null)"

    def _command_and_files(self) -> Iterator[str]:
        job = self._job
        paths = stream_paths(self._task, self._batch_host)
        yield f"Command={job.command[0]}"
        yield f"WorkDir={job.working_directory}"
        if job.comment:
            yield f"Comment={job.comment}"
        yield f"StdErr={paths.stderr or paths.stdout}"
        yield f"StdIn={paths.stdin}"
        yield f"StdOut={paths.stdout}"


def _tres_lines(job: JobDescriptor) -> Iterator[str]:
    gpu_options = {
        "CpusPerTres": job.cpus_per_gpu,
        "MemPerTres": job.mem_per_gpu,
        "TresPerJob": job.gpus,
        "TresPerNode": job.gpus_per_node,
        "TresPerSocket": job.gpus_per_socket,
        "TresPerTask": job.gpus_per_task,
    }
    for key, value in gpu_options.items():
        if value:
            yield f"{key}=gres:gpu:{value}"
    if job.gres and job.gres.items:
        yield "TresPerNode=" + ",".join(f"gres:{item}" for item in job.gres.text.split(","))


def _node_details(node: NodeResources) -> str:
    threads = node.shape.threads
    cpus: list[int] = []
    for core in members(node.cores):
        cpus += range(core * threads, (core + 1) * threads)
    return f"  Nodes={node.name} CPU_IDs={ranges_of(cpus)} Mem={node.memory} GRES={','.join(_gpus_by_type(node))}"


def _gpus_by_type(node: NodeResources) -> Iterator[str]:
    """Yield words such as gpu:k80:2(IDX:0-1)."""
    installed = [gres for gres in node.shape.gres if gres.name == "gpu"]
    if not installed:  # the cluster that grants any request has whatever was asked for
        installed = [NodeGres("gpu", None, node.gpus.bit_length())]
    first = 0
    for gres in installed:
        indices = [index for index in members(node.gpus) if first <= index < first + gres.number]
        if indices:
            name = f"gpu:{gres.type}" if gres.type else "gpu"
            yield f"{name}:{len(indices)}(IDX:{ranges_of(indices)})"
        first += gres.number


def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return "nobody"


def _text(value: object) -> str:
    return str(value or "(null)")


def _size(mebibytes: int) -> str:
    if not mebibytes:
        return "0"
    if mebibytes % 1024**2 == 0:
        return f"{mebibytes // 1024**2}T"
    if mebibytes % 1024 == 0:
        return f"{mebibytes // 1024}G"
    return f"{mebibytes}M"


def _duration(seconds: int) -> str:
    days, rest = divmod(seconds, 86400)
    text = time.strftime("%H:%M:%S", time.gmtime(rest))
    if days:
        return f"{days}-{text}"
    return text


def _timestamp(epoch: float, unknown: str = "Unknown") -> str:
    if not 0 < epoch < _LAST_EPOCH:
        return unknown
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(epoch))
