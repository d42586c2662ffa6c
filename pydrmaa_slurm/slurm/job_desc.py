"""A job as sbatch sends it to the controller, under the names of Slurm's job_desc_msg_t."""

import re
import time
from collections.abc import Iterator

from native_spec_grammar import GresList, HostList

from ..model import patterns
from ..model.counts import counts_before_gpus, hints, is_arbitrary, tres_per_task, with_gpus
from ..model.descriptor import JobDescriptor
from .passed_options import FLAGS, passed_fields

NO_VAL16, NO_VAL, NO_VAL64 = 2**16 - 2, 2**32 - 2, 2**64 - 2
INFINITE16, INFINITE = 2**16 - 1, 2**32 - 1
MEM_PER_CPU = 2**63  # marks pn_min_memory as a figure for each CPU
NICE_OFFSET = 2**31
SHARED: dict[bool | str, int] = {True: 0, "oversubscribe": 1, "user": 2, "mcs": 3, "topo": 4}  # by --exclusive
_MAIL_EVENTS = "BEGIN END FAIL REQUEUE TIME_LIMIT TIME_LIMIT_90 TIME_LIMIT_80 TIME_LIMIT_50 STAGE_OUT ARRAY_TASKS"
MAIL = {event: 1 << bit for bit, event in enumerate([*_MAIL_EVENTS.split(), "INVALID_DEPEND"])}
_ALL_MAIL = {"BEGIN", "END", "FAIL", "REQUEUE", "STAGE_OUT", "INVALID_DEPEND"}
_SIGNAL_BATCH, _SIGNAL_RESERVATION = 1, 256

# The request's name for a field, and the descriptor's or the counts'.
TEXTS = {"work_dir": "working_directory", "features": "constraint", "exc_nodes": "exclude", "array_inx": "array"} | {
    name: name
    for name in (
        *("name", "account", "partition", "qos", "reservation", "clusters", "comment", "wckey", "licenses"),
        *("mail_user", "prefer", "dependency"),
    )
}
STREAMS = {"std_in": "stdin", "std_out": "stdout", "std_err": "stderr"}
NUMBERS = {"ntasks_per_core": "ntasks_per_core", "ntasks_per_tres": "ntasks_per_gpu", "pn_min_tmp_disk": "tmp_disk"}
COUNTS = {"num_tasks": "ntasks", "pn_min_cpus": "min_cpus_per_node"} | {
    name: name
    for name in (
        *("min_cpus", "cpus_per_task", "min_nodes", "max_nodes", "ntasks_per_node", "ntasks_per_socket"),
        *("sockets_per_node", "cores_per_socket", "threads_per_core"),
    )
}


def controller_request(job: JobDescriptor, release: str) -> dict[str, object]:
    """Only the fields that are set. Numbers are as in C: times are minutes or epoch seconds, and flags are bits.

    The script, its arguments, the environment, --distribution, --mem-bind and `untranslated(job)` are left out.
    """
    counts = counts_before_gpus(job, release)
    flags = FLAGS["JOB_NTASKS_SET"] * (counts.ntasks is not None) | FLAGS["JOB_CPUS_SET"] * bool(counts.cpus_per_task)
    with_gpus(job, counts, release)
    request: dict[str, object] = {"std_in": "/dev/null"}
    request |= {name: str(text) for name, field in TEXTS.items() if (text := getattr(job, field)) is not None}
    request |= {name: slurm_pattern(path, job) for name, field in STREAMS.items() if (path := getattr(job, field))}
    request |= {name: number for name, field in NUMBERS.items() if (number := getattr(job, field)) is not None}
    request |= {name: number for name, field in COUNTS.items() if (number := getattr(counts, field)) is not None}
    if job.nodelist:
        most = job.ntasks if release < "23.02" else None  # it drops the hosts that would get no task
        request["req_nodes"] = _ranged(job.nodelist, most, in_order=release >= "23.11" and is_arbitrary(job))
    if job.other_options:
        passed, passed_flags = passed_fields(job, release)
        request |= passed
        flags |= passed_flags
    request.update(_encoded(job, release))
    request.update(_generic_resources(job, release, str(request.get("tres_bind", ""))))
    if job.kill_on_invalid_dep:
        flags |= FLAGS["KILL_INV_DEP" if job.kill_on_invalid_dep == "yes" else "NO_KILL_INV_DEP"]
    if job.requeue == "expedite":
        flags |= FLAGS["EXPEDITED_REQUEUE"]
    if flags:
        request["bitflags"] = flags
    return request


def slurm_pattern(pattern: str, job: JobDescriptor) -> str:
    def field(letter: str, width: int) -> str:
        if letter == "i":
            return "%A_%a" if job.array else "%j"
        return f"%{width or ''}{letter}"

    return patterns.rewrite(pattern, patterns.escape, field)


