"""Read from scontrol and sacctmgr what job_submit.lua would see of the cluster.

The field names on the Lua side are those of _part_rec_field and _resv_field in Slurm's job_submit_lua.c. scontrol's
are those of slurm_sprint_partition_info and slurm_sprint_reservation_info.
"""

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
from ...slurm.constants import INFINITE
from .process import on_cluster, run
from .tables import NO_SUCH_CLUSTER, settings

log = logging.getLogger(__name__)

Row = Mapping[str, str]  # one line of scontrol's, by its keys

_ACCOUNTING_TIMEOUT = 10  # seconds
_KEY_AND_VALUE = re.compile(r"(?:^| )(\w+)=(.*?)(?= +\w+=| *$)")  # a value may hold blanks
_UNSET_TEXTS = ("", "(null)", "N/A", "NONE", "ALL", "UNLIMITED")

# From scontrol's keys to Lua's fields
_PARTITION_TEXTS = {
    "AllowAccounts": "allow_accounts",
    "AllowGroups": "allow_groups",
    "AllowQos": "allow_qos",
    "DenyAccounts": "deny_accounts",
    "DenyQos": "deny_qos",
    "AllocNodes": "allow_alloc_nodes",
    "Alternate": "alternate",
    "TRESBillingWeights": "billing_weights_str",
    "QoS": "qos",
    "Nodes": "nodes",
}
_PARTITION_NUMBERS = {
    "MinNodes": "min_nodes",
    "MaxNodes": "max_nodes",
    "MaxCPUsPerNode": "max_cpus_per_node",
    "MaxCPUsPerSocket": "max_cpus_per_socket",
    "TotalCPUs": "total_cpus",
    "TotalNodes": "total_nodes",
    "PriorityJobFactor": "priority_job_factor",
    "PriorityTier": "priority_tier",
    "DefMemPerCPU": "def_mem_per_cpu",
    "DefMemPerNode": "def_mem_per_node",
    "MaxMemPerCPU": "max_mem_per_cpu",
    "MaxMemPerNode": "max_mem_per_node",
}
_PARTITION_TIMES = {
    "MaxTime": "max_time",
    "DefaultTime": "default_time",
}
_RESERVATION_TEXTS = {
    "Accounts": "accounts",
    "Users": "users",
    "Features": "features",
    "Licenses": "licenses",
    "Nodes": "node_list",
    "PartitionName": "partition",
}
_RESERVATION_NUMBERS = {
    "StartTime": "start_time",
    "EndTime": "end_time",
    "NodeCnt": "node_cnt",
}

# The bit numbers of PART_FLAG_* and RESERVE_FLAG_* in slurm.h, by the names that scontrol shows
_PARTITION_FLAG_BITS = {
    "Default": 0,
    "Hidden": 1,
    "DisableRootJobs": 2,
    "RootOnly": 3,
    "ReqResv": 4,
    "LLN": 5,
    "ExclusiveUser": 6,
}
_RESERVATION_FLAG_BITS = {
    "MAINT": 0,
    "DAILY": 2,
    "WEEKLY": 4,
    "IGNORE_JOBS": 6,
    "ANY_NODES": 8,
    "STATIC": 10,
    "PART_NODES": 12,
    "OVERLAP": 14,
    "SPEC_NODES": 15,
    "TIME_FLOAT": 17,
    "REPLACE": 18,
    "ALL_NODES": 19,
    "PURGE_COMP": 20,
    "WEEKDAY": 21,
    "WEEKEND": 23,
    "FLEX": 25,
    "NO_HOLD_JOBS_AFTER_END": 29,
    "REPLACE_DOWN": 30,
    "MAGNETIC": 32,
    "HOURLY": 35,
    "USER_DELETE": 39,
}
_SHARED_FORCE = 0x8000  # in max_share, from slurm.h


def read_site(cluster: str | None) -> Site:
    """Return a cluster's partitions, reservations and QOS, and this user's accounts. None is the local cluster."""
    config = settings(_scontrol_show(cluster, "config"))
    if not config:
        return Site()  # there is no such cluster, as sbatch will say
    cluster_name = config["ClusterName"]
    default_account = None
    accounts = {}
    qos_priorities = {}
    if "slurmdbd" in config.get("AccountingStorageType", ""):
        associations = _list_associations(cluster_name)
        if associations:
            default_account = associations[0][0] or None  # the same in every row
        for _, account, default_qos, allowed_qos in associations:
            accounts[account] = {"default_qos": default_qos or None, "assoc_qos": allowed_qos or None}
        for qos, priority in _sacctmgr_list("qos", "format=Name,Priority"):
            qos_priorities[qos] = int(priority)
    usable_partitions = [row for row in _scontrol_rows(cluster, "partition") if _user_can_use(row)]
    reservations = _scontrol_rows(cluster, "reservation")
    return Site(
        release=config["SLURM_VERSION"],
        cluster_name=cluster_name,
        partitions={row["PartitionName"]: _partition_fields(row) for row in usable_partitions},
        reservations={row["ReservationName"]: _reservation_fields(row) for row in reservations},
        default_account=default_account,
        accounts=accounts,
        qos_priorities=qos_priorities,
    )


