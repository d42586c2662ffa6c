"""What Slurm's error messages mean. Their texts are in Slurm's slurm_errno.c."""

import re
from collections.abc import Sequence

from native_spec_grammar import near_miss

from ..errors import (
    AuthorizationException,
    DeniedByDrmException,
    DrmaaException,
    DrmCommunicationException,
    ReplyLost,
    TryLaterException,
)
from ..model.descriptor import JobDescriptor

_TOO_LATE = ("already finished", "already completing", "Invalid job id", "No error")
_FAILURES: Sequence[tuple[str, type[DrmaaException]]] = (
    ("submission failed: Unspecified error", DeniedByDrmException),  # the site's refusal, whatever its words
    (
        "Socket timed out|Zero Bytes were|(?:send|receive|shutdown) failure|Connection reset|Broken pipe"
        "|Communication connection failure|Unexpected message received|Unexpected missing socket|Header lengths"
        "|endpoint is not connected|Connection timed out|connection abort|No route to host|Network is (?:down|unreach)"
        "|Insane message length",
        ReplyLost,
    ),
    (
        "Unable to contact slurm controller|standby mode|[Pp]roblem talking to the database|Connection refused"
        "|Munge (?:en|de)code failed: Failed to (?:access|connect)|Could not establish a configuration source",
        DrmCommunicationException,
    ),
    (
        "Unable to create job record|Resource temporarily unavailable|Requested nodes are busy|MaxJobCount limit"
        "|Rate limit exceeded|(?:Max|Grp)SubmitJob|ports are in use",
        TryLaterException,
    ),
    (
        "Access/permission denied|Invalid user id|Protocol authentication error|authentication credential",
        AuthorizationException,
    ),
)


def failure_kind(message: str) -> type[DrmaaException]:
    """Return the exception for one of Slurm's messages. A message that is not known is a refusal."""
    for pattern, kind in _FAILURES:
        if re.search(pattern, message):
            return kind
    return DeniedByDrmException


def spelling_hints(job: JobDescriptor) -> str:
    """Return lines to follow a refusal, with a guess for each option that may be misspelt."""
    guesses = map(near_miss, job.unknown_options)
    return "".join(f"\nDid you mean {guess}?" for guess in guesses if guess)


def came_too_late(message: str) -> bool:
    """Tell whether an action failed only because the job has ended."""
    return any(words in message for words in _TOO_LATE)