def _encoded(job: JobDescriptor, release: str) -> Iterator[tuple[str, object]]:
    for name, minutes in (("time_limit", job.time_limit), ("time_min", job.time_min)):
        if minutes is not None:
            yield name, minutes or INFINITE
    for name, moment in (("begin_time", job.begin), ("deadline", job.deadline)):
        if moment:
            yield name, int(moment.epoch(time.time()))
    if job.mem_per_node is not None:
        yield "pn_min_memory", job.mem_per_node
    elif job.mem_per_cpu is not None:
        yield "pn_min_memory", job.mem_per_cpu | MEM_PER_CPU
    if job.exclusive or job.oversubscribe:
        yield "shared", SHARED.get(job.exclusive or "oversubscribe", SHARED[True])
    if "multithread" in hints(job, release):
        yield "ntasks_per_core", INFINITE16
    if job.nodes and re.search("[,:]", job.nodes.text):
        yield "job_size_str", job.nodes.text
    if job.contiguous:
        yield "contiguous", 1
    if job.overcommit:
        yield "overcommit", 1
    if job.hold:
        yield "priority", 0
    if job.nice is not None:
        yield "nice", NICE_OFFSET + job.nice
    if job.requeue is not None:
        yield "requeue", int(bool(job.requeue))
    if job.open_mode:
        yield "open_mode", 1 if job.open_mode == "append" else 2
    if job.mail_types and (events := job.mail_types.events):
        yield "mail_type", sum(MAIL[event] for event in (events - {"ALL"} | _ALL_MAIL if "ALL" in events else events))
    if signal := job.signal:
        yield from (("warn_signal", signal.number), ("warn_time", signal.seconds))
        yield "warn_flags", _SIGNAL_BATCH * signal.batch_only | _SIGNAL_RESERVATION * signal.on_reservation


def gres_prefix(release: str) -> str:
    return "gres/" if release >= "23.11" else "gres:"


def _generic_resources(job: JobDescriptor, release: str, binding: str) -> Iterator[tuple[str, str]]:
    gres = gres_prefix(release)
    per_node = _prefixed(f"{gres}gpu:", job.gpus_per_node) + _prefixed(gres, job.gres)
    per_task = _per_task(job, release)
    for name, items in (
        ("tres_per_job", _prefixed(f"{gres}gpu:", job.gpus)),
        ("tres_per_node", per_node),
        ("tres_per_socket", _prefixed(f"{gres}gpu:", job.gpus_per_socket)),
        ("tres_per_task", per_task),
    ):
        if items:
            yield name, ",".join(items)
    for name, number in (("cpus_per_tres", job.cpus_per_gpu), ("mem_per_tres", job.mem_per_gpu)):
        if number is not None:
            yield name, f"{gres}gpu:{number}"
    if release >= "23.11" and per_task and (implied := _implied_bindings(per_task, binding, release)):
        yield "tres_bind", "+".join(filter(None, [binding, *implied]))


def _prefixed(prefix: str, request: GresList | None) -> list[str]:
    return [prefix + item for item in request.text.split(",") if item] if request and request.items else []


def _per_task(job: JobDescriptor, release: str) -> list[str]:
    given = [item for item in tres_per_task(job, release).split(",") if item]
    if release < "23.11":
        return given + _prefixed("gres:gpu:", job.gpus_per_task)
    equals = "=" if release >= "24.05" else ":"
    gpus = job.gpus_per_task.items if job.gpus_per_task else ()
    return [
        *([f"cpu{equals}{job.cpus_per_task}"] if job.cpus_per_task else []),
        *(f"gres/gpu{f':{gpu.type}' if gpu.type else ''}{equals}{gpu.count}" for gpu in reversed(gpus) if gpu.count),
        *(re.sub("^(gres|license):", r"\1/", item) for item in given),
    ]


def _implied_bindings(per_task: list[str], binding: str, release: str) -> list[str]:
    """Each task is bound to the generic resources that it asked for."""
    counts: dict[str, int] = {}
    for item in per_task:
        if (found := re.fullmatch(r"gres/([^:=]+).*?(?:[:=]([0-9]{1,18}))?", item)) and found[1] not in binding:
            adds_up = release >= "25.05" and found[1] == "gpu"
            if adds_up or found[1] not in counts:
                counts[found[1]] = counts.get(found[1], 0) + int(found[2] or 1)
    return [f"gres/{name}:per_task:{count}" for name, count in counts.items()]


def _ranged(hosts: HostList, most: int | None, *, in_order: bool) -> str:
    """n3,n1,n2 as n[1-3]."""
    stems = ((name.rstrip("0123456789"), name) for name in hosts.names())
    parts = [(stem, len(name), name[len(stem) :]) for stem, name in stems]
    parts = parts if in_order else sorted(set(parts))[:most]
    return HostList.of(stem + number for stem, _, number in parts).text or hosts.text
