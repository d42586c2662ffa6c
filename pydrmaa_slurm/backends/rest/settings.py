"""What slurmrestd tells of the cluster's configuration."""

from ..base import Traits
from ..config import read_traits
from .api import Api, reading

_DEFAULT_ARRAY_SIZE = 1001


def traits(api: Api) -> Traits:
    """slurm.conf is served from v0.0.45. Before that there is the contact string, and Slurm's default."""
    found = Traits(_DEFAULT_ARRAY_SIZE, _DEFAULT_ARRAY_SIZE)
    if api.version >= 45 and not (reply := api.call("GET", "conf", version=api.version)).not_served:
        with reading():
            config = api.answer(reply)["slurm_conf"]
            found = read_traits({name: str(setting) for name, setting in config.items()})
    if (size := api.address.max_array_size) is not None:
        found = found._replace(index_limit=size, task_limit=max(1, size))
    if (age := api.address.min_job_age) is not None:
        found = found._replace(min_job_age=age or float("inf"))
    return found
