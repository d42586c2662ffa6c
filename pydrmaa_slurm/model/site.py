"""What a site's policy can know of its cluster."""

from collections.abc import Mapping

import attrs

from .releases import OLDEST

PARTITION_STATES = ("INACTIVE", "DOWN", "DRAIN", "UP")  # a partition's state_up is an index into this

Entries = Mapping[str, Mapping[str, object]]  # by name, each with the fields and units that job_submit.lua sees


@attrs.frozen(kw_only=True)
class Site:
    """A cluster as a policy sees it. By default it is Slurm 22.05 with no partitions."""

    release: str = OLDEST.text  # "YY.MM", maybe with a patch level
    cluster_name: str = "cluster"
    partitions: Entries = attrs.Factory(dict)  # those that the user may use; fields left out have Slurm's defaults
    reservations: Entries = attrs.Factory(dict)
    default_account: str | None = None
    accounts: Entries = attrs.Factory(dict)  # the user's, with default_qos and assoc_qos
    qos_priorities: Mapping[str, int] = attrs.Factory(dict)
