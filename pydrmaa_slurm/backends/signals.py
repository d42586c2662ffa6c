"""Wait for a signal to take effect."""

from collections.abc import Collection

from ..clock import Clock
from ..model.job_id import JobId
from ..retrying import Retrier
from .base import Backend

_RETRIER = Retrier(Clock(), timeout=10, first_pause=0.04, longest_pause=2)


def await_state(backend: Backend, ids: Collection[JobId], state: str) -> None:
    """Return once the jobs are in the state, or have ended. A signal changes it only when the nodes have answered."""
    for _ in _RETRIER.attempts():
        if ids:
            found = backend.query(ids)
            ids = [each for each in ids if each in found and found[each].state != state and not found[each].ended]
        if not ids:
            return
