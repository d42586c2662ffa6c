"""What a policy sees of the twin, in job_submit.lua's names and units."""

import math

from ..model.site import PARTITION_STATES, Site
from .arithmetic import UNLIMITED
from .cluster import Cluster, Partition, Reservation

_YEAR_SECONDS = 365 * 86400  # what Slurm makes of an unlimited reservation
_PARTITION_LIMITS = ("max_time", "default_time", "min_nodes", "max_nodes", "max_cpus_per_node")


def site_of(cluster: Cluster) -> Site:
    """Describe a cluster's partitions and reservations for a policy."""
    return Site(
        cluster_name=cluster.name,
        partitions={name: _partition(each, cluster) for name, each in cluster.partitions.items()},
        reservations={name: _reservation(each, cluster) for name, each in cluster.reservations.items()},
    )


def _partition(partition: Partition, cluster: Cluster) -> dict[str, object]:
    limits = {}
    for name in _PARTITION_LIMITS:
        value = getattr(partition, name)
        if value not in (None, UNLIMITED):
            limits[name] = value
    return {
        **limits,
        **partition.for_policies,
        "flag_default": int(partition.name == cluster.default_partition),
        "state_up": PARTITION_STATES.index(partition.state),
        "max_share": int(not partition.exclusive),
        "priority_tier": partition.tier,
        "nodes": cluster.hosts(partition.nodes),
        "total_nodes": partition.nodes.bit_count(),
        "total_cpus": cluster.cpus(partition.nodes),
    }


def _reservation(reservation: Reservation, cluster: Cluster) -> dict[str, object]:
    start = int(reservation.start)
    end = max(start + _YEAR_SECONDS, 2**31 - 1)
    if math.isfinite(reservation.end):
        end = int(reservation.end)
    fields = dict(reservation.for_policies)
    if reservation.partition:
        fields["partition"] = reservation.partition
    return {
        **fields,
        "node_list": cluster.hosts(reservation.nodes),
        "node_cnt": reservation.nodes.bit_count(),
        "start_time": start,
        "end_time": end,
        "duration": (end - start) // 60,
    }
