"""Read a backend's traits from the controller's configuration."""

import math
import re
from collections.abc import Mapping

from .base import Traits


def read_traits(config: Mapping[str, str]) -> Traits:
    """Return the traits in the controller's settings, as `scontrol show config` words them."""
    scheduler = dict(re.findall(r"(\w+)=([0-9]+)", config.get("SchedulerParameters", "")))
    return Traits(
        index_limit=int(config["MaxArraySize"]),
        task_limit=max(1, int(scheduler.get("max_array_tasks", config["MaxArraySize"]))),
        min_job_age=int(config["MinJobAge"].split()[0]) or math.inf,
        has_accounting="slurmdbd" in config.get("AccountingStorageType", ""),
        script_limit=int(scheduler.get("max_script_size", Traits().script_limit)),
        config_file=config.get("SLURM_CONF"),
    )
