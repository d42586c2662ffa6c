"""What job_submit.lua would see of the cluster, from scontrol and sacctmgr."""

import grp
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from native_spec_grammar.values.scalars import read_seconds

from ...errors import DrmaaException, DrmCommunicationException
from ...model import patterns
from ...model.site import PARTITION_STATES, Site
from ...slurm.job_desc import INFINITE
from .process import on_cluster, run
from .tables import NO_SUCH_CLUSTER, settings

log = logging.getLogger(__name__)

_ACCOUNTING_TIMEOUT = 10
_UNSET = ("", "(null)", "N/A", "NONE", "ALL", "UNLIMITED")
_PARTITION_TEXTS = {"AllowAccounts": "allow_accounts", "AllowGroups": "allow_groups", "AllowQos": "allow_qos"}
_PARTITION_TEXTS |= {"DenyAccounts": "deny_accounts", "DenyQos": "deny_qos", "AllocNodes": "allow_alloc_nodes"}
_PARTITION_TEXTS |= {"Alternate": "alternate", "TRESBillingWeights": "billing_weights_str", "QoS": "qos"}
_PARTITION_NUMBERS = {"MinNodes": "min_nodes", "MaxNodes": "max_nodes", "MaxCPUsPerNode": "max_cpus_per_node"}
_PARTITION_NUMBERS |= {
    "MaxCPUsPerSocket": "max_cpus_per_socket",
    "TotalCPUs": "total_cpus",
    "TotalNodes": "total_nodes",
}
_PARTITION_NUMBERS |= {"PriorityJobFactor": "priority_job_factor", "PriorityTier": "priority_tier"}
_PARTITION_NUMBERS |= {
    f"{bound}MemPer{unit}": f"{bound}_mem_per_{unit}".lower() for bound in ("Def", "Max") for unit in ("CPU", "Node")
}
_PARTITION_FLAGS = ("Default", "Hidden", "DisableRootJobs", "RootOnly", "ReqResv", "LLN", "ExclusiveUser")  # by bit
_RESERVATION_TEXTS = {"Accounts": "accounts", "Users": "users", "Features": "features", "Licenses": "licenses"}
_RESERVATION_TEXTS |= {"Nodes": "node_list", "PartitionName": "partition"}
_RESERVATION_NUMBERS = {"StartTime": "start_time", "EndTime": "end_time", "NodeCnt": "node_cnt"}
_RESERVATION_BITS = {"MAINT": 0, "DAILY": 2, "WEEKLY": 4, "IGNORE_JOBS": 6, "ANY_NODES": 8, "STATIC": 10}
_RESERVATION_BITS |= {"PART_NODES": 12, "OVERLAP": 14, "SPEC_NODES": 15, "TIME_FLOAT": 17, "REPLACE": 18}
_RESERVATION_BITS |= {"ALL_NODES": 19, "PURGE_COMP": 20, "WEEKDAY": 21, "WEEKEND": 23, "FLEX": 25}
_RESERVATION_BITS |= {"NO_HOLD_JOBS_AFTER_END": 29, "REPLACE_DOWN": 30, "MAGNETIC": 32, "HOURLY": 35, "USER_DELETE": 39}

Row = Mapping[str, str]


def read_site(cluster: str | None) -> Site:
    config = settings(_show(cluster, "config"))
    if not config:
        return Site()  # there is no such cluster, as sbatch will say
    name = config["ClusterName"]
    accounting = "slurmdbd" in config.get("AccountingStorageType", "")
    user = ("user", f"name={patterns.user_name(os.getuid())}", "withassoc", f"cluster={name}")
    associations = _list(*user, "format=DefaultAccount,Account,DefaultQOS,QOS") if accounting else []
    return Site(
        release=config["SLURM_VERSION"],
        cluster_name=name,
        partitions={row["PartitionName"]: _partition(row) for row in _rows(cluster, "partition") if _may_use(row)},
        reservations={row["ReservationName"]: _reservation(row) for row in _rows(cluster, "reservation")},
        default_account=(associations[0][0] or None) if associations else None,
        accounts={
            account: {"default_qos": default or None, "assoc_qos": allowed or None}
            for _, account, default, allowed in associations
        },
        qos_priorities={qos: int(rank) for qos, rank in _list("qos", "format=Name,Priority")} if accounting else {},
    )


def _show(cluster: str | None, subject: str) -> str:
    layout = [] if subject == "config" else ["--all", "--oneliner"]
    reply = run(["scontrol", *on_cluster(cluster), *layout, "show", subject])
    if (reply.code or reply.complained) and NO_SUCH_CLUSTER not in reply.messages:
        raise DrmCommunicationException(reply.failure().text)
    return reply.output


def _list(*query: str) -> list[list[str]]:
    """The controller takes jobs while accounting is away, so we do too."""
    try:
        reply = run(["sacctmgr", "--noheader", "--parsable2", "list", *query], timeout=_ACCOUNTING_TIMEOUT)
        if reply.code or reply.complained:
            raise reply.failure()
    except DrmaaException as error:
        log.warning("the policy cannot be shown accounts and QOS: %s", error.text)
        return []
    return [line.split("|") for line in reply.output.splitlines()]


def _rows(cluster: str | None, subject: str) -> Iterator[Row]:
    for line in _show(cluster, subject).splitlines():
        if line.startswith(f"{subject.title()}Name="):
            yield dict(reversed(re.findall(r"(?:^| )(\w+)=(.*?)(?= +\w+=| *$)", line)))  # the first of a name counts


def _fields(row: Row, texts: Row, numbers: Row) -> dict[str, object]:
    fields: dict[str, object] = {name: row[key] for key, name in texts.items() if row.get(key, "") not in _UNSET}
    return fields | {name: int(row[key]) for key, name in numbers.items() if row.get(key, "").isdecimal()}


def _partition(row: Row) -> dict[str, object]:
    fields = _fields(row, _PARTITION_TEXTS | {"Nodes": "nodes"}, _PARTITION_NUMBERS)
    for key, name in (("MaxTime", "max_time"), ("DefaultTime", "default_time")):
        if row[key] != "NONE":
            fields[name] = INFINITE if row[key] == "UNLIMITED" else read_seconds(row[key]) // 60
    flags = sum(1 << bit for bit, key in enumerate(_PARTITION_FLAGS) if row.get(key) == "YES")
    sharing, _, jobs = row["OverSubscribe"].partition(":")
    share = 0 if sharing == "EXCLUSIVE" else int(jobs or 1) | (sharing == "FORCE") << 15
    state = PARTITION_STATES.index(row["State"])
    return fields | {"flags": flags, "flag_default": flags & 1, "max_share": share, "state_up": state}


def _may_use(partition: Row) -> bool:
    if os.getuid() == 0:
        return partition.get("DisableRootJobs") != "YES"
    if partition.get("RootOnly") == "YES":
        return False
    groups = {"ALL"}
    for gid in {os.getgid(), *os.getgroups()}:
        with suppress(KeyError):
            groups.add(grp.getgrgid(gid).gr_name)
    return not groups.isdisjoint(partition.get("AllowGroups", "ALL").split(","))


def _reservation(row: Row) -> dict[str, object]:
    flags = {flag.partition("=")[0] for flag in row.get("Flags", "").split(",")}
    return _fields(row, _RESERVATION_TEXTS, _RESERVATION_NUMBERS) | {
        "duration": (int(row["EndTime"]) - int(row["StartTime"])) // 60,
        "flags": sum(1 << bit for flag, bit in _RESERVATION_BITS.items() if flag in flags),
        "full_nodes": "CoreIDs" not in row,
    }
