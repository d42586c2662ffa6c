"""The controller's refusals, in its words and with the cause beside them."""

from ...policy.seam import Refusal

BAD_GRES = "Invalid generic resource (gres) specification"
BAD_NODE_COUNT = "Node count specification invalid"
BAD_TIME = "Requested time limit is invalid (missing or exceeds some limit)"
NO_SUCH_NODES = "Requested node configuration is not available"
DENIED = "Access/permission denied"


def refusal(verdict: str, cause: str) -> Refusal:
    return Refusal(cause, reason=verdict)
