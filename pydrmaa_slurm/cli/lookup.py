"""Find the jobs that are named on the command line."""

from collections.abc import Sequence

from ..backends import default_contact
from ..client.client import Client
from ..client.track.job import Job
from ..errors import InvalidContactStringException
from .console import say


def require_persistent_backend(contact: str | None) -> str:
    """Return the contact string to use, if its jobs outlive the process that submitted them."""
    contact = contact or default_contact()
    if contact.partition(":")[0] == "sim":
        raise InvalidContactStringException(
            "a simulated job lives only in the process that submitted it, so --detach, status, wait and cancel"
            " need a cluster; plain `run` works on sim"
        )
    return contact


def look_up(client: Client, ids: Sequence[str]) -> tuple[list[Job], bool]:
    """Return the jobs that exist, and whether that is all of them. The rest are named on stderr."""
    found = dict(zip(ids, client.tracker.find(ids), strict=True))
    unknown = [job_id for job_id, job in found.items() if not job]
    if unknown:
        say(f"Slurm knows no job {', '.join(unknown)}")
    jobs = dict.fromkeys(job for job in found.values() if job)
    return list(jobs), not unknown