def _scontrol_show(cluster: str | None, subject: str) -> str:
    command = ["scontrol", *on_cluster(cluster)]
    if subject != "config":
        command += ["--all", "--oneliner"]
    reply = run([*command, "show", subject])
    if (reply.code or reply.complained) and NO_SUCH_CLUSTER not in reply.messages:
        raise DrmCommunicationException(reply.failure().text)
    return reply.output


def _scontrol_rows(cluster: str | None, subject: str) -> Iterator[Row]:
    for line in _scontrol_show(cluster, subject).splitlines():
        if not line.startswith(f"{subject.title()}Name="):
            continue
        row: dict[str, str] = {}
        for key, value in _KEY_AND_VALUE.findall(line):
            row.setdefault(key, value)  # if a key comes twice, the first counts
        yield row


def _sacctmgr_list(*query: str) -> list[list[str]]:
    """Return the rows of `sacctmgr list`, or none if it fails: slurmctld, too, takes jobs while slurmdbd is down."""
    try:
        reply = run(["sacctmgr", "--noheader", "--parsable2", "list", *query], timeout=_ACCOUNTING_TIMEOUT)
        if reply.code or reply.complained:
            raise reply.failure()
    except DrmaaException as error:
        log.warning("the policy cannot be shown accounts and QOS: %s", error.text)
        return []
    return [line.split("|") for line in reply.output.splitlines()]


def _list_associations(cluster_name: str) -> list[list[str]]:
    user = patterns.user_name(os.getuid())
    columns = "format=DefaultAccount,Account,DefaultQOS,QOS"
    return _sacctmgr_list("user", f"name={user}", "withassoc", f"cluster={cluster_name}", columns)


def _plain_fields(row: Row, texts: Mapping[str, str], numbers: Mapping[str, str]) -> dict[str, object]:
    """Return the fields that need only another name. Those that are not set are left out."""
    fields: dict[str, object] = {}
    for key, field in texts.items():
        if row.get(key, "") not in _UNSET_TEXTS:
            fields[field] = row[key]
    for key, field in numbers.items():
        if row.get(key, "").isdecimal():
            fields[field] = int(row[key])
    return fields


def _partition_fields(row: Row) -> dict[str, object]:
    fields = _plain_fields(row, _PARTITION_TEXTS, _PARTITION_NUMBERS)
    for key, field in _PARTITION_TIMES.items():
        if row[key] == "UNLIMITED":
            fields[field] = INFINITE
        elif row[key] != "NONE":
            fields[field] = read_seconds(row[key]) // 60
    fields["flags"] = sum(1 << bit for key, bit in _PARTITION_FLAG_BITS.items() if row.get(key) == "YES")
    fields["flag_default"] = int(row.get("Default") == "YES")
    fields["max_share"] = _max_share(row["OverSubscribe"])
    fields["state_up"] = PARTITION_STATES.index(row["State"])
    return fields


def _max_share(oversubscribe: str) -> int:
    """Encode an OverSubscribe value, such as NO or FORCE:4, as slurmctld stores it."""
    mode, _, count = oversubscribe.partition(":")
    if mode == "EXCLUSIVE":
        return 0
    jobs = int(count or 1)
    if mode == "FORCE":
        return jobs | _SHARED_FORCE
    return jobs


def _user_can_use(partition: Row) -> bool:
    """Return whether the script would be shown this partition. Compare _user_can_use_part in job_submit_lua.c."""
    if os.getuid() == 0:
        return partition.get("DisableRootJobs") != "YES"
    if partition.get("RootOnly") == "YES":
        return False
    groups = {"ALL"}
    for gid in {os.getgid(), *os.getgroups()}:
        with suppress(KeyError):
            groups.add(grp.getgrgid(gid).gr_name)
    allowed = partition.get("AllowGroups", "ALL").split(",")
    return not groups.isdisjoint(allowed)


def _reservation_fields(row: Row) -> dict[str, object]:
    fields = _plain_fields(row, _RESERVATION_TEXTS, _RESERVATION_NUMBERS)
    flags = {flag.partition("=")[0] for flag in row.get("Flags", "").split(",")}  # PURGE_COMP comes with a value
    fields["duration"] = (int(row["EndTime"]) - int(row["StartTime"])) // 60
    fields["flags"] = sum(1 << bit for flag, bit in _RESERVATION_FLAG_BITS.items() if flag in flags)
    fields["full_nodes"] = "CoreIDs" not in row
    return fields
