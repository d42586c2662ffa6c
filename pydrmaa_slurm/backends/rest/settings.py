"""What slurmrestd tells of the cluster's configuration."""

import math

from ...model.releases import ApiDifference
from ..base import Traits
from ..config import read_traits
from .api import Api, reading

_DEFAULT_MAX_ARRAY_SIZE = 1001


def traits(api: Api) -> Traits:
    """Return the cluster's limits: from the contact string, or else from slurm.conf, or else Slurm's defaults."""
    found = _served_traits(api)
    max_array_size = api.address.max_array_size
    if max_array_size is not None:
        found = found._replace(index_limit=max_array_size, task_limit=max(1, max_array_size))
    min_job_age = api.address.min_job_age
    if min_job_age is not None:
        found = found._replace(min_job_age=min_job_age or math.inf)  # with MinJobAge=0, no job is ever purged
    return found


def _served_traits(api: Api) -> Traits:
    defaults = Traits(index_limit=_DEFAULT_MAX_ARRAY_SIZE, task_limit=_DEFAULT_MAX_ARRAY_SIZE)
    if not api.has(ApiDifference.CONF_PATH):
        return defaults
    reply = api.call("GET", "conf", version=api.version)
    if reply.not_served:
        return defaults
    with reading():
        config = api.answer(reply)["slurm_conf"]
        return read_traits({name: str(setting) for name, setting in config.items()})
