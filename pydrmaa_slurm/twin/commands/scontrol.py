"""`scontrol show job` and `scontrol show hostnames`."""

import grp
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from native_spec_grammar.values.hosts import ranges_of, read_hosts

from ...errors import InvalidJobException
from ...model import patterns
from ...model.job_id import JobId
from ..arithmetic import UNLIMITED, members
from ..cluster import NodeGres
from ..simulator import Simulator
from ..slurmctld.models import JobResources, NodeResources
from ..slurmctld.records import SimTask
from ..slurmd.launch import streams
from .options import StepError

_DETAILS, _ONE_LINE = ("-d", "-dd", "--details"), ("-o", "--oneliner")


def scontrol(argv: Sequence[str], environment: Mapping[str, str], scheduler: Simulator) -> str:
    verb, entity, name, *_ = [
        *" ".join(word for word in argv if word[:1] != "-").replace("=", " ", 1).split(),
        "",
        "",
        "",
    ]
    if verb.lower() == "show" and entity.lower() in ("hostname", "hostnames"):
        try:
            hosts = read_hosts(name or environment.get("SLURM_JOB_NODELIST", ""))
        except ValueError:
            raise StepError(f"Invalid hostlist: {name}") from None
        return "".join(f"{host}\n" for host in (hosts.names() if hosts else ()))
    if verb.lower() != "show" or entity.lower() not in ("job", "jobs", "jobid"):
        raise StepError("the simulator has only `scontrol show job` and `scontrol show hostnames`")
    details, one_line = (any(word in spellings for word in argv) for spellings in (_DETAILS, _ONE_LINE))
    separator, end = (" ", "\n") if one_line else ("\n   ", "\n\n")
    return "".join(separator.join(_lines(task, scheduler, details)) + end for task in _tasks(name, scheduler))


def _tasks(name: str, scheduler: Simulator) -> list[SimTask]:
    if not name:
        return [task for each in scheduler.controller.registry.submissions.values() for task in each.tasks.values()]
    with suppress(InvalidJobException):
        job_id = JobId.parse(name)
        if job_id.task is None and job_id.number in scheduler.controller.active:
            return [scheduler.controller.active[job_id.number]]
        if tasks := scheduler.controller.registry.tasks(job_id):
            return tasks
    raise StepError("Invalid job id specified")


