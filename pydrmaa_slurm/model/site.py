"""What a site's policy can know of its cluster."""

from collections.abc import Mapping

import attrs

from native_spec_grammar.options import OLDEST_RELEASE

PARTITION_STATES = ("INACTIVE", "DOWN", "DRAIN", "UP")  # by state_up

Entries = Mapping[str, Mapping[str, object]]  # by name, each with the fields and units that job_submit.lua sees


@attrs.frozen(kw_only=True)
class Site:
    release: str = OLDEST_RELEASE  # "YY.MM", maybe with a patch level
    cluster_name: str = "cluster"
    partitions: Entries = attrs.Factory(dict)  # those that the user may use; fields left out have Slurm's defaults
    reservations: Entries = attrs.Factory(dict)
    default_account: str | None = None
    accounts: Entries = attrs.Factory(dict)  # the user's, with default_qos and assoc_qos
    qos_priorities: Mapping[str, int] = attrs.Factory(dict)
