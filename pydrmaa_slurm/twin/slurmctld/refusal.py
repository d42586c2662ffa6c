"""The controller's refusals, in its words and with the cause beside them."""

from ...policy.base import Refusal

ACCESS_DENIED = "Access/permission denied"
BAD_GRES = "Invalid generic resource (gres) specification"
BAD_LICENSES = "Invalid license specification"
BAD_NODE_COUNT = "Node count specification invalid"
BAD_NODE_NAME = "Invalid node name specified"
BAD_TIME = "Requested time limit is invalid (missing or exceeds some limit)"
NO_SUCH_NODES = "Requested node configuration is not available"
TOO_MANY_CPUS = "More processors requested than permitted"


def refusal(slurm_error: str, cause: str) -> Refusal:
    """Return the exception for a refused job: Slurm's error text, and our own explanation."""
    return Refusal(cause, reason=slurm_error)