def _lines(task: SimTask, scheduler: Simulator, details: bool) -> Iterator[str]:
    submission, job, run, status = task.submission, task.submission.job, task.run, scheduler.controller.status(task)
    way, counts = run.way if run else submission.ways[0], job.counts
    grant = (
        scheduler.model.grant(job, run) if run else JobResources([], counts.cpus_per_task or 1, way.demand.tasks.memory)
    )
    nodes = len(grant.nodes) or counts.min_nodes or 1
    cpus = sum(node.charged_cpus for node in grant.nodes) or counts.min_cpus
    memory = sum(node.memory for node in grant.nodes)
    in_array = f" ArrayJobId={submission.number} ArrayTaskId={task.index}" if job.array else ""
    ran = status.walltime or (int(scheduler.clock.now()) - status.start_time if run else 0)
    stdin, stdout, stderr = streams(task, grant.nodes[0].name if run else "")
    yield f"JobId={task.number or submission.number}{in_array} JobName={job.name}"
    yield f"UserId={patterns.user_name(os.getuid())}({os.getuid()}) GroupId={_group()}({os.getgid()}) MCS_label=N/A"
    yield f"Priority={int(not status.held)} Nice={job.nice or 0} Account={_text(job.account)} QOS={_text(job.qos)}"
    dependency = job.dependency if status.reason.startswith("Dependency") else None
    yield f"JobState={status.state} Reason={status.reason.replace(' ', '_') or None} Dependency={_text(dependency)}"
    requeue = scheduler.model.may_requeue(job)
    ending = f"{status.exit_code}:{status.signal}"
    yield f"Requeue={requeue:d} Restarts={task.restarts} BatchFlag=1 Reboot=0 ExitCode={ending}"
    limit = _duration(way.minutes * 60) if way.minutes < UNLIMITED else "UNLIMITED"
    shortest = _duration(job.time_min * 60) if job.time_min else "N/A"
    yield f"RunTime={_duration(ran)} TimeLimit={limit} TimeMin={shortest}"
    yield f"SubmitTime={_moment(status.submit_time)} EligibleTime={_moment(max(status.submit_time, submission.begin))}"
    end = _moment(run.limit_at if run else status.end_time)
    yield f"StartTime={_moment(status.start_time)} EndTime={end} Deadline={_moment(submission.deadline or 0, 'N/A')}"
    yield f"Partition={status.partition}"
    yield f"ReqNodeList={_text(job.nodelist)} ExcNodeList={_text(job.exclude)}"
    yield f"NodeList={_text(status.hosts)}"
    if run:
        yield f"BatchHost={grant.nodes[0].name}"
    shape = ":".join(str(each or "*") for each in (counts.cores_per_socket, counts.threads_per_core))
    ntasks = counts.ntasks or (nodes if job.nodes or not run or not scheduler.model.enforces else 1)
    yield f"NumNodes={nodes} NumCPUs={cpus} NumTasks={ntasks} CPUs/Task={grant.cpus_per_task} ReqB:S:C:T=0:0:{shape}"
    yield f"TRES=cpu={cpus}{f',mem={_size(memory)}' if memory else ''},node={nodes},billing={cpus}"
    per = f"{counts.ntasks_per_node or 0}:0:{counts.ntasks_per_socket or '*'}:{job.ntasks_per_core or '*'}"
    yield f"Socks/Node={counts.sockets_per_node or '*'} NtasksPerN:B:S:C={per} CoreSpec=*"
    for node in grant.nodes if details else ():
        threads = node.shape.threads
        ids = ranges_of(core * threads + thread for core in members(node.cores) for thread in range(threads))
        yield f"  Nodes={node.name} CPU_IDs={ids} Mem={node.memory} GRES={','.join(_gpus(node))}"
    minimum = f"MinMemory{'CPU' if grant.memory.per_cpu else 'Node'}={_size(grant.memory.size)}"
    least = max(way.demand.tasks.min_cpus, counts.min_cpus_per_node or 1)
    yield f"MinCPUsNode={least} {minimum} MinTmpDiskNode={_size(job.tmp_disk or 0)}"
    yield f"Features={_text(job.constraint)} DelayBoot=00:00:00"
    if job.reservation:
        yield f"Reservation={job.reservation}"
    sharing = "NO" if way.demand.tasks.whole_node or job.exclusive is True else "YES" if job.oversubscribe else "OK"
    yield f"OverSubscribe={sharing} Contiguous={job.contiguous:d} Licenses={_text(job.licenses)} Network=(null)"
    yield from (f"Command={job.command[0]}", f"WorkDir={job.working_directory}")
    if job.comment:
        yield f"Comment={job.comment}"
    yield from (f"StdErr={stderr or stdout}", f"StdIn={stdin}", f"StdOut={stdout}")
    tres = {"CpusPerTres": job.cpus_per_gpu, "MemPerTres": job.mem_per_gpu, "TresPerJob": job.gpus}
    tres |= {"TresPerNode": job.gpus_per_node, "TresPerSocket": job.gpus_per_socket, "TresPerTask": job.gpus_per_task}
    yield from (f"{key}=gres:gpu:{value}" for key, value in tres.items() if value)
    if job.gres and job.gres.items:
        yield "TresPerNode=" + ",".join(f"gres:{item}" for item in job.gres.text.split(","))


def _gpus(node: NodeResources) -> Iterator[str]:
    first = 0
    for stock in [each for each in node.shape.gres if each.name == "gpu"] or [
        NodeGres("gpu", None, node.gpus.bit_length())
    ]:
        if ids := [index for index in members(node.gpus) if first <= index < first + stock.number]:
            yield f"gpu:{f'{stock.type}:' if stock.type else ''}{len(ids)}(IDX:{ranges_of(ids)})"
        first += stock.number


def _group() -> str:
    with suppress(KeyError):
        return grp.getgrgid(os.getgid()).gr_name
    return "nobody"


def _text(value: object) -> str:
    return str(value or "(null)")


def _size(mebibytes: int) -> str:
    unit = next(unit for unit in (2, 1, 0) if mebibytes % 1024**unit == 0)
    return f"{mebibytes // 1024**unit}{'MGT'[unit]}" if mebibytes else "0"


def _duration(seconds: int) -> str:
    days, rest = divmod(seconds, 86400)
    return f"{days}-" * bool(days) + time.strftime("%H:%M:%S", time.gmtime(rest))


def _moment(epoch: float, unknown: str = "Unknown") -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(epoch)) if 0 < epoch < 2**37 else unknown
